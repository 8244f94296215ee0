// CUB's sorts. The radix sorts work between two buffers, which is their fastest form, and count in 32 bits.
#include <cub/cub.cuh>

// withScratch calls run twice, as CUB asks: for the size of its scratch memory, and then with that memory.
template <class F> static int withScratch(F run) {
  static void *scratch;
  static size_t have;
  size_t need = 0;
  if (int status = run(nullptr, need)) return status;
  if (need > have) {
    cudaFree(scratch);
    if (int status = cudaMalloc(&scratch, have = need)) return status;
  }
  return run(scratch, need);
}

// settle leaves a result in first. The timed sizes take an even number of passes and need no copy, but a small input takes one pass.
template <class K> static cudaError_t settle(cudaStream_t stream, cub::DoubleBuffer<K> &x, void *first, size_t n) {
  return x.Current() == first ? cudaSuccess : cudaMemcpyAsync(first, x.Current(), n * sizeof(K), cudaMemcpyDeviceToDevice, stream);
}

// The slices are the keys and a spare.
template <class K> static int keys(cudaStream_t stream, void **slices, int n) {
  return withScratch([&](void *scratch, size_t &bytes) {
    cub::DoubleBuffer<K> k((K *)slices[0], (K *)slices[1]);
    if (cudaError_t status = cub::DeviceRadixSort::SortKeys(scratch, bytes, k, n, 0, 8 * sizeof(K), stream)) return status;
    return settle(stream, k, slices[0], n);
  });
}

extern "C" int sortUint32(cudaStream_t stream, void **slices, const long long *n) { return keys<unsigned>(stream, slices, n[0]); }
extern "C" int sortFloat32(cudaStream_t stream, void **slices, const long long *n) { return keys<float>(stream, slices, n[0]); }
extern "C" int sortInt64(cudaStream_t stream, void **slices, const long long *n) { return keys<long long>(stream, slices, n[0]); }

extern "C" int sortPairs(cudaStream_t stream, void **slices, const long long *n) {
  return withScratch([&](void *scratch, size_t &bytes) {
    cub::DoubleBuffer<unsigned> k((unsigned *)slices[0], (unsigned *)slices[1]), v((unsigned *)slices[2], (unsigned *)slices[3]);
    if (cudaError_t status = cub::DeviceRadixSort::SortPairs(scratch, bytes, k, v, (int)n[0], 0, 32, stream)) return status;
    if (cudaError_t status = settle(stream, k, slices[0], n[0])) return status;
    return settle(stream, v, slices[2], n[0]);
  });
}

struct Less {
  __device__ bool operator()(unsigned a, unsigned b) const { return a < b; }
};

extern "C" int sortBy(cudaStream_t stream, void **slices, const long long *n) {
  return withScratch([&](void *scratch, size_t &bytes) {
    return cub::DeviceMergeSort::StableSortKeys(scratch, bytes, (unsigned *)slices[0], (int)n[0], Less{}, stream);
  });
}
