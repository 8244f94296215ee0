// Runs suite.cl on PoCL, in the harness's own memory. The variable PEER_SOURCE names that file.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "suite.h"

enum { kThreads = 256, kTileRows = 8, kMostArrays = 3 };

typedef struct {
  const void* at;
  size_t words;
} Array;

// A process runs one case, so these are made once.
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem output;

static void check(cl_int status, const char* doing) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "%s: OpenCL error %d\n", doing, status);
  exit(1);
}

static cl_device_id findDevice(void) {
  cl_platform_id platforms[16];
  cl_uint count;
  cl_device_id device = NULL;
  check(clGetPlatformIDs(16, platforms, &count), "listing the platforms");
  for (cl_uint i = 0; i < count && i < 16; i++) {
    char name[256] = "";
    clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL);
    if (strstr(name, "Portable Computing Language")) clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_CPU, 1, &device, NULL);
  }
  check(device ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "finding PoCL's CPU device");
  return device;
}

static cl_program compile(cl_context context, cl_device_id device) {
  static char text[1 << 16];
  FILE* file = fopen(getenv("PEER_SOURCE"), "r");
  check(file && fread(text, 1, sizeof text - 1, file) ? CL_SUCCESS : CL_INVALID_VALUE, "reading PEER_SOURCE");
  fclose(file);
  cl_int status;
  cl_program program = clCreateProgramWithSource(context, 1, &(const char*){text}, NULL, &status);
  check(status, "making the program");
  status = clBuildProgram(program, 1, &device, "-cl-fast-relaxed-math", NULL, NULL);
  if (status != CL_SUCCESS && !clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL))
    fputs(text, stderr);
  check(status, "compiling");
  return program;
}

static void prepare(const char* name, const Array arrays[kMostArrays], int n) {
  cl_int status;
  cl_device_id device = findDevice();
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "making the context");
  queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "making the queue");
  kernel = clCreateKernel(compile(context, device), name, &status);
  check(status, name);
  int i = 0;
  for (; i < kMostArrays && arrays[i].at; i++) {
    cl_mem buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, 4 * arrays[i].words, (void*)arrays[i].at, &status);
    check(status, "making a buffer");
    check(clSetKernelArg(kernel, i, sizeof buffer, &buffer), "passing a buffer");
    if (i == 0) output = buffer;
  }
  check(clSetKernelArg(kernel, i, sizeof n, &n), "passing the size");
}

// Runs a kernel whose parameters are the arrays, the output first, and n.
static void run(const char* name, const Array arrays[kMostArrays], int n, const size_t grid[2], const size_t block[2]) {
  int first = !kernel;
  if (first) prepare(name, arrays, n);
  check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, grid, block, 0, NULL, NULL), "launching");
  if (first) {  // the run that is checked
    void* host = (void*)arrays[0].at;
    check(clEnqueueReadBuffer(queue, output, CL_TRUE, 0, 4 * arrays[0].words, host, 0, NULL, NULL), "reading the output");
  }
  check(clFinish(queue), "waiting");
}

// PoCL runs a thread's loop to its end before the next thread's, so it does best with short loops.
static void runStriding(const char* name, const Array arrays[kMostArrays], int n) {
  int blocks = n / 1024 + 1;
  run(name, arrays, n, (size_t[]){blocks * kThreads, 1}, (size_t[]){kThreads, 1});
}

void dotProduct(float* total, const float* x, const float* y, int n) {
  runStriding("dotProduct", (Array[kMostArrays]){{total, 1}, {x, n}, {y, n}}, n);
}

void histogram(unsigned* counts, const unsigned* values, int n) {
  runStriding("histogram", (Array[kMostArrays]){{counts, kBins}, {values, n}}, n);
}

void transpose(float* dst, const float* src, int n) {
  run("transpose", (Array[kMostArrays]){{dst, n * n}, {src, n * n}}, n, (size_t[]){n, n / kTile * kTileRows},
      (size_t[]){kTile, kTileRows});
}

void tiledMatmul(float* c, const float* a, const float* b, int n) {
  run("tiledMatmul", (Array[kMostArrays]){{c, n * n}, {a, n * n}, {b, n * n}}, n, (size_t[]){n, n}, (size_t[]){kTile, kTile});
}
