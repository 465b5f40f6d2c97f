// Every way to order commands, each of which leaves nothing to report.
#include <pthread.h>

#include "harness.h"

static cl_command_queue loose;
static cl_kernel step;
static cl_mem x;

static cl_int status_of(cl_event event) {
    cl_int got;
    OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof got, &got, NULL));
    return got;
}

static void out_of_order(void) {
    cl_event last, marker, halves[2];
    OK(RUN(loose, step, 8, 0, NULL, &last));
    // More than there are lanes, with other commands between them.
    cl_mem others = buffer_of(0, 4 * 300, NULL);
    for (int i = 0; i < 300; ++i) {
        cl_event before = last;
        OK(RUN(loose, step, 8, 1, &before, &last));
        OK(clEnqueueFillBuffer(loose, others, &i, 4, 4 * i, 4, PLAIN));
        OK(clReleaseEvent(before));
    }
    OK(clEnqueueBarrierWithWaitList(loose, PLAIN));
    for (size_t half = 0, offset = 0, size = 4; half < 2; ++half, offset += size)
        OK(clEnqueueNDRangeKernel(loose, step, 1, &offset, &size, NULL, 0, NULL, &halves[half]));
    OK(clEnqueueBarrierWithWaitList(loose, 2, halves, NULL));
    OK(RUN(loose, step, 8, PLAIN));
    OK(clEnqueueMarkerWithWaitList(loose, 0, NULL, &marker));
    OK(RUN(queue, step, 8, 1, &marker, NULL));
    EXPECT(int_at(x, 7) == 7 + 304 && int_at(others, 299) == 299);
}

static void waits(void) {
    cl_event done;
    OK(RUN(loose, step, 8, PLAIN));
    OK(clFinish(loose));
    OK(RUN(loose, step, 8, 0, NULL, &done));
    OK(clWaitForEvents(1, &done));
    OK(RUN(loose, step, 8, 0, NULL, &done));
    while (status_of(done) != CL_COMPLETE) {}
    int got;
    OK(clEnqueueReadBuffer(loose, x, CL_FALSE, 0, 4, &got, 0, NULL, &done));
    OK(clWaitForEvents(1, &done));
    cl_ulong times[2];
    OK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_QUEUED, 8, &times[0], NULL));
    OK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, 8, &times[1], NULL));
    EXPECT(got == 307 && times[0] < times[1]);
}

static void CL_CALLBACK note(cl_event event, cl_int reached, void *seen) {
    EXPECT(status_of(event) == reached);
    *(int *)seen = int_at(x, 0);
}

static void *open_gate(void *gate) {
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

static void user_events(void) {
    cl_event gate = clCreateUserEvent(context, &status), done;
    int late = 0, seen = 0;
    OK(clEnqueueWriteBuffer(queue, x, CL_FALSE, 0, 4, &late, 1, &gate, NULL));
    OK(RUN(queue, step, 8, 0, NULL, &done));
    OK(clSetEventCallback(done, CL_COMPLETE, note, &seen));
    EXPECT(status_of(done) == CL_QUEUED && seen == 0);
    OK(clReleaseEvent(done));
    late = 50;
    open_gate(gate);
    EXPECT(seen == 51);

    gate = clCreateUserEvent(context, &status);
    OK(RUN(queue, step, 8, 1, &gate, NULL));
    pthread_t thread;
    pthread_create(&thread, NULL, open_gate, gate);
    EXPECT(int_at(x, 0) == 52);
    pthread_join(thread, NULL);

    gate = clCreateUserEvent(context, &status);
    OK(RUN(queue, step, 8, 1, &gate, &done));
    OK(clSetUserEventStatus(gate, -1));
    EXPECT(clWaitForEvents(1, &done) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    EXPECT(int_at(x, 0) == 52);
}

static void CL_CALLBACK count(cl_mem _, void *calls) { ++*(int *)calls; }

static void destruction(void) {
    int calls = 0;
    cl_event gate = clCreateUserEvent(context, &status);
    OK(clSetMemObjectDestructorCallback(x, count, &calls));
    OK(RUN(queue, step, 8, 1, &gate, NULL));
    OK(clReleaseMemObject(x));
    OK(clReleaseKernel(step));
    EXPECT(calls == 0);
    open_gate(gate);
    OK(clFinish(queue));
    EXPECT(calls == 1);
}

int main(void) {
    start();
    loose = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    step = kernel_of(build("kernel void advance(global int *x) { ++x[get_global_id(0)]; }", ""), "advance");
    x = counting(8);
    SET(step, 0, x);
    out_of_order();
    waits();
    user_events();
    destruction();
    puts("ok");
}
