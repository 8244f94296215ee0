// Package vulkan runs kernels on any GPU that has a driver for Vulkan 1.3. It loads the loader without cgo.
//
// A stream records its work into batches, which are command buffers, and submits them to one of the device's
// few queues. Each queue has a timeline semaphore, and a goroutine that retires batches as that passes them:
// only then does the host judge failures, free memory and wake the waiters.
//
// Locks are taken in this order: a graph's, a queue's retiring, a stream's launching, its mu, the printer's, a queue's, the device's.
package vulkan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
	"github.com/weft-gpu/weft/internal/target/spirv"
)

// Device is a logical device.
type Device struct {
	adapter    *Adapter
	handle     vk.Device
	options    options
	features   spirv.Features
	properties device.Properties
	queues     []*queue
	memory     memory
	programs   programs
	printer    printer
	clock      clock

	turns    chan struct{} // has an element for each goroutine that is recording
	stages   chan struct{} // and for each piece of a large copy that is under way
	spinners atomic.Int32
	alive    sync.RWMutex // is held by the waiters that ask the driver, whom Close does not otherwise wait for
	lost     atomic.Pointer[error]

	mu      sync.Mutex
	streams map[*Stream]struct{}
	graphs  map[*graph]struct{}
	batches []*batch // that are spare
	slots   []*slot  // likewise

	gridMu   sync.Mutex // is held to submit a grid barrier
	lastGrid point
}

// options choose between the ways to do a thing, so that one driver can test them all.
type options struct {
	discrete bool // see switches
	noImport bool // pinned memory is the driver's, as it is where Go's cannot be imported
	// hostTimes has the host read and reset timestamps, since commands for that would lengthen the times between them.
	// lavapipe answers the host only once all its later work is done too.
	hostTimes bool
}

// maxTurns bounds the goroutines that are in the driver at once, each of which may hold an OS thread.
const maxTurns = 8

// Open opens the device.
func (a *Adapter) Open() (*Device, error) {
	chosen, err := readSwitches()
	if err != nil {
		return nil, err
	}
	return a.open(options{discrete: chosen.discrete})
}

func (a *Adapter) open(o options) (*Device, error) {
	if a.Missing != nil {
		return nil, a.Missing
	}
	o.noImport = o.noImport || !a.extensions[vk.EXTExternalMemoryHostExtensionName]
	o.hostTimes = o.hostTimes || !a.Software()
	d := &Device{
		adapter: a, options: o, features: a.compilerFeatures(), properties: a.properties(),
		turns: make(chan struct{}, maxTurns), stages: make(chan struct{}, maxStages),
		streams: map[*Stream]struct{}{}, graphs: map[*graph]struct{}{},
	}
	var err error
	priorities := queuePriorities(int(a.queues.QueueCount))
	if d.handle, err = a.takeHandle(priorities); err != nil {
		return nil, d.explain(err)
	}
	err = cmp.Or(d.startQueues(len(priorities)), d.startMemory(), d.startPrograms())
	if err == nil {
		err = d.probe()
	}
	if err != nil {
		_ = d.Close() // the first error says more
		return nil, d.explain(err)
	}
	return d, nil
}

// Info implements device.Device.
func (d *Device) Info() device.Info { return d.adapter.Info }

// explain gives a driver's error, which may be nil, the meaning that it has for the program.
func (d *Device) explain(err error) error {
	switch r, _ := errors.AsType[vk.Result](err); r {
	case vk.ErrorOutOfDeviceMemory, vk.ErrorOutOfHostMemory, vk.ErrorTooManyObjects:
		return fmt.Errorf("%w: %w", device.ErrOutOfMemory, err)
	case vk.ErrorDeviceLost:
		return d.lose(err)
	}
	return err
}

// lose gives up on the device, and returns the first reason for that.
func (d *Device) lose(cause error) error {
	err := fmt.Errorf("%s is lost until it is opened again, perhaps to a kernel that ran too long or an unchecked one that strayed: %w",
		d.adapter.Info.Name, cause)
	d.lost.CompareAndSwap(nil, &err)
	return d.whyLost()
}

func (d *Device) whyLost() error {
	if err := d.lost.Load(); err != nil {
		return *err
	}
	return nil
}

func (d *Device) allStreams() []*Stream {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.streams))
}

// Close implements device.Device.
func (d *Device) Close() error {
	d.alive.Lock()
	defer d.alive.Unlock()
	for _, q := range d.queues {
		q.stop()
	}
	// All work has been retired, with its errors, and a lost device can still be destroyed.
	healthy := vk.DeviceWaitIdle(d.handle) == nil && d.whyLost() == nil
	for g := range maps.Clone(d.graphs) {
		g.Close()
	}
	for _, b := range d.batches {
		b.destroy()
	}
	for _, q := range d.queues {
		vk.DestroySemaphore(d.handle, q.timeline)
	}
	d.printer.close()
	d.closePrograms()
	for _, b := range d.memory.all() {
		d.destroyBlock(b)
	}
	d.adapter.returnHandle(d.handle, healthy)
	return nil
}

// isDiscrete tells whether the device has memory of its own, or is to be treated so.
func (d *Device) isDiscrete() bool {
	return d.adapter.general.DeviceType == vk.PhysicalDeviceTypeDiscreteGPU || d.options.discrete
}
