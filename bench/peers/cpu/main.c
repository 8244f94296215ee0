// A peer of the CPU contest. It reads one line of "GROUP/CASE SIZE" and answers with a line of JSON.
#include <omp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "suite.h"

#include "data.h"
#include "harness.h"

// For a kernel from one array of that many elements to another.
static void measureMap(void kernel(float*, const float*, int), int elements, int n) {
  float *dst = poisoned(elements), *src = uniform(elements, 1, 0);
  MEASURE(floatOutput(dst, elements), kernel(dst, src, n));
}

static void measureMatmul(void kernel(float*, const float*, const float*, int), int n) {
  float *c = poisoned(n * n), *a = uniform(n * n, 1, 0), *b = uniform(n * n, 2, 0);
  MEASURE(floatOutput(c, n * n), kernel(c, a, b, n));
}

static void runTranspose(int n) { measureMap(transpose, n * n, n); }
static void runTiledMatmul(int n) { measureMatmul(tiledMatmul, n); }

static void runDot(int n) {
  float *total = zeroed(1), *x = uniform(n, 1, 0), *y = uniform(n, 2, 0);
  MEASURE(floatOutput(total, 1), dotProduct(total, x, y, n));
}

static void runHistogram(int n) {
  unsigned *counts = zeroed(kBins), *values = words(n, 1);
  MEASURE(wordOutput(counts, kBins), histogram(counts, values, n));
}

#ifndef BARRIERS_ONLY
static void runCopy(int n) { measureMap(copy, n, n); }
static void runStencil2D(int n) { measureMap(stencil2D, n * n, n); }
static void runStencil3D(int n) { measureMap(stencil3D, n * n * n, n); }
static void runMatmul(int n) { measureMatmul(matmul, n); }

static void runTriad(int n) {
  float *a = poisoned(n), *b = uniform(n, 1, 0), *c = uniform(n, 2, 0);
  MEASURE(floatOutput(a, n), triad(a, b, c, 3, n));
}

static void runReduction(int n) {
  float *total = zeroed(1), *x = uniform(n, 1, 0);
  MEASURE(floatOutput(total, 1), reduce(total, x, n));
}

static void runSparse(int n) {
  int entries = (n + 1) * kRowLength, *starts = rowStarts(n), *columns = entryColumns(entries, n);
  float *y = poisoned(n), *values = uniform(entries, 1, 0), *x = uniform(n, 2, 0);
  MEASURE(floatOutput(y, n), sparseProduct(y, starts, columns, values, x, n));
}

static void runNBody(int n) {
  float* pull = poisoned(3 * n);
  Body* bodies = someBodies(n);
  MEASURE(floatOutput(pull, 3 * n), nBody(pull, bodies, n));
}

static void runBlackScholes(int n) {
  float *out = poisoned(2 * n), *price = uniform(n, 1, 1), *strike = uniform(n, 2, 1), *years = uniform(n, 3, 0.25f);
  MEASURE(floatOutput(out, 2 * n), blackScholes(out, out + n, price, strike, years, 0.02f, 0.3f, n));
}

static void runMandelbrot(int n) {
  unsigned* steps = poisoned(n * n);
  MEASURE(wordOutput(steps, n * n), mandelbrot(steps, n, 256));
}
#endif

static const struct {
  const char* name;
  void (*run)(int n);
} cases[] = {
    {"dot", runDot},
    {"transpose", runTranspose},
    {"histogram", runHistogram},
    {"tiled-matmul", runTiledMatmul},
#ifndef BARRIERS_ONLY
    {"copy", runCopy},
    {"triad", runTriad},
    {"reduction", runReduction},
    {"stencil2d", runStencil2D},
    {"stencil3d", runStencil3D},
    {"matmul", runMatmul},
    {"sparse", runSparse},
    {"nbody", runNBody},
    {"black-scholes", runBlackScholes},
    {"mandelbrot", runMandelbrot},
#endif
};

int main(void) {
  char name[64] = "";
  int size;
  if (scanf("%*[^/]/%63s %d", name, &size) == 2)
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
      if (strcmp(cases[i].name, name) == 0) {
        cases[i].run(size);
        return 0;
      }
  fprintf(stderr, "no peer is named %s\n", name);
  return 1;
}
