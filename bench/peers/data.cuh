// Inputs and summaries, as ../data/data.go defines them.

constexpr int kRowLength = 16, kBand = 4096, kLanes = 4099;

__device__ int globalX() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ int globalY() { return blockIdx.y * blockDim.y + threadIdx.y; }
__device__ int globalZ() { return blockIdx.z * blockDim.z + threadIdx.z; }

__device__ unsigned bits(unsigned seed, int i) {
  unsigned h = i + seed * 0x9e3779b9u;
  h = (h ^ h >> 16) * 0x85ebca6bu;
  h = (h ^ h >> 13) * 0xc2b2ae35u;
  return h ^ h >> 16;
}

__device__ float unit(unsigned seed, int i) { return (bits(seed, i) >> 8) * 0x1p-24f; }

__global__ void fillBits(unsigned* x, int n, unsigned seed) {
  int i = globalX();
  if (i < n) x[i] = bits(seed, i);
}

__global__ void fillUniform(float* x, int n, unsigned seed, float base) {
  int i = globalX();
  if (i < n) x[i] = base + unit(seed, i);
}

__global__ void fillBodies(float4* x, int n) {
  int i = globalX();
  if (i < n) x[i] = make_float4(unit(1, i), unit(2, i), unit(3, i), unit(4, i));
}

__global__ void fillSparse(int* starts, int* columns, int rows, int entries) {
  int i = globalX();
  if (i <= rows) starts[i] = i * kRowLength + bits(3, i) % kRowLength;
  if (i < entries) columns[i] = (i / kRowLength + bits(4, i) % kBand) % rows;
}

template <class T>
__global__ void summarise(double* samples, double* sums, int lanes, const T* x, int n) {
  int lane = globalX();
  if (lane >= lanes) return;
  samples[lane] = x[lane * (n - 1LL) / max(lanes - 1, 1)];
  double sum = 0;
  for (int i = lane; i < n; i += lanes) sum += x[i];
  sums[lane] = sum;
}
