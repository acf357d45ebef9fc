/* Runs an OpenCL kernel of its own between two of Muster's products, without a copy or a wait.
 *
 *     cc -std=c99 foreign_kernel.c $(pkg-config --cflags --libs muster) -lOpenCL -o foreign_kernel && ./foreign_kernel
 */

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <muster/muster.h>
#include <stdio.h>
#include <stdlib.h>

static const char* source =
    "kernel void square(global char* buffer, long offset) {"
    "    global float* x = (global float*)(buffer + offset) + get_global_id(0);"
    "    *x *= *x;"
    "}";

static void check(muster_error* error) {
    if (error == NULL) return;
    fprintf(stderr, "%s\n", muster_error_message(error));
    muster_error_free(error);
    exit(EXIT_FAILURE);
}

static void check_cl(cl_int status) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(EXIT_FAILURE);
}

static cl_kernel build_kernel(cl_context context) {
    cl_int status = CL_SUCCESS;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    check_cl(status);
    check_cl(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "square", &status);
    check_cl(status);
    clReleaseProgram(program);
    return kernel;
}

int main(int argc, char** argv) {
    const char* device = argc > 1 ? argv[1] : "opencl:0";
    void* context = NULL;
    void* queue = NULL;
    check(muster_set_current_device(device));
    check(muster_device_native(device, &context, &queue));
    cl_kernel square = build_kernel(context);

    const float values[2][2] = {{1, 2}, {3, 4}};
    const int64_t shape[] = {2, 2};
    muster_tensor* x = NULL;
    muster_tensor* hidden = NULL;
    muster_tensor* y = NULL;
    check(muster_tensor_from_host(values, MUSTER_F32, shape, 2, &x));
    check(muster_matmul(x, x, &hidden));

    /* Muster's queue is in order, so this runs after the first product and before the second. */
    void* buffer = NULL;
    int64_t offset = 0;
    const size_t elements = 4;
    check(muster_tensor_native(hidden, &buffer, &offset));
    check_cl(clSetKernelArg(square, 0, sizeof buffer, &buffer));
    check_cl(clSetKernelArg(square, 1, sizeof offset, &offset));
    check_cl(clEnqueueNDRangeKernel(queue, square, 1, NULL, &elements, NULL, 0, NULL, NULL));

    check(muster_matmul(hidden, x, &y));
    float result[2][2];
    check(muster_tensor_read(y, result, sizeof result));
    printf("%g %g\n%g %g\n", result[0][0], result[0][1], result[1][0], result[1][1]);

    muster_tensor_free(y);
    muster_tensor_free(hidden);
    muster_tensor_free(x);
    clReleaseKernel(square);
    return EXIT_SUCCESS;
}
