// A stand-in for libcuda, for testing without a GPU. It runs no kernels.
//
// Work is as late as the real driver's may be: nothing runs until an event behind it is queried.
// Memory starts as junk and is junk again once freed, and a call without a current context fails.
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// The tests read and write these.
int fake_version = 12040, fake_init_result, fake_major = 9, fake_pools = 1;
int fake_stalled;       // no work runs while it is set
int fake_failure;       // the result of every query
int fake_objects;       // what has been made and not destroyed
int fake_memory = 1 << 28; // free bytes
int fake_launches;
int fake_panics;        // the next launch reports a panic at its site 0
unsigned fake_launch[7]; // the latest grid, block and shared memory

enum { OK, INVALID = 1, OUT_OF_MEMORY = 2, NO_CONTEXT = 201, NOT_READY = 600 };
enum kind { COPY, UPLOAD, SET, FREE, MARK, PANIC };

typedef struct work { struct work *next; enum kind kind; void *dst, *src; size_t n; } work;
typedef struct { work *head, *tail; } stream;
typedef struct { stream *stream; } event; // stream is null once the event has been passed

static pthread_mutex_t mu = PTHREAD_MUTEX_INITIALIZER;
static __thread void *current;

static int unlock(int result) { pthread_mutex_unlock(&mu); return result; }
#define LOCKED(result) { if (!current) return NO_CONTEXT; pthread_mutex_lock(&mu); return unlock(result); }

static int make(void **out, size_t size) { *out = calloc(1, size); fake_objects++; return OK; }
static int destroy(void *p) { free(p); fake_objects--; return OK; }

static int allocate(void **out, size_t n) {
	if (n > (size_t)fake_memory) return OUT_OF_MEMORY;
	size_t *p = aligned_alloc(256, (n + 511) & ~(size_t)255);
	*p = n;
	*out = memset((char *)p + 256, 0xa5, n);
	fake_memory -= n;
	fake_objects++;
	return OK;
}

static int release(void *memory) {
	size_t *p = (size_t *)((char *)memory - 256);
	memset(memory, 0xdd, *p);
	fake_memory += *p;
	return destroy(p);
}

static int queue(stream *s, enum kind kind, void *dst, void *src, size_t n) {
	work *w = malloc(sizeof *w);
	*w = (work){0, kind, dst, src, n};
	*(s->head ? &s->tail->next : &s->head) = w;
	s->tail = w;
	return OK;
}

static int query(event *e) {
	while (e->stream && !fake_stalled) {
		work *w = e->stream->head;
		e->stream->head = w->next;
		switch (w->kind) {
		case COPY: memcpy(w->dst, w->src, w->n); break;
		case UPLOAD: memcpy(w->dst, w->src, w->n); free(w->src); break;
		case SET: memset(w->dst, 0, w->n); break;
		case FREE: release(w->dst); break;
		case MARK: ((event *)w->dst)->stream = 0; break;
		case PANIC: // dst is the fault word, and src the record
			if (*(uint32_t *)w->dst == 0) {
				*(uint32_t *)w->dst = 1;
				((uint32_t *)w->src)[1] = w->n;
				((uint32_t *)w->src)[0] = 1;
			}
		}
		free(w);
	}
	return fake_failure ? fake_failure : e->stream ? NOT_READY : OK;
}

static int copy(stream *s, char *dst, char *src, size_t n) {
	return dst < src + n && src < dst + n ? INVALID : queue(s, COPY, dst, src, n);
}

// The driver takes a small copy's bytes at once.
static int upload(stream *s, void *dst, void *src, size_t n) {
	return n > 64 << 10 ? queue(s, COPY, dst, src, n) : queue(s, UPLOAD, dst, memcpy(malloc(n), src, n), n);
}

static int launch(unsigned shape[7], stream *s, void **header) {
	memcpy(fake_launch, shape, sizeof fake_launch);
	fake_launches++;
	if (!fake_panics) return OK;
	fake_panics = 0;
	return queue(s, PANIC, header[0], header[1], *(uint32_t *)&header[3]);
}

int cuDriverGetVersion(int *v) { *v = fake_version; return OK; }
int cuInit(unsigned flags) { return fake_init_result; }
int cuGetErrorName(int code, const char **text) { *text = "CUDA_ERROR_FAKE"; return OK; }
int cuGetErrorString(int code, const char **text) { *text = code == OUT_OF_MEMORY ? "out of memory" : "failure"; return OK; }

int cuDeviceGetCount(int *n) { *n = 1; return OK; }
int cuDeviceGet(int *d, int ordinal) { *d = ordinal; return OK; }
int cuDeviceGetName(char *name, int size, int d) { strncpy(name, "Fake GPU", size); return OK; }
int cuDeviceTotalMem_v2(size_t *n, int d) { *n = 1 << 30; return OK; }
int cuDeviceGetAttribute(int *v, int which, int d) {
	*v = which == 16 ? 132 : which == 75 ? fake_major : which == 97 ? 227 << 10 : which == 115 ? fake_pools : 0;
	return OK;
}
int cuDevicePrimaryCtxRetain(void **c, int d) { *c = &mu; return OK; }
int cuDevicePrimaryCtxRelease_v2(int d) { return OK; }
int cuCtxSetCurrent(void *c) { current = c; return OK; }

int cuStreamCreate(void **s, unsigned flags) LOCKED(make(s, sizeof(stream)))
int cuStreamDestroy_v2(stream *s) LOCKED(s->head ? INVALID : destroy(s))
int cuEventCreate(void **e, unsigned flags) LOCKED(make(e, sizeof(event)))
int cuEventDestroy_v2(event *e) LOCKED(destroy(e))
int cuEventRecord(event *e, stream *s) LOCKED(queue(e->stream = s, MARK, e, 0, 0))
int cuEventQuery(event *e) LOCKED(query(e))
int cuEventElapsedTime(float *ms, event *a, event *b) LOCKED((*ms = 1.5, a->stream || b->stream ? NOT_READY : OK))

int cuMemAlloc_v2(void **p, size_t n) LOCKED(allocate(p, n))
int cuMemFree_v2(void *p) LOCKED(release(p))
int cuMemAllocFromPoolAsync(void **p, size_t n, void *pool, stream *s) LOCKED(allocate(p, n))
int cuMemFreeAsync(void *p, stream *s) LOCKED(queue(s, FREE, p, 0, 0))
int cuMemPoolCreate(void **pool, void *props) LOCKED(make(pool, 1))
int cuMemPoolDestroy(void *pool) LOCKED(destroy(pool))
int cuMemPoolSetAttribute(void *pool, int which, void *v) LOCKED(OK)
int cuMemPoolTrimTo(void *pool, size_t keep) LOCKED(OK)
int cuMemHostAlloc(void **p, size_t n, unsigned flags) LOCKED(make(p, n))
int cuMemHostGetDevicePointer_v2(void **d, void *p, unsigned flags) LOCKED((*d = p, OK))
int cuMemFreeHost(void *p) LOCKED(destroy(p))
int cuMemsetD8Async(void *p, unsigned char v, size_t n, stream *s) LOCKED(queue(s, SET, p, 0, n))
int cuMemcpyDtoDAsync_v2(void *dst, void *src, size_t n, stream *s) LOCKED(copy(s, dst, src, n))
int cuMemcpyDtoHAsync_v2(void *dst, void *src, size_t n, stream *s) LOCKED(copy(s, dst, src, n))
int cuMemcpyHtoDAsync_v2(void *dst, void *src, size_t n, stream *s) LOCKED(upload(s, dst, src, n))

int cuLinkCreate_v2(unsigned n, int *keys, void **values, void **link) LOCKED(make(link, 16))
int cuLinkAddData_v2(void *link, int type, char *data, size_t size, char *name, unsigned n, int *keys, void **values)
	LOCKED(strlen(data) + 1 == size ? OK : INVALID)
int cuLinkComplete(void *link, void **image, size_t *size) LOCKED((*image = link, *size = 16, OK))
int cuLinkDestroy(void *link) LOCKED(destroy(link))
int cuModuleLoadData(void **m, void *image) LOCKED(make(m, 1))
int cuModuleGetFunction(void **f, void *m, char *name) LOCKED((*f = m, OK))
int cuModuleUnload(void *m) LOCKED(destroy(m))
int cuFuncSetAttribute(void *f, int which, int v) LOCKED(OK)
int cuLaunchKernel(void *f, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz, unsigned shared,
	stream *s, void **params, void **extra) LOCKED(launch((unsigned[]){gx, gy, gz, bx, by, bz, shared}, s, params[0]))
int cuFuncGetAttribute(int *value, int which, void *f) { return *value = 1024, 0; }
