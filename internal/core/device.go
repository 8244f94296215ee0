// Package core keeps the runtime's rules for every device: it checks sizes and launch shapes, makes
// errors stick to streams, and tracks each allocation's life.
//
// Package weft declares its types over the ones here, so that weftimpl can convert them back
// without package weft exporting anything for it.
package core

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/leakcheck"
	"github.com/weft-gpu/weft/internal/record"
)

// ErrFreed is weft.ErrFreed.
var ErrFreed = errors.New("the slice was freed")

var errDeviceClosed = errors.New("the device is closed")

func blame(op string, err error) error { return device.Here().Blame(op, err) }

// Options are the settings of a device.
type Options struct {
	// MemoryLimit is the most bytes that slices may hold.
	MemoryLimit int
	// Panic turns a device's report into the error that users see.
	Panic func(*device.Panic) error
	// Unrecorded keeps the device out of recordings.
	Unrecorded bool
}

// Device is an open device.
type Device struct {
	backend  device.Device
	info     device.Info
	options  Options
	limit    int               // of used
	leaks    *leakcheck.Device // nil unless the device checks the program
	recorded *record.Device

	// users counts the streams and allocations, from before they are made until the backend has them
	// back. It grows only under mu, while the device is open.
	users   sync.WaitGroup
	closing sync.Once

	mu                 sync.Mutex
	closed             bool
	streams            map[*queue]struct{}
	made               int // streams, so far
	allocations        []*allocation
	graphs             map[*graph]weak.Pointer[Graph]
	pinnedSlices       map[*allocation]device.Memory
	evicted            bool    // allocations have no more keepers
	used, peak, pinned int     // bytes
	collectAt          int     // of used and pinned
	pressedAt          int     // what they were when a collection was asked for, until it ends
	sweepDue           bool    // whether a sweep is on its way
	unseen             []error // what collected streams left behind

	disposing            sync.Map      // has a channel for each awaited disposal
	collecting           sync.Mutex    // is taken before mu
	outrun               atomic.Bool   // whether allocations must wait for the collection
	collections, returns atomic.Uint64 // begun, and allocations given back, so far
}

// NewDevice takes over backend.
func NewDevice(backend device.Device, options Options) *Device {
	info := backend.Info()
	d := &Device{
		backend: backend, info: info, options: options, limit: min(info.Memory, options.MemoryLimit),
		streams: map[*queue]struct{}{}, graphs: map[*graph]weak.Pointer[Graph]{}, pinnedSlices: map[*allocation]device.Memory{}, collectAt: slack,
	}
	if info.Findings != nil {
		d.leaks = leakcheck.New(info.Findings, func() { d.collect() })
	}
	if !options.Unrecorded {
		record.StartIfAsked()
		d.recorded = &record.Device{Info: info, Properties: d.Properties}
	}
	return d
}

// Info describes the device.
func (d *Device) Info() device.Info { return d.info }

// Backend returns what does the device's work.
func (d *Device) Backend() device.Device { return d.backend }

func (d *Device) isClosed() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.closed
}

// admit adds a user, unless the device is closed.
func (d *Device) admit() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return errDeviceClosed
	}
	d.users.Add(1)
	return nil
}

// Close closes every stream and frees every slice. It returns the errors that nobody has seen.
func (d *Device) Close() (err error) {
	d.mu.Lock()
	streams := slices.Collect(maps.Keys(d.streams))
	d.mu.Unlock()
	if slices.ContainsFunc(streams, (*queue).inOwnCallback) {
		return blame("Close", errOwnCallback)
	}
	d.closing.Do(func() { err = d.close() })
	return err
}

func (d *Device) close() error {
	d.mu.Lock()
	d.closed = true
	streams := slices.SortedFunc(maps.Keys(d.streams), func(a, b *queue) int { return a.serial - b.serial })
	d.mu.Unlock()

	for _, q := range streams {
		// Whoever gave up waiting for this work should not have to wait for it here.
		if aborter, ok := q.backend.(device.Aborter); ok && q.abandoned.Load() {
			q.aborted.Store(true)
			aborter.Abort()
		}
	}
	var errs []error
	for _, q := range streams {
		errs = append(errs, q.close("Close", errDeviceClosed))
	}
	if d.leaks != nil {
		d.leaks.Close()
	}
	d.freeAll()
	d.users.Wait()
	return errors.Join(slices.Concat(errs, d.unseen, []error{d.backend.Close()})...)
}

// freeAll frees every allocation, whoever keeps it.
func (d *Device) freeAll() {
	var kept []*allocation
	d.mu.Lock()
	d.evicted = true
	all := slices.Clone(d.allocations)
	for _, a := range all {
		if a.isKept() {
			a.keepers, kept = [2]int{}, append(kept, a)
		}
	}
	d.mu.Unlock()
	for _, a := range kept {
		a.release()
	}
	for _, a := range all {
		a.free()
	}
}
