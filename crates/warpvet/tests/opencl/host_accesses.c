// The host's own loads and stores, with one finding on each marked line.
#include "harness.h"

int main(void) {
    start();
    cl_mem x = counting(64);
    int *values = calloc(128, sizeof(int)), copy[128], sum = 0;
    cl_event done;

    OK(clEnqueueReadBuffer(queue, x, CL_FALSE, 0, 256, values, 0, NULL, &done));
    sum += values[64];
    sum += values[63]; // FAULT: missing-sync
    memcpy(copy, values, sizeof copy); // FAULT: missing-sync
    OK(clWaitForEvents(1, &done));
    sum += values[62] + copy[sum % 128];

    OK(clEnqueueWriteBuffer(queue, x, CL_FALSE, 0, 256, values, PLAIN));
    sum += values[1];
    values[2] = 0; // FAULT: missing-sync
    OK(clFinish(queue));
    values[3] = 0;

    int *view = clEnqueueMapBuffer(queue, x, CL_FALSE, CL_MAP_READ, 0, 256, PLAIN, NULL);
    sum += view[4]; // FAULT: missing-sync
    OK(clFinish(queue));
    sum += view[5];
    OK(clEnqueueUnmapMemObject(queue, x, view, PLAIN));
    sum += view[6]; // FAULT: use-after-free

    cl_mem lent = buffer_of(CL_MEM_USE_HOST_PTR, 256, values);
    OK(clEnqueueFillBuffer(queue, lent, "", 1, 0, 16, PLAIN));
    sum += values[7];
    sum += values[0]; // FAULT: missing-sync
    puts(sum ? "ok" : "nothing");
}
