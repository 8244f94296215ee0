package kernel

type atomicInteger interface {
	~int32 | ~int64 | ~int | ~uint32 | ~uint64 | ~uint | ~uintptr
}

type atomicNumber interface {
	atomicInteger | ~float32 | ~float64
}

// AtomicLoad returns *p. Like all the Atomic functions it works on 32- and 64-bit integers and
// floats, in global or shared memory, with [Relaxed] order and [ScopeDevice], as CUDA's do.
// [Atomic] offers the other orders and scopes.
func AtomicLoad[T atomicNumber](p *T) T { return atomicLoad(p, Relaxed, ScopeDevice) }

// AtomicStore sets *p to v.
func AtomicStore[T atomicNumber](p *T, v T) { atomicStore(p, v, Relaxed, ScopeDevice) }

// AtomicSwap sets *p to v and returns the old value.
func AtomicSwap[T atomicNumber](p *T, v T) T { return atomicSwap(p, v, Relaxed, ScopeDevice) }

// AtomicCompareAndSwap sets *p to v if it has the same bits as expected, and returns the old value
// either way.
func AtomicCompareAndSwap[T atomicNumber](p *T, expected, v T) T {
	return atomicCAS(p, expected, v, Relaxed, ScopeDevice)
}

// AtomicAdd adds v to *p and returns the old value.
func AtomicAdd[T atomicNumber](p *T, v T) T { return atomicAdd(p, v, Relaxed, ScopeDevice) }

// AtomicMin sets *p to min(*p, v) and returns the old value. As with Go's min, a NaN wins and -0
// is less than +0.
func AtomicMin[T atomicNumber](p *T, v T) T { return atomicMin(p, v, Relaxed, ScopeDevice) }

// AtomicMax sets *p to max(*p, v) and returns the old value. As with Go's max, a NaN wins and +0
// is greater than -0.
func AtomicMax[T atomicNumber](p *T, v T) T { return atomicMax(p, v, Relaxed, ScopeDevice) }

// AtomicAnd sets the integer *p to *p & v and returns the old value.
func AtomicAnd[T atomicInteger](p *T, v T) T { return atomicAnd(p, v, Relaxed, ScopeDevice) }

// AtomicOr sets the integer *p to *p | v and returns the old value.
func AtomicOr[T atomicInteger](p *T, v T) T { return atomicOr(p, v, Relaxed, ScopeDevice) }

// AtomicXor sets the integer *p to *p ^ v and returns the old value.
func AtomicXor[T atomicInteger](p *T, v T) T { return atomicXor(p, v, Relaxed, ScopeDevice) }

// Order says how an atomic operation or a fence orders the thread's other accesses to memory, as in
// C++. One that is not a constant in compiled code counts as [SeqCst].
type Order int32

// The orders.
const (
	Relaxed Order = iota // orders nothing else
	Acquire              // later accesses stay after a read
	Release              // earlier accesses stay before a write
	AcqRel               // both
	SeqCst               // both, and all such operations have one order, as in sync/atomic
)

// Scope says for which threads an operation is atomic and ordered. One that is not a constant in
// compiled code counts as [ScopeSystem].
type Scope int32

// The scopes.
const (
	ScopeBlock  Scope = iota // the caller's block
	ScopeDevice              // every thread on the device
	ScopeSystem              // also the host and other devices
)

// Fence orders the thread's accesses before it with those after it, for the threads in scope. It
// waits for no other thread. Fence(SeqCst, ScopeDevice) does the job of CUDA's __threadfence.
func Fence(order Order, scope Scope) { fence(order, scope) }

// AtomicRef is a variable together with an order and a scope, like cuda::atomic_ref. Its methods
// do what the Atomic functions of the same names do.
type AtomicRef[T atomicNumber] struct {
	p     *T
	order Order
	scope Scope
}

// Atomic refers to *p for operations with the given order and scope:
//
//	ready := kernel.Atomic(&flags[i], kernel.AcqRel, kernel.ScopeDevice)
//	for ready.Load() == 0 {
//	}
func Atomic[T atomicNumber](p *T, order Order, scope Scope) AtomicRef[T] {
	return AtomicRef[T]{p, order, scope}
}

// Load returns the value. Only the acquiring half of the order applies.
func (r AtomicRef[T]) Load() T { return atomicLoad(r.p, r.order&^Release, r.scope) }

// Store sets the value. Only the releasing half of the order applies.
func (r AtomicRef[T]) Store(v T) { atomicStore(r.p, v, r.order&^Acquire, r.scope) }

// Swap is [AtomicSwap].
func (r AtomicRef[T]) Swap(v T) T { return atomicSwap(r.p, v, r.order, r.scope) }

// CompareAndSwap is [AtomicCompareAndSwap].
func (r AtomicRef[T]) CompareAndSwap(expected, v T) T {
	return atomicCAS(r.p, expected, v, r.order, r.scope)
}

// Add is [AtomicAdd].
func (r AtomicRef[T]) Add(v T) T { return atomicAdd(r.p, v, r.order, r.scope) }

// Min is [AtomicMin].
func (r AtomicRef[T]) Min(v T) T { return atomicMin(r.p, v, r.order, r.scope) }

// Max is [AtomicMax].
func (r AtomicRef[T]) Max(v T) T { return atomicMax(r.p, v, r.order, r.scope) }

// And is [AtomicAnd]. On a float it works on the bits.
func (r AtomicRef[T]) And(v T) T { return atomicAnd(r.p, v, r.order, r.scope) }

// Or is [AtomicOr]. On a float it works on the bits.
func (r AtomicRef[T]) Or(v T) T { return atomicOr(r.p, v, r.order, r.scope) }

// Xor is [AtomicXor]. On a float it works on the bits.
func (r AtomicRef[T]) Xor(v T) T { return atomicXor(r.p, v, r.order, r.scope) }
