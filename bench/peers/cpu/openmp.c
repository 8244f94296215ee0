// The suite's kernels (../../kernels) in C with OpenMP: no checks, and pointers that cannot overlap.
#include <math.h>
#include <string.h>

#include "suite.h"

enum {
  kChunk = 1 << 16,  // the terms of one partial sum, which keeps a float accurate
  kStrip = 32,       // gcc vectorises only inner loops well, so these many points go through a loop together
};

static int least(int a, int b) { return a < b ? a : b; }

void copy(float* restrict dst, const float* restrict src, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) dst[i] = src[i];
}

void triad(float* restrict a, const float* restrict b, const float* restrict c, float scale, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) a[i] = b[i] + scale * c[i];
}

void dotProduct(float* total, const float* restrict x, const float* restrict y, int n) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int start = 0; start < n; start += kChunk) {
    float part = 0;
    for (int i = start; i < least(start + kChunk, n); i++) part += x[i] * y[i];
    sum += part;
  }
  *total += sum;
}

void reduce(float* total, const float* restrict x, int n) {
  double sum = 0;
#pragma omp parallel for reduction(+ : sum)
  for (int start = 0; start < n; start += kChunk) {
    float part = 0;
    for (int i = start; i < least(start + kChunk, n); i++) part += x[i];
    sum += part;
  }
  *total += sum;
}

void histogram(unsigned* restrict counts, const unsigned* restrict values, int n) {
#pragma omp parallel for reduction(+ : counts[:kBins])
  for (int i = 0; i < n; i++) counts[values[i] % kBins]++;
}

void transpose(float* restrict dst, const float* restrict src, int n) {
#pragma omp parallel for collapse(2)
  for (int top = 0; top < n; top += kTile)
    for (int left = 0; left < n; left += kTile) {
      float tile[kTile][kTile];
      for (int y = 0; y < kTile; y++)
#pragma omp simd
        for (int x = 0; x < kTile; x++) tile[y][x] = src[(top + y) * n + left + x];
      for (int y = 0; y < kTile; y++)
#pragma omp simd
        for (int x = 0; x < kTile; x++) dst[(left + y) * n + top + x] = tile[x][y];
    }
}

void stencil2D(float* restrict dst, const float* restrict src, int n) {
#pragma omp parallel for
  for (int y = 0; y < n; y++) {
    int first = y * n, last = first + n - 1;
    if (y == 0 || y == n - 1) {
      memcpy(dst + first, src + first, n * sizeof(float));
      continue;
    }
    dst[first] = src[first];
#pragma omp simd
    for (int i = first + 1; i < last; i++) dst[i] = 0.25f * (src[i - 1] + src[i + 1] + src[i - n] + src[i + n]);
    dst[last] = src[last];
  }
}

void stencil3D(float* restrict dst, const float* restrict src, int n) {
#pragma omp parallel for collapse(2)
  for (int z = 0; z < n; z++)
    for (int y = 0; y < n; y++) {
      int first = (z * n + y) * n, last = first + n - 1;
      if (y == 0 || z == 0 || y == n - 1 || z == n - 1) {
        memcpy(dst + first, src + first, n * sizeof(float));
        continue;
      }
      dst[first] = src[first];
#pragma omp simd
      for (int i = first + 1; i < last; i++)
        dst[i] = 0.4f * src[i] + 0.1f * (src[i - 1] + src[i + 1] + src[i - n] + src[i + n] + src[i - n * n] + src[i + n * n]);
      dst[last] = src[last];
    }
}

void sparseProduct(float* restrict y, const int* restrict starts, const int* restrict columns,
                   const float* restrict values, const float* restrict x, int rows) {
#pragma omp parallel for
  for (int row = 0; row < rows; row++) {
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++) sum += values[k] * x[columns[k]];
    y[row] = sum;
  }
}

// The inner loop runs along a row, as is usual in C.
void matmul(float* restrict c, const float* restrict a, const float* restrict b, int n) {
#pragma omp parallel for
  for (int row = 0; row < n; row++) {
    memset(c + row * n, 0, n * sizeof(float));
    for (int k = 0; k < n; k++)
#pragma omp simd
      for (int col = 0; col < n; col++) c[row * n + col] += a[row * n + k] * b[k * n + col];
  }
}

void tiledMatmul(float* restrict c, const float* restrict a, const float* restrict b, int n) {
#pragma omp parallel for collapse(2)
  for (int top = 0; top < n; top += kTile)
    for (int left = 0; left < n; left += kTile) {
      _Alignas(64) float tileA[kTile][kTile], tileB[kTile][kTile], sum[kTile][kTile] = {0};
      for (int start = 0; start < n; start += kTile) {
        for (int y = 0; y < kTile; y++)
#pragma omp simd
          for (int x = 0; x < kTile; x++) {
            tileA[y][x] = a[(top + y) * n + start + x];
            tileB[y][x] = b[(start + y) * n + left + x];
          }
        for (int y = 0; y < kTile; y++)
#pragma omp simd
          for (int x = 0; x < kTile; x++) {
            float part = sum[y][x];
#pragma GCC unroll 32
            for (int k = 0; k < kTile; k++) part += tileA[y][k] * tileB[k][x];
            sum[y][x] = part;
          }
      }
      for (int y = 0; y < kTile; y++) memcpy(c + (top + y) * n + left, sum[y], sizeof sum[y]);
    }
}

void nBody(float* restrict pull, const Body* restrict bodies, int n) {
#pragma omp parallel for schedule(dynamic)
  for (int first = 0; first < n; first += kStrip) {
    _Alignas(64) float myX[kStrip], myY[kStrip], myZ[kStrip], x[kStrip] = {0}, y[kStrip] = {0}, z[kStrip] = {0};
    for (int i = 0; i < kStrip; i++) {
      Body me = bodies[least(first + i, n - 1)];
      myX[i] = me.x, myY[i] = me.y, myZ[i] = me.z;
    }
    for (int j = 0; j < n; j++) {
      Body other = bodies[j];
#pragma omp simd
      for (int i = 0; i < kStrip; i++) {
        float dx = other.x - myX[i], dy = other.y - myY[i], dz = other.z - myZ[i];
        float inverse = 1 / sqrtf(dx * dx + dy * dy + dz * dz + 0.01f);
        float strength = other.mass * inverse * inverse * inverse;
        x[i] += dx * strength;
        y[i] += dy * strength;
        z[i] += dz * strength;
      }
    }
    for (int i = 0; i < least(kStrip, n - first); i++) {
      float* mine = pull + 3 * (first + i);
      mine[0] = x[i], mine[1] = y[i], mine[2] = z[i];
    }
  }
}

static inline float normal(float d) {
  float k = 1 / (1 + 0.2316419f * fabsf(d));
  float series = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  float tail = 0.39894228f * expf(-0.5f * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

void blackScholes(float* restrict call, float* restrict put, const float* restrict price, const float* restrict strike,
                  const float* restrict years, float rate, float volatility, int n) {
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) {
    float s = price[i], k = strike[i], y = years[i];
    float spread = volatility * sqrtf(y);
    float d = (logf(s / k) + (rate + 0.5f * volatility * volatility) * y) / spread;
    float p = normal(d), q = normal(d - spread);
    float discounted = k * expf(-rate * y);
    call[i] = s * p - discounted * q;
    put[i] = discounted * (1 - q) - s * (1 - p);
  }
}

void mandelbrot(unsigned* restrict steps, int n, int limit) {
#pragma omp parallel for schedule(dynamic)
  for (int row = 0; row < n; row++)
    for (int first = 0; first < n; first += kStrip) {
      _Alignas(64) float cx[kStrip], x[kStrip] = {0}, y[kStrip] = {0};
      _Alignas(64) int count[kStrip] = {0};
      float cy = 2.5f * row / n - 1.25f;
      for (int i = 0; i < kStrip; i++) cx[i] = 2.5f * (first + i) / n - 2;
      for (int step = 0, anyInside = 1; step < limit && anyInside; step++) {
        anyInside = 0;
        for (int i = 0; i < kStrip; i++) {
          int inside = (count[i] == step) & (x[i] * x[i] + y[i] * y[i] <= 4);
          float next = x[i] * x[i] - y[i] * y[i] + cx[i];
          y[i] = 2 * x[i] * y[i] + cy;
          x[i] = next;
          count[i] += inside;
          anyInside |= inside;
        }
      }
      memcpy(steps + row * n + first, count, least(kStrip, n - first) * sizeof *count);
    }
}
