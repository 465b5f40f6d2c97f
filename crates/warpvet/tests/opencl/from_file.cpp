// Launches `k` of the source that the first argument names, on 4 ints and the number in the second.
#include <fstream>
#include <sstream>

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

int main(int, char **argv) {
    std::stringstream read;
    read << "#define FIRST 0\n" << std::ifstream(argv[1]).rdbuf();
    const std::string text = read.str();
    const char *source = text.c_str();
    cl_device_id device;
    clGetDeviceIDs(nullptr, CL_DEVICE_TYPE_CPU, 1, &device, nullptr);
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    if (clBuildProgram(program, 0, nullptr, "-I kernels -cl-std=CL2.0", nullptr, nullptr)) return 8;
    cl_kernel kernel = clCreateKernel(program, "k", nullptr);
    cl_mem x = clCreateBuffer(context, CL_MEM_WRITE_ONLY, 16, nullptr, nullptr);
    const int n = std::stoi(argv[2]);
    clSetKernelArg(kernel, 0, sizeof x, &x);
    clSetKernelArg(kernel, 1, sizeof n, &n);
    return clEnqueueTask(queue, kernel, 0, nullptr, nullptr) ? 7 : 0;
}
