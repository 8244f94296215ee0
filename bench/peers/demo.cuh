// The demo's kernels (internal/demo/kernels), with 32-bit indices and no checks.
namespace demo {

constexpr int kSumThreads = 256, kTile = 16;

__global__ void add(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int n) {
  int i = globalX();
  if (i < n) c[i] = a[i] + b[i];
}

__global__ void sum(float* __restrict__ total, const float* __restrict__ x, int n) {
  __shared__ float part[kSumThreads];
  float sum = 0;
  for (int i = globalX(); i < n; i += gridDim.x * kSumThreads) sum += x[i];
  int me = threadIdx.x;
  part[me] = sum;
  for (int step = kSumThreads / 2; step > 0; step /= 2) {
    __syncthreads();
    if (me < step) part[me] += part[me + step];
  }
  if (me == 0) atomicAdd(total, part[0]);
}

__global__ void matmul(float* __restrict__ c, const float* __restrict__ a, const float* __restrict__ b, int n) {
  __shared__ float tileA[kTile][kTile], tileB[kTile][kTile];
  int x = threadIdx.x, y = threadIdx.y, col = globalX(), row = globalY();
  float sum = 0;
  for (int start = 0; start < n; start += kTile) {
    tileA[y][x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    tileB[y][x] = start + y < n && col < n ? b[(start + y) * n + col] : 0;
    __syncthreads();
    for (int k = 0; k < kTile; k++) sum += tileA[y][k] * tileB[k][x];
    __syncthreads();
  }
  if (row < n && col < n) c[row * n + col] = sum;
}

__device__ uint4 unpack(unsigned p) { return make_uint4(p & 0xff, p >> 8 & 0xff, p >> 16 & 0xff, p >> 24); }

__device__ unsigned pack(unsigned r, unsigned g, unsigned b, unsigned a) { return r | g << 8 | b << 16 | a << 24; }

__device__ uint4 nearest(const unsigned* __restrict__ picture, int width, int height, int x, int y) {
  return unpack(picture[min(max(y, 0), height - 1) * width + min(max(x, 0), width - 1)]);
}

__global__ void blur(unsigned* __restrict__ dst, const unsigned* __restrict__ src, int width, int height) {
  const unsigned weights[5] = {1, 4, 6, 4, 1};
  int x = globalX(), y = globalY();
  if (x >= width || y >= height) return;
  unsigned red = 0, green = 0, blue = 0, alpha = 0;
  for (int j = 0; j < 5; j++) {
    for (int i = 0; i < 5; i++) {
      uint4 p = nearest(src, width, height, x + i - 2, y + j - 2);
      unsigned w = weights[j] * weights[i];
      red += w * p.x;
      green += w * p.y;
      blue += w * p.z;
      alpha += w * p.w;
    }
  }
  dst[y * width + x] = pack((red + 128) / 256, (green + 128) / 256, (blue + 128) / 256, (alpha + 128) / 256);
}

__global__ void edges(unsigned* __restrict__ dst, const unsigned* __restrict__ src, int width, int height) {
  int x = globalX(), y = globalY();
  if (x >= width || y >= height) return;
  auto brightness = [&](int dx, int dy) -> int {
    uint4 p = nearest(src, width, height, x + dx, y + dy);
    return (77 * p.x + 150 * p.y + 29 * p.z) / 256;
  };
  int nw = brightness(-1, -1), n = brightness(0, -1), ne = brightness(1, -1);
  int w = brightness(-1, 0), e = brightness(1, 0);
  int sw = brightness(-1, 1), s = brightness(0, 1), se = brightness(1, 1);
  int slope = abs((ne + 2 * e + se) - (nw + 2 * w + sw)) + abs((sw + 2 * s + se) - (nw + 2 * n + ne));
  unsigned keep = min(max(288 - 2 * slope, 32), 256);
  uint4 p = unpack(src[y * width + x]);
  dst[y * width + x] = pack(p.x * keep / 256, p.y * keep / 256, p.z * keep / 256, p.w);
}

}  // namespace demo
