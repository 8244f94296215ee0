// The suite's kernels (../../kernels) in ISPC. A task is a chunk of an array, a row or a tile.

#define CHUNK 65536
#define TILE 32
#define BINS 256
#define GROUP 64 // bodies in a task

typedef uniform int Int;
typedef const uniform float* uniform In;
typedef uniform float* uniform Out;

struct Body {
  float x, y, z, mass;
};

static inline Int tasksFor(Int n, Int size) { return (n + size - 1) / size; }

#define FOREACH_OF_TASK(i, n, size) foreach (i = taskIndex * size ... min((Int)(taskIndex + 1) * size, n))

task void copyTask(Out dst, In src, Int n) {
  FOREACH_OF_TASK(i, n, CHUNK) { dst[i] = src[i]; }
}

export void copy(Out dst, In src, Int n) { launch[tasksFor(n, CHUNK)] copyTask(dst, src, n); }

task void triadTask(Out a, In b, In c, uniform float scale, Int n) {
  FOREACH_OF_TASK(i, n, CHUNK) { a[i] = b[i] + scale * c[i]; }
}

export void triad(Out a, In b, In c, uniform float scale, Int n) { launch[tasksFor(n, CHUNK)] triadTask(a, b, c, scale, n); }

// Adds the tasks' sums to total, and frees them.
static void addParts(Out total, Out parts, Int n) {
  double sum = 0;
  foreach (i = 0 ... n) { sum += parts[i]; }
  *total += reduce_add(sum);
  delete[] parts;
}

task void dotTask(Out parts, In x, In y, Int n) {
  float sum = 0;
  FOREACH_OF_TASK(i, n, CHUNK) { sum += x[i] * y[i]; }
  parts[taskIndex] = reduce_add(sum);
}

export void dotProduct(Out total, In x, In y, Int n) {
  Int tasks = tasksFor(n, CHUNK);
  Out parts = uniform new uniform float[tasks];
  launch[tasks] dotTask(parts, x, y, n);
  sync;
  addParts(total, parts, tasks);
}

task void reduceTask(Out parts, In x, Int n) {
  float sum = 0;
  FOREACH_OF_TASK(i, n, CHUNK) { sum += x[i]; }
  parts[taskIndex] = reduce_add(sum);
}

export void reduce(Out total, In x, Int n) {
  Int tasks = tasksFor(n, CHUNK);
  Out parts = uniform new uniform float[tasks];
  launch[tasks] reduceTask(parts, x, n);
  sync;
  addParts(total, parts, tasks);
}

// A scalar loop is faster than gathering and scattering counts for each lane.
task void histogramTask(uniform unsigned int counts[], const uniform unsigned int values[], Int n) {
  uniform unsigned int own[BINS];
  foreach (bin = 0 ... BINS) { own[bin] = 0; }
  Int end = min((Int)(taskIndex + 1) * 16 * CHUNK, n);
  for (Int i = taskIndex * 16 * CHUNK; i < end; i++) own[values[i] % BINS]++;
  for (Int bin = 0; bin < BINS; bin++) atomic_add_global(&counts[bin], own[bin]);
}

export void histogram(uniform unsigned int counts[], const uniform unsigned int values[], Int n) {
  launch[tasksFor(n, 16 * CHUNK)] histogramTask(counts, values, n);
}

task void transposeTask(Out dst, In src, Int n) {
  uniform float tile[TILE][TILE];
  Int left = taskIndex0 * TILE, top = taskIndex1 * TILE;
  foreach (y = 0 ... TILE, x = 0 ... TILE) { tile[y][x] = src[(top + y) * n + left + x]; }
  foreach (y = 0 ... TILE, x = 0 ... TILE) { dst[(left + y) * n + top + x] = tile[x][y]; }
}

export void transpose(Out dst, In src, Int n) { launch[n / TILE, n / TILE] transposeTask(dst, src, n); }

task void stencil2DTask(Out dst, In src, Int n) {
  Int y = taskIndex;
  Int first = y * n;
  Int last = first + n - 1;
  if (y == 0 || y == n - 1) {
    foreach (i = first ... last + 1) { dst[i] = src[i]; }
    return;
  }
  dst[first] = src[first];
  foreach (i = first + 1 ... last) { dst[i] = 0.25f * (src[i - 1] + src[i + 1] + src[i - n] + src[i + n]); }
  dst[last] = src[last];
}

export void stencil2D(Out dst, In src, Int n) { launch[n] stencil2DTask(dst, src, n); }

task void stencil3DTask(Out dst, In src, Int n) {
  Int z = taskIndex;
  for (Int y = 0; y < n; y++) {
    Int first = (z * n + y) * n;
    Int last = first + n - 1;
    if (y == 0 || z == 0 || y == n - 1 || z == n - 1) {
      foreach (i = first ... last + 1) { dst[i] = src[i]; }
      continue;
    }
    dst[first] = src[first];
    foreach (i = first + 1 ... last) {
      dst[i] = 0.4f * src[i] + 0.1f * (src[i - 1] + src[i + 1] + src[i - n] + src[i + n] + src[i - n * n] + src[i + n * n]);
    }
    dst[last] = src[last];
  }
}

export void stencil3D(Out dst, In src, Int n) { launch[n] stencil3DTask(dst, src, n); }

// The lanes share a row, which is three times as fast as a row for each.
task void sparseTask(Out y, const uniform int starts[], const uniform int columns[], In values, In x, Int rows) {
  for (Int row = taskIndex * 4096; row < min((Int)(taskIndex + 1) * 4096, rows); row++) {
    float sum = 0;
    foreach (k = starts[row] ... starts[row + 1]) { sum += values[k] * x[columns[k]]; }
    y[row] = reduce_add(sum);
  }
}

export void sparseProduct(Out y, const uniform int starts[], const uniform int columns[], In values, In x, Int rows) {
  launch[tasksFor(rows, 4096)] sparseTask(y, starts, columns, values, x, rows);
}

task void matmulTask(Out c, In a, In b, Int n) {
  Int row = taskIndex;
  foreach (col = 0 ... n) {
    float sum = 0;
    for (Int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
    c[row * n + col] = sum;
  }
}

export void matmul(Out c, In a, In b, Int n) { launch[n] matmulTask(c, a, b, n); }

task void tiledMatmulTask(Out c, In a, In b, Int n) {
  uniform float tileA[TILE][TILE], tileB[TILE][TILE], sums[TILE][TILE];
  Int left = taskIndex0 * TILE, top = taskIndex1 * TILE;
  foreach (y = 0 ... TILE, x = 0 ... TILE) { sums[y][x] = 0; }
  for (Int start = 0; start < n; start += TILE) {
    foreach (y = 0 ... TILE, x = 0 ... TILE) {
      tileA[y][x] = a[(top + y) * n + start + x];
      tileB[y][x] = b[(start + y) * n + left + x];
    }
    for (Int y = 0; y < TILE; y++) {
      foreach (x = 0 ... TILE) {
        float sum = sums[y][x];
        for (Int k = 0; k < TILE; k++) sum += tileA[y][k] * tileB[k][x];
        sums[y][x] = sum;
      }
    }
  }
  foreach (y = 0 ... TILE, x = 0 ... TILE) { c[(top + y) * n + left + x] = sums[y][x]; }
}

export void tiledMatmul(Out c, In a, In b, Int n) { launch[n / TILE, n / TILE] tiledMatmulTask(c, a, b, n); }

task void nBodyTask(Out pull, const uniform Body bodies[], Int n) {
  FOREACH_OF_TASK(i, n, GROUP) {
    Body me = bodies[i];
    float x = 0, y = 0, z = 0;
    for (Int j = 0; j < n; j++) {
      float dx = bodies[j].x - me.x, dy = bodies[j].y - me.y, dz = bodies[j].z - me.z;
      float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
      float strength = bodies[j].mass * inverse * inverse * inverse;
      x += dx * strength;
      y += dy * strength;
      z += dz * strength;
    }
    pull[3 * i] = x;
    pull[3 * i + 1] = y;
    pull[3 * i + 2] = z;
  }
}

export void nBody(Out pull, const uniform Body bodies[], Int n) { launch[tasksFor(n, GROUP)] nBodyTask(pull, bodies, n); }

static inline float normal(float d) {
  float k = 1 / (1 + 0.2316419f * abs(d));
  float series = k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
  float tail = 0.39894228f * exp(-0.5f * d * d) * series;
  return d > 0 ? 1 - tail : tail;
}

task void blackScholesTask(Out call, Out put, In price, In strike, In years, uniform float rate, uniform float volatility, Int n) {
  FOREACH_OF_TASK(i, n, CHUNK) {
    float s = price[i], k = strike[i], y = years[i];
    float spread = volatility * sqrt(y);
    float d = (log(s / k) + (rate + 0.5f * volatility * volatility) * y) / spread;
    float p = normal(d), q = normal(d - spread);
    float discounted = k * exp(-rate * y);
    call[i] = s * p - discounted * q;
    put[i] = discounted * (1 - q) - s * (1 - p);
  }
}

export void blackScholes(Out call, Out put, In price, In strike, In years, uniform float rate, uniform float volatility, Int n) {
  launch[tasksFor(n, CHUNK)] blackScholesTask(call, put, price, strike, years, rate, volatility, n);
}

task void mandelbrotTask(uniform unsigned int steps[], Int n, Int limit) {
  Int row = taskIndex;
  foreach (col = 0 ... n) {
    float cx = 2.5f * col / n - 2, cy = 2.5f * row / n - 1.25f, x = 0, y = 0;
    int step = 0;
    for (; step < limit; step++) {
      if (x * x + y * y > 4) break;
      // A lane that has left never looks at its point again.
      unmasked {
        float next = x * x - y * y + cx;
        y = 2 * x * y + cy;
        x = next;
      }
    }
    steps[row * n + col] = step;
  }
}

export void mandelbrot(uniform unsigned int steps[], Int n, Int limit) { launch[n] mandelbrotTask(steps, n, limit); }
