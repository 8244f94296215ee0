// The task system that ISPC's launch and sync call, on OpenMP's threads. A function may launch once.
#include <omp.h>
#include <stdint.h>
#include <stdlib.h>

typedef void Task(void* arguments, int thread, int threads, int task, int tasks, int x, int y, int z, int nx, int ny, int nz);

void* ISPCAlloc(void** handle, int64_t size, int32_t alignment) {
  return *handle = aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
}

void ISPCLaunch(void** handle, Task* run, void* arguments, int nx, int ny, int nz) {
  // Each thread takes runs of neighbouring tasks, which share cache lines and pages.
  int tasks = nx * ny * nz, threads = omp_get_max_threads(), together = tasks / (16 * threads) + 1;
#pragma omp parallel for schedule(dynamic, together)
  for (int i = 0; i < tasks; i++)
    run(arguments, omp_get_thread_num(), threads, i, tasks, i % nx, i / nx % ny, i / nx / ny, nx, ny, nz);
}

void ISPCSync(void* handle) { free(handle); }
