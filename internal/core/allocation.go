package core

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"
	"weak"

	"github.com/weft-gpu/weft/internal/device"
)

// A handle is the program's hold on an allocation, which is freed when the handle is collected.
type handle struct {
	*allocation
}

type allocation struct {
	dev   *Device
	owner *queue
	// failure is why there is no memory. Such an allocation has no other state.
	failure error
	handle  weak.Pointer[handle]

	// state is twice the number of calls that are queueing work on the memory, plus freed. Whoever
	// takes it to just freed gives the memory back, so a Free cannot overtake another goroutine's launch.
	state    atomic.Int64
	shared   atomic.Bool // whether any stream but owner has used it
	memory   device.Memory
	returned sync.WaitGroup // done once the backend has the memory back
}

const (
	freed = 1
	inUse = 2
)

// maxCollections bounds the retries of one allocation.
const maxCollections = 16

// acquire keeps the memory from being freed until release, so that q can queue work on it.
func (h *handle) acquire(q *queue) error {
	switch {
	case h.dev != q.dev:
		if theirs, ours := h.dev.info.Name, q.dev.info.Name; theirs != ours {
			return fmt.Errorf("the slice belongs to another device: it is on %s, and the stream on %s", theirs, ours)
		}
		return fmt.Errorf("the slice belongs to another device: %s was opened twice", q.dev.info.Name)
	case h.failure != nil:
		return fmt.Errorf("the slice was never allocated: %w", h.failure)
	}
	for {
		state := h.state.Load()
		if state&freed != 0 {
			return ErrFreed
		}
		if h.state.CompareAndSwap(state, state+inUse) {
			break
		}
	}
	if q != h.owner && !h.shared.Load() {
		h.shared.Store(true)
	}
	runtime.KeepAlive(h)
	return nil
}

func (a *allocation) release() {
	if a.state.Add(-inUse) == freed {
		a.giveBack()
	}
}

func (a *allocation) free() {
	if a.failure == nil && a.state.Or(freed) == 0 {
		a.giveBack()
	}
}

func (a *allocation) giveBack() {
	d, memory := a.dev, a.memory
	a.memory = device.Memory{} // or a freed slice would keep Go's memory alive
	switch {
	case memory.Size == 0:
	case a.shared.Load():
		d.backend.Free(memory, nil)
	default:
		d.backend.Free(memory, a.owner.backend)
	}
	d.mu.Lock()
	delete(d.allocations, a)
	d.used -= memory.Owned()
	d.mu.Unlock()
	d.returns.Add(1)
	a.returned.Done()
	d.users.Done()
}

// allocate returns size bytes. If they are not to be had, it frees the dropped slices and tries again.
func (q *queue) allocate(size int, zeroed bool) (*handle, error) {
	d := q.dev
	if err := d.admit(); err != nil {
		return nil, err
	}
	memory, err := q.reserve(size, zeroed)
	// Other goroutines may take what a collection frees, and then drop that too.
	for try := 0; try < maxCollections && errors.Is(err, device.ErrOutOfMemory) && size <= d.limit; try++ {
		before := d.returns.Load()
		d.collect()
		if memory, err = q.reserve(size, zeroed); d.returns.Load() == before {
			break
		}
	}
	if err != nil {
		d.users.Done()
		return nil, err
	}
	return q.track(memory)
}

// borrow returns a handle on the program's own memory.
func (q *queue) borrow(data []byte) (*handle, error) {
	if err := q.dev.admit(); err != nil {
		return nil, err
	}
	p := unsafe.Pointer(&data[0])
	return q.track(device.Memory{Addr: uint64(uintptr(p)), Size: len(data), Host: p, Borrowed: true})
}

// track makes memory an allocation of a device that has admitted it.
func (q *queue) track(memory device.Memory) (*handle, error) {
	d := q.dev
	a := &allocation{dev: d, owner: q, memory: memory}
	a.returned.Add(1)
	h := &handle{a}
	a.handle = weak.Make(h)
	d.mu.Lock()
	d.allocations[a] = struct{}{}
	closed := d.closed
	d.mu.Unlock()
	if closed {
		a.free()
		return nil, errDeviceClosed
	}
	runtime.AddCleanup(h, (*allocation).free, a)
	return h, nil
}

func (q *queue) reserve(size int, zeroed bool) (device.Memory, error) {
	d := q.dev
	if size == 0 {
		return device.Memory{}, nil
	}
	d.mu.Lock()
	used := d.used
	if size <= d.limit-used {
		d.used += size
	}
	d.mu.Unlock()
	if size > d.limit-used {
		return device.Memory{}, fmt.Errorf("%w: %d bytes are needed, and slices hold %d of the %d that %s allows",
			device.ErrOutOfMemory, size, used, d.limit, d.info.Name)
	}
	memory, err := q.backend.Alloc(size, zeroed)
	if err != nil {
		d.mu.Lock()
		d.used -= size
		d.mu.Unlock()
		return device.Memory{}, fmt.Errorf("allocating %d bytes on %s: %w", size, d.info.Name, err)
	}
	return memory, nil
}

// collect frees the slices that the program has dropped, and waits until the backend has their memory.
func (d *Device) collect() {
	runtime.GC()
	// Cleanups run when they please, but weak pointers are cleared by now.
	var dropped []*allocation
	d.mu.Lock()
	for a := range d.allocations {
		if a.handle.Value() == nil || a.state.Load()&freed != 0 {
			dropped = append(dropped, a)
		}
	}
	d.mu.Unlock()
	for _, a := range dropped {
		a.free()
		a.returned.Wait() // another goroutine may be the one to give it back
	}
	d.backend.Reclaim()
}
