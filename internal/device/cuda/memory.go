package cuda

import (
	"maps"
	"math"
	"slices"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
)

// poolProps is CUmemPoolProps.
type poolProps struct {
	allocType, handleTypes   uint32
	locationType, locationID int32
	_                        [9]uint64
}

const (
	allocationPinned     = 1 // CU_MEM_ALLOCATION_TYPE_PINNED
	locationDevice       = 1 // CU_MEM_LOCATION_TYPE_DEVICE
	poolReleaseThreshold = 4 // CU_MEMPOOL_ATTR_RELEASE_THRESHOLD
	hostAllocDeviceMap   = 2 // CU_MEMHOSTALLOC_DEVICEMAP
)

// createPool makes a pool of the device's own, since other code in the process may rely on the settings of
// the default one. It keeps what is freed: by default a pool gives that back at every wait.
func (d *Device) createPool() error {
	props := poolProps{allocType: allocationPinned, locationType: locationDevice, locationID: d.handle}
	if err := d.call(cuMemPoolCreate, uintptr(unsafe.Pointer(&d.pool)), uintptr(unsafe.Pointer(&props))); err != nil {
		return err
	}
	threshold := uint64(math.MaxUint64)
	return d.call(cuMemPoolSetAttribute, d.pool, poolReleaseThreshold, uintptr(unsafe.Pointer(&threshold)))
}

// Alloc implements device.Stream.
func (s *Stream) Alloc(size int, zeroed bool) (device.Memory, error) {
	m, err := s.alloc(size)
	if err != nil || !zeroed {
		return m, err
	}
	if err := s.Clear(m); err != nil {
		s.dev.Free(m, s)
		return device.Memory{}, err
	}
	return m, nil
}

func (s *Stream) alloc(size int) (device.Memory, error) {
	err := s.begin()
	if err != nil {
		return device.Memory{}, err
	}
	defer s.end()
	if out := uintptr(unsafe.Pointer(&s.allocated)); s.dev.pool != 0 {
		err = s.frame.call(cuMemAllocFromPoolAsync, out, uintptr(size), s.dev.pool, s.handle)
	} else {
		err = s.frame.call(cuMemAlloc, out, uintptr(size))
	}
	if err != nil {
		return device.Memory{}, err
	}
	return device.Memory{Addr: s.allocated, Size: size}, nil
}

// Clear implements device.Stream.
func (s *Stream) Clear(dst device.Memory) error {
	if err := s.begin(); err != nil {
		return err
	}
	defer s.end()
	return s.frame.call(cuMemsetD8Async, uintptr(dst.Addr), 0, uintptr(dst.Size), s.handle)
}

// Free implements device.Device. Freeing fails only in a lost context, which the next wait reports.
func (d *Device) Free(m device.Memory, only device.Stream) {
	var users []*Stream
	if only == nil {
		users = d.openStreams()
	} else if s := only.(*Stream); d.pool != 0 && s.queueFree(m) {
		return
	} else {
		users = append(users, s)
	}

	busy := map[*Stream]uint64{}
	for _, s := range users {
		if queued := s.queued.Load(); s != d.service && s.done.Load() < queued {
			busy[s] = queued
		}
	}
	if len(busy) == 0 && d.pool != 0 {
		d.service.queueFree(m)
		return
	}

	// The host waits for the streams. To make one of them wait for the others would tie their work together.
	done := make(chan struct{})
	d.mu.Lock()
	d.freeing[done] = struct{}{}
	d.mu.Unlock()
	go func() {
		for s, target := range busy {
			s.pass(target)
		}
		d.freeUnused(m)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.freeing, done)
		close(done)
	}()
}

func (d *Device) openStreams() []*Stream {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.streams))
}

// queueFree frees m in the stream's order. It reports false if the stream is gone.
func (s *Stream) queueFree(m device.Memory) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.handle == 0 {
		return false
	}
	if s.dev.enter() == nil {
		_ = s.frame.call(cuMemFreeAsync, uintptr(m.Addr), s.handle)
		s.lastFree.Store(s.queued.Add(1))
		leave()
	}
	return true
}

func (d *Device) freeUnused(m device.Memory) {
	if d.pool != 0 {
		d.service.queueFree(m)
		return
	}
	d.plainFree.Lock()
	defer d.plainFree.Unlock()
	_ = d.call(cuMemFree, uintptr(m.Addr))
}

// pass waits for the first target pieces of work, and leaves any failure for the stream's own waits.
func (s *Stream) pass(target uint64) {
	if s.done.Load() >= target {
		return
	}
	s.waitMu.Lock()
	defer s.waitMu.Unlock()
	_ = s.drain(target)
}

func (d *Device) awaitFrees() {
	d.mu.Lock()
	pending := slices.Collect(maps.Keys(d.freeing))
	d.mu.Unlock()
	for _, done := range pending {
		<-done
	}
}

// Reclaim implements device.Device.
func (d *Device) Reclaim() {
	d.awaitFrees()
	if d.pool == 0 {
		return
	}
	for _, s := range d.openStreams() {
		s.pass(s.lastFree.Load())
	}
	_ = d.call(cuMemPoolTrimTo, d.pool, 0) // the allocation that follows meets the same error
}

// mapped is pinned host memory that kernels can reach.
type mapped struct {
	bytes []byte
	addr  uint64 // on the device
}

// allocMapped returns size zeroed bytes.
func (d *Device) allocMapped(size int) (mapped, error) {
	var p *byte
	if err := d.call(cuMemHostAlloc, uintptr(unsafe.Pointer(&p)), uintptr(size), hostAllocDeviceMap); err != nil {
		return mapped{}, err
	}
	m := mapped{bytes: unsafe.Slice(p, size)}
	if err := d.call(cuMemHostGetDevicePointer, uintptr(unsafe.Pointer(&m.addr)), uintptr(unsafe.Pointer(p)), 0); err != nil {
		return mapped{}, first(err, d.freeMapped(m))
	}
	clear(m.bytes)
	return m, nil
}

// freeMapped may wait for all the work on the GPU.
func (d *Device) freeMapped(m mapped) error {
	return d.call(cuMemFreeHost, uintptr(unsafe.Pointer(&m.bytes[0])))
}
