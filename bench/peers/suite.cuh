// The suite's kernels (../kernels), with 32-bit indices, no checks and pointers that cannot overlap.
namespace suite {

constexpr int kTile = 32, kTileRows = 8, kThreads = 256, kBins = 256;
constexpr float kSoftening = 0.01f;

template <class T> using In = const T* __restrict__;
template <class T> using Out = T* __restrict__;

__global__ void empty() {}

__global__ void copy(Out<float> dst, In<float> src, int n) {
  int i = globalX();
  if (i < n) dst[i] = src[i];
}

__global__ void triad(Out<float> a, In<float> b, In<float> c, float scale, int n) {
  int i = globalX();
  if (i < n) a[i] = b[i] + scale * c[i];
}

__global__ void transpose(Out<float> dst, In<float> src, int n) {
  __shared__ float tile[kTile][kTile + 1];
  int x = threadIdx.x, y = threadIdx.y, left = blockIdx.x * kTile, top = blockIdx.y * kTile;
  for (int j = 0; j < kTile; j += kTileRows) tile[y + j][x] = src[(top + y + j) * n + left + x];
  __syncthreads();
  for (int j = 0; j < kTile; j += kTileRows) dst[(left + y + j) * n + top + x] = tile[x][y + j];
}

__global__ void stencil2D(Out<float> dst, In<float> src, int n) {
  int x = globalX(), y = globalY(), i = y * n + x;
  if (x >= n || y >= n) return;
  if (x == 0 || y == 0 || x == n - 1 || y == n - 1) {
    dst[i] = src[i];
    return;
  }
  dst[i] = 0.25f * (src[i - 1] + src[i + 1] + src[i - n] + src[i + n]);
}

__global__ void stencil3D(Out<float> dst, In<float> src, int n) {
  int x = globalX(), y = globalY(), z = globalZ(), i = (z * n + y) * n + x;
  if (x >= n || y >= n || z >= n) return;
  if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) {
    dst[i] = src[i];
    return;
  }
  dst[i] = 0.4f * src[i] + 0.1f * (src[i - 1] + src[i + 1] + src[i - n] + src[i + n] + src[i - n * n] + src[i + n * n]);
}

__global__ void sparseProduct(Out<float> y, In<int> starts, In<int> columns, In<float> values, In<float> x, int rows) {
  int row = globalX();
  if (row >= rows) return;
  float sum = 0;
  for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
  y[row] = sum;
}

__global__ void dot(Out<float> total, In<float> x, In<float> y, int n) {
  __shared__ float part[kThreads];
  int me = threadIdx.x;
  float sum = 0;
  for (int i = globalX(); i < n; i += gridDim.x * blockDim.x) sum += x[i] * y[i];
  part[me] = sum;
  for (int step = blockDim.x / 2; step > 0; step /= 2) {
    __syncthreads();
    if (me < step) part[me] += part[me + step];
  }
  if (me == 0) atomicAdd(total, part[0]);
}

__global__ void reduce(Out<float> total, In<float> x, int n) {
  float sum = 0;
  for (int i = globalX(); i < n; i += gridDim.x * blockDim.x) sum += x[i];
  for (int delta = 16; delta > 0; delta /= 2) sum += __shfl_down_sync(0xffffffff, sum, delta);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

__global__ void histogram(Out<unsigned> counts, In<unsigned> values, int n) {
  __shared__ unsigned own[kBins];
  for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) own[bin] = 0;
  __syncthreads();
  for (int i = globalX(); i < n; i += gridDim.x * blockDim.x) atomicAdd(&own[values[i] % kBins], 1);
  __syncthreads();
  for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) atomicAdd(&counts[bin], own[bin]);
}

__global__ void matmul(Out<float> c, In<float> a, In<float> b, int n) {
  int col = globalX(), row = globalY();
  if (col >= n || row >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
  c[row * n + col] = sum;
}

__global__ void tiledMatmul(Out<float> c, In<float> a, In<float> b, int n) {
  __shared__ float tileA[kTile][kTile], tileB[kTile][kTile];
  int x = threadIdx.x, y = threadIdx.y, col = globalX(), row = globalY();
  float sum = 0;
  for (int start = 0; start < n; start += kTile) {
    tileA[y][x] = a[row * n + start + x];
    tileB[y][x] = b[(start + y) * n + col];
    __syncthreads();
    for (int k = 0; k < kTile; k++) sum += tileA[y][k] * tileB[k][x];
    __syncthreads();
  }
  c[row * n + col] = sum;
}

__global__ void nBody(Out<float> pull, In<float4> bodies, int n) {
  int i = globalX();
  if (i >= n) return;
  float4 me = bodies[i];
  float x = 0, y = 0, z = 0;
  for (int j = 0; j < n; j++) {
    float4 other = bodies[j];
    float dx = other.x - me.x, dy = other.y - me.y, dz = other.z - me.z;
    float inverse = rsqrtf(dx * dx + dy * dy + dz * dz + kSoftening);
    float strength = other.w * inverse * inverse * inverse;
    x += dx * strength;
    y += dy * strength;
    z += dz * strength;
  }
  pull[3 * i] = x;
  pull[3 * i + 1] = y;
  pull[3 * i + 2] = z;
}

__device__ float normal(float d) {
  float k = 1 / (1 + 0.2316419f * fabsf(d));
  float series = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  float tail = 0.39894228f * expf(-0.5f * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

__global__ void blackScholes(Out<float> call, Out<float> put, In<float> price, In<float> strike, In<float> years,
                             float rate, float volatility, int n) {
  int i = globalX();
  if (i >= n) return;
  float s = price[i], k = strike[i], y = years[i];
  float spread = volatility * sqrtf(y);
  float d = (logf(s / k) + (rate + 0.5f * volatility * volatility) * y) / spread;
  float p = normal(d), q = normal(d - spread);
  float discounted = k * expf(-rate * y);
  call[i] = s * p - discounted * q;
  put[i] = discounted * (1 - q) - s * (1 - p);
}

__global__ void mandelbrot(Out<unsigned> steps, int n, int limit) {
  int col = globalX(), row = globalY();
  if (col >= n || row >= n) return;
  float cx = 2.5f * col / n - 2, cy = 2.5f * row / n - 1.25f, x = 0, y = 0;
  int step = 0;
  while (step < limit && x * x + y * y <= 4) {
    float next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
    step++;
  }
  steps[row * n + col] = step;
}

}  // namespace suite
