// The suite's kernels. A peer is main.c linked with one of openmp.c, suite.ispc and opencl.c.

enum { kTile = 32, kBins = 256 };

typedef struct {
  float x, y, z, mass;
} Body;

// These have barriers in Weft.
void dotProduct(float* total, const float* x, const float* y, int n);
void transpose(float* dst, const float* src, int n);
void histogram(unsigned* counts, const unsigned* values, int n);
void tiledMatmul(float* c, const float* a, const float* b, int n);

void copy(float* dst, const float* src, int n);
void triad(float* a, const float* b, const float* c, float scale, int n);
void reduce(float* total, const float* x, int n);
void stencil2D(float* dst, const float* src, int n);
void stencil3D(float* dst, const float* src, int n);
void matmul(float* c, const float* a, const float* b, int n);
void sparseProduct(float* y, const int* starts, const int* columns, const float* values, const float* x, int rows);
void nBody(float* pull, const Body* bodies, int n);
void blackScholes(float* call, float* put, const float* price, const float* strike, const float* years, float rate,
                  float volatility, int n);
void mandelbrot(unsigned* steps, int n, int limit);
