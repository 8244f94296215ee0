// Package host is what the devices that run on the host's processors share: streams that are queues
// served by a goroutine, and memory on Go's heap. Such a device supplies only a Runner.
package host

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
)

// Runner runs a launch to its end and returns its first failure, such as a *device.Panic. It should
// return early, with any error, once ctx is done. Different streams call it at the same time.
//
// The slice addresses in l.Args are those of Go memory that stays alive and in place until it returns.
type Runner func(ctx context.Context, l *device.Launch) error

// Starter is a Runner that returns within microseconds, compiling aside. It returns what is left to do, or
// nil, and keeps no reference to l. An idle stream calls it at once, so a small launch wakes no goroutine.
type Starter func(ctx context.Context, l *device.Launch) (rest func() error, err error)

type hostDevice struct {
	info  device.Info
	run   Runner
	start Starter

	mu      sync.Mutex
	streams map[*stream]struct{}
	used    int                   // bytes allocated, or waiting to be freed
	freeing map[*release]struct{} // frees that wait for queued work
}

// A release is a free that stands in the queues of some streams.
type release struct {
	memory device.Memory
	queues atomic.Int64
	done   chan struct{}
}

// New returns a device that gives its launches to run. A zero info.Memory means Capacity().
func New(info device.Info, run Runner) device.Device {
	if info.Memory == 0 {
		info.Memory = Capacity()
	}
	info.OnHost = true
	return &hostDevice{info: info, run: run, streams: map[*stream]struct{}{}, freeing: map[*release]struct{}{}}
}

// NewEager is New for a Starter.
func NewEager(info device.Info, start Starter) device.Device {
	d := New(info, func(ctx context.Context, l *device.Launch) error {
		rest, err := start(ctx, l)
		if rest != nil {
			return rest()
		}
		return err
	}).(*hostDevice)
	d.start = start
	return d
}

func (d *hostDevice) Info() device.Info { return d.info }

func (d *hostDevice) Close() error { return nil }

func (d *hostDevice) NewStream() (device.Stream, error) {
	s := &stream{dev: d}
	s.ctx, s.abort = context.WithCancel(context.Background())
	d.mu.Lock()
	defer d.mu.Unlock()
	d.streams[s] = struct{}{}
	return s, nil
}

func (d *hostDevice) alloc(size int) (device.Memory, error) {
	d.mu.Lock()
	left := d.info.Memory - d.used
	if size <= left {
		d.used += size
	}
	d.mu.Unlock()
	if size > left {
		return device.Memory{}, fmt.Errorf("%w: %d of %d bytes are free", device.ErrOutOfMemory, left, d.info.Memory)
	}
	if err := Room(size); err != nil {
		d.mu.Lock()
		d.used -= size
		d.mu.Unlock()
		return device.Memory{}, err
	}
	// Whole cache lines, which Go's size classes then align.
	const line = 64
	memory := make([]byte, (size+line-1)&^(line-1))
	preferHugePages(memory)
	p := unsafe.Pointer(&memory[0])
	return device.Memory{Addr: uint64(uintptr(p)), Size: size, Host: p}, nil
}

func (d *hostDevice) Free(m device.Memory, only device.Stream) {
	r := &release{memory: m, done: make(chan struct{})}
	r.queues.Store(1)
	d.mu.Lock()
	d.freeing[r] = struct{}{}
	var users []*stream
	if only != nil {
		users = append(users, only.(*stream))
	} else {
		for s := range d.streams {
			users = append(users, s)
		}
	}
	d.mu.Unlock()

	passed := func() {
		if r.queues.Add(-1) > 0 {
			return
		}
		d.mu.Lock()
		defer d.mu.Unlock()
		d.used -= r.memory.Owned()
		delete(d.freeing, r)
		close(r.done)
	}
	for _, s := range users {
		r.queues.Add(1)
		s.after(func(error) { passed() })
	}
	passed()
}

func (d *hostDevice) Reclaim() {
	d.mu.Lock()
	var pending []chan struct{}
	for r := range d.freeing {
		pending = append(pending, r.done)
	}
	d.mu.Unlock()
	for _, done := range pending {
		<-done
	}
	runtime.GC() // so that the heap reuses the memory, and does not grow past it
}
