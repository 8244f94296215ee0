// Timing and replies, done as ../../measure.go does them for Weft.

enum { kLanes = 4099, kFewestRuns = 3, kMostRuns = 11 };
static const double kEnoughSeconds = 0.25;

typedef struct {
  const void* at;
  int n;
  bool isFloat;
} Output;

static Output floatOutput(const float* x, int n) { return (Output){x, n, true}; }
static Output wordOutput(const unsigned* x, int n) { return (Output){x, n, false}; }

static double element(Output out, long i) {
  return out.isFloat ? (double)((const float*)out.at)[i] : (double)((const unsigned*)out.at)[i];
}

// JSON has no NaN, so floats travel as their bits.
static void printBits(const char* name, const double* x, int n) {
  printf("\"%s\":", name);
  for (int i = 0; i < n; i++) {
    unsigned long long word;
    memcpy(&word, &x[i], sizeof word);
    printf("%c%llu", i == 0 ? '[' : ',', word);
  }
  printf("],");
}

static void printSummary(Output out) {
  int lanes = out.n < kLanes ? out.n : kLanes;
  double samples[kLanes], sums[kLanes] = {0};
  for (int lane = 0; lane < lanes; lane++) samples[lane] = element(out, lane * (out.n - 1L) / (lanes > 1 ? lanes - 1 : 1));
#pragma omp parallel for reduction(+ : sums)
  for (int start = 0; start < out.n; start += lanes)
    for (int lane = 0; lane < lanes && start + lane < out.n; lane++) sums[lane] += element(out, start + lane);
  printBits("Samples", samples, lanes);
  printBits("Sums", sums, lanes);
}

static int ascending(const void* a, const void* b) {
  double x = *(const double*)a, y = *(const double*)b;
  return (x > y) - (x < y);
}

// Replies with a summary of what one call writes to out, and the median time of a call after a warm-up.
#define MEASURE(out, call)                                                           \
  do {                                                                               \
    call;                                                                            \
    printf("{");                                                                     \
    printSummary(out);                                                               \
    call;                                                                            \
    double times[kMostRuns], spent = 0;                                              \
    int runs = 0;                                                                    \
    while (runs < kFewestRuns || (runs < kMostRuns && spent < kEnoughSeconds)) {     \
      double start = omp_get_wtime();                                                \
      call;                                                                          \
      spent += times[runs++] = omp_get_wtime() - start;                              \
    }                                                                                \
    qsort(times, runs, sizeof *times, ascending);                                    \
    printf("\"Seconds\":%.9g}\n", times[runs / 2]);                                  \
  } while (0)
