// The suite's kernels that have barriers (../../kernels), in OpenCL C.

#define TILE 32
#define TILE_ROWS 8
#define THREADS 256
#define BINS 256

// OpenCL 1.2 has no atomic addition of floats.
static void addAtomically(volatile global float* total, float x) {
  int old;
  do old = as_int(*total);
  while (atomic_cmpxchg((volatile global int*)total, old, as_int(as_float(old) + x)) != old);
}

kernel void dotProduct(global float* total, global const float* restrict x, global const float* restrict y, int n) {
  local float part[THREADS];
  int me = get_local_id(0);
  float sum = 0;
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) sum += x[i] * y[i];
  part[me] = sum;
  for (int step = get_local_size(0) / 2; step > 0; step /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (me < step) part[me] += part[me + step];
  }
  if (me == 0) addAtomically(total, part[0]);
}

kernel void transpose(global float* restrict dst, global const float* restrict src, int n) {
  local float tile[TILE][TILE + 1];
  size_t x = get_local_id(0), y = get_local_id(1), left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
#pragma unroll
  for (int j = 0; j < TILE; j += TILE_ROWS) tile[y + j][x] = src[(top + y + j) * n + left + x];
  barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
  for (int j = 0; j < TILE; j += TILE_ROWS) dst[(left + y + j) * n + top + x] = tile[x][y + j];
}

kernel void histogram(global uint* restrict counts, global const uint* restrict values, int n) {
  local uint own[BINS];
  for (int bin = get_local_id(0); bin < BINS; bin += get_local_size(0)) own[bin] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(&own[values[i] % BINS]);
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int bin = get_local_id(0); bin < BINS; bin += get_local_size(0)) atomic_add(&counts[bin], own[bin]);
}

kernel void tiledMatmul(global float* restrict c, global const float* restrict a, global const float* restrict b, int n) {
  local float tileA[TILE][TILE], tileB[TILE][TILE];
  size_t x = get_local_id(0), y = get_local_id(1), col = get_global_id(0), row = get_global_id(1);
  float sum = 0;
  for (int start = 0; start < n; start += TILE) {
    tileA[y][x] = a[row * n + start + x];
    tileB[y][x] = b[(start + y) * n + col];
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (int k = 0; k < TILE; k++) sum += tileA[y][k] * tileB[k][x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  c[row * n + col] = sum;
}
