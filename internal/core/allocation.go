package core

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"weak"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/leakcheck"
	"github.com/weft-gpu/weft/internal/record"
	"github.com/weft-gpu/weft/internal/streamcheck"
	"github.com/weft-gpu/weft/internal/trace"
)

// A handle is the program's hold on an allocation, which is freed when the handle is collected.
type handle struct {
	*allocation
	_ [7]uintptr // making a weak pointer takes time in proportion to the objects in a page
}

type allocation struct {
	dev   *Device
	owner *queue
	// failure is why there is no memory. Such an allocation has no other state.
	failure error

	// state is twice the number of users of the memory, plus freed. Whoever takes it to just freed gives
	// the memory back, so a Free cannot overtake another goroutine's launch.
	state    atomic.Int64
	shared   atomic.Bool // whether any stream but owner has used it
	returned atomic.Bool // whether the backend has the memory back
	memory   device.Memory
	counted  int      // bytes, against the limit
	dispose  func()   // stands in for the backend's Free, if the memory is borrowed
	tenancy  *tenancy // if a capture has made it; then its block is what counts

	// These are nil unless the device checks the program.
	history *streamcheck.Memory
	account atomic.Pointer[leakcheck.Slice]

	// The device's lock guards the rest.
	index   int     // in its list
	strong  *handle // until the next sweep, or for good if rooted
	weak    weak.Pointer[handle]
	rooted  bool   // the program may have a Go slice of the memory, which the collector cannot follow
	keepers [2]int // by kind; together they are one user
}

const (
	freed = 1
	inUse = 2
)

// acquire keeps the memory from being freed until release, so that q can queue work on it.
func (h *handle) acquire(q *queue) error {
	if h.dev != q.dev {
		if theirs, ours := h.dev.info.Name, q.dev.info.Name; theirs != ours {
			return fmt.Errorf("the slice belongs to another device: it is on %s, and the stream on %s", theirs, ours)
		}
		return fmt.Errorf("the slice belongs to another device: %s was opened twice", q.dev.info.Name)
	}
	if err := h.use(); err != nil {
		return err
	}
	runtime.KeepAlive(h)
	if q != h.owner && !h.shared.Load() {
		h.shared.Store(true)
	}
	if t := h.tenancy; t != nil && q.capture.Load() != t.capture {
		t.escape()
	}
	return nil
}

// use is acquire for no stream in particular.
func (a *allocation) use() error {
	if a.failure != nil {
		return fmt.Errorf("the slice was never allocated: %w", a.failure)
	}
	for {
		state := a.state.Load()
		if state&freed != 0 {
			return ErrFreed
		}
		if a.state.CompareAndSwap(state, state+inUse) {
			return nil
		}
	}
}

func (a *allocation) release() {
	if a.state.Add(-inUse) == freed {
		a.giveBack()
	}
}

// A keeper uses memory for longer than a call.
type keeper int

const (
	passing keeper = iota // work in a backlog
	lasting               // a graph, or another library
)

// keep extends a use until letGo, or until the device has closed its streams.
func (a *allocation) keep(k keeper) {
	a.dev.mu.Lock()
	defer a.dev.mu.Unlock()
	if a.dev.evicted {
		return
	}
	if !a.isKept() {
		a.state.Add(inUse)
	}
	a.keepers[k]++
}

func (a *allocation) isKept() bool { return a.keepers != [2]int{} }

func (a *allocation) letGo(k keeper) {
	a.dev.mu.Lock()
	kept := a.keepers[k] > 0
	if kept {
		a.keepers[k]--
	}
	last := kept && !a.isKept()
	a.dev.mu.Unlock()
	if last {
		a.release()
	}
}

func (a *allocation) free() {
	if a.failure == nil && a.state.Or(freed) == 0 {
		a.giveBack()
	}
}

func (a *allocation) giveBack() {
	d, memory, counted, dispose := a.dev, a.memory, a.counted, a.dispose
	a.memory, a.dispose = device.Memory{}, nil // or a freed slice would keep Go's memory alive
	if a.tenancy != nil {
		memory = a.tenancy.leave(d)
		counted = memory.Size
	}
	if counted > 0 {
		if noted := a.owner.note(trace.Free, "Free"); noted != nil {
			noted.Bytes = int64(counted)
			defer noted.Return()
		}
	}
	var only device.Stream
	if !a.shared.Load() && a.tenancy == nil {
		only = a.owner.backend
	}
	if memory.Borrowed {
		d.disposeBehind(only, dispose, counted > 0)
	} else if memory.Size > 0 {
		d.backend.Free(memory, only)
	}
	d.mu.Lock()
	d.unlist(a)
	*d.counter(memory.Place) -= counted
	d.mu.Unlock()
	d.returns.Add(1)
	a.returned.Store(true)
	d.users.Done()
}

// disposeBehind calls dispose behind the queued work. Only Weft's own are awaited, since the program's may do anything.
func (d *Device) disposeBehind(only device.Stream, dispose func(), awaited bool) {
	done := make(chan struct{})
	if awaited {
		d.disposing.Store(done, nil)
	}
	d.users.Add(1)
	d.backend.Behind(only, func() {
		defer d.users.Done()
		defer close(done)
		defer d.disposing.Delete(done)
		dispose()
	})
}

// A request asks for memory.
type request struct {
	op     string // which asks, for recordings
	size   int
	zeroed bool
	apart  bool // from the slices that take turns in a capture
	place  device.Place
	// create and dispose stand in for the backend, for what is not plain memory.
	create  func() error
	dispose func()
	tenancy *tenancy // whose block the memory becomes
}

// maxCollections bounds the retries of one allocation.
const maxCollections = 16

// allocate returns new memory. If that is not to be had, it frees the dropped slices and tries again.
func (q *queue) allocate(r request) (*handle, error) {
	d := q.dev
	if err := d.admit(); err != nil {
		return nil, err
	}
	noted := q.note(trace.Allocate, r.op)
	defer noted.Return()
	if d.outrun.Load() {
		d.collect()
	}
	memory, err := q.reserve(r)
	// Other goroutines may take what a collection frees, and then drop that too.
	for try := 0; try < maxCollections && errors.Is(err, device.ErrOutOfMemory) && r.size <= d.limitOf(r.place); try++ {
		before := d.returns.Load()
		d.reclaim(true)
		if memory, err = q.reserve(r); d.returns.Load() == before {
			break
		}
	}
	if err != nil {
		d.users.Done()
		return nil, err
	}
	if noted != nil {
		noted.Bytes = int64(r.size)
	}
	if r.tenancy != nil {
		r.tenancy.memory = memory
	}
	return q.track(&allocation{memory: memory, counted: r.size, dispose: r.dispose, tenancy: r.tenancy}), nil
}

// adopt returns a handle on the program's own memory. Unless it fails, dispose is called after the last use.
func (q *queue) adopt(memory device.Memory, dispose func()) (*handle, error) {
	if err := q.dev.admit(); err != nil {
		return nil, err
	}
	memory.Borrowed = true
	return q.track(&allocation{memory: memory, dispose: dispose}), nil
}

// track gives a to a device that has admitted it.
func (q *queue) track(a *allocation) *handle {
	d := q.dev
	a.dev, a.owner = d, q
	h := &handle{allocation: a}
	d.mu.Lock()
	d.list(h)
	d.peak = max(d.peak, d.used)
	late := d.evicted
	d.mu.Unlock()
	if late {
		a.free() // as the device's Close would have
	}
	return h
}

func (q *queue) reserve(r request) (memory device.Memory, err error) {
	d := q.dev
	if r.size == 0 {
		return device.Memory{Place: r.place}, nil
	}
	limit, count := d.limitOf(r.place), d.counter(r.place)
	d.mu.Lock()
	used := *count
	if r.size <= limit-used {
		*count += r.size
	}
	d.mu.Unlock()
	if r.size > limit-used {
		return device.Memory{}, fmt.Errorf("%w: %d bytes are needed, and slices hold %d of the %d that %s allows",
			device.ErrOutOfMemory, r.size, used, limit, d.info.Name)
	}
	switch {
	case r.create != nil:
		memory.Borrowed, err = true, r.create()
	case r.place == device.OnDevice:
		var zeroing *record.Op
		if r.zeroed && !d.info.OnHost { // where new memory is zero
			zeroing = q.noteWork(r.op, &device.Work{Kind: device.Clear, Dst: device.Memory{Size: r.size}})
		}
		memory, err = q.timing(zeroing).Alloc(r.size, r.zeroed)
		zeroing.Return()
	default:
		memory, err = d.backend.AllocOnHost(r.size, r.place)
	}
	if err != nil {
		d.mu.Lock()
		*count -= r.size
		d.mu.Unlock()
		return device.Memory{}, fmt.Errorf("allocating %d bytes on %s: %w", r.size, d.info.Name, err)
	}
	return memory, nil
}
