// Memory and inputs, as ../../data/data.go defines them. The process's exit frees the memory.

enum { kRowLength = 16, kBand = 4096 };

static unsigned bits(unsigned seed, int i) {
  unsigned h = i + seed * 0x9e3779b9u;
  h = (h ^ h >> 16) * 0x85ebca6bu;
  h = (h ^ h >> 13) * 0xc2b2ae35u;
  return h ^ h >> 16;
}

static float unit(unsigned seed, int i) { return (int)(bits(seed, i) >> 8) * 0x1p-24f; }

// Returns n words of 4 bytes, on huge pages where the system grants them.
static void* allocate(int n) {
  size_t page = 4096, size = (4 * (size_t)n + page - 1) / page * page;
  void* at = aligned_alloc(page, size);
  if (!at) {
    perror("aligned_alloc");
    exit(1);
  }
#ifdef MADV_HUGEPAGE
  madvise(at, size, MADV_HUGEPAGE);
#endif
  return at;
}

static void* filled(int n, unsigned word) {
  unsigned* x = allocate(n);
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) x[i] = word;
  return x;
}

static void* zeroed(int n) { return filled(n, 0); }
static void* poisoned(int n) { return filled(n, ~0u); }

static float* uniform(int n, unsigned seed, float base) {
  float* x = allocate(n);
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) x[i] = base + unit(seed, i);
  return x;
}

static unsigned* words(int n, unsigned seed) {
  unsigned* x = allocate(n);
#pragma omp parallel for simd
  for (int i = 0; i < n; i++) x[i] = bits(seed, i);
  return x;
}

static Body* someBodies(int n) {
  Body* x = allocate(4 * n);
  for (int i = 0; i < n; i++) x[i] = (Body){unit(1, i), unit(2, i), unit(3, i), unit(4, i)};
  return x;
}

static int* rowStarts(int rows) {
  int* x = allocate(rows + 1);
#pragma omp parallel for simd
  for (int i = 0; i <= rows; i++) x[i] = i * kRowLength + bits(3, i) % kRowLength;
  return x;
}

static int* entryColumns(int entries, int rows) {
  int* x = allocate(entries);
#pragma omp parallel for
  for (int k = 0; k < entries; k++) x[k] = (k / kRowLength + bits(4, k) % kBand) % rows;
  return x;
}
