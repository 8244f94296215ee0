package cuda

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/jit"
	"github.com/weft-gpu/weft/internal/target/ptx"
)

const streamNonBlocking = 1 // CU_STREAM_NON_BLOCKING: no order with the legacy default stream

// Stream is a CUDA stream.
type Stream struct {
	dev *Device

	// Work is counted, so that waiting for an idle stream takes no call.
	queued, done atomic.Uint64
	lastFree     atomic.Uint64 // queued, as it stood after the latest free

	// mu is held to queue work.
	mu                    sync.Mutex
	handle                uintptr // 0 once closed; changes under waitMu too
	closing               bool
	frame                 frame
	allocated             uint64 // where the driver writes an allocation's address
	call                  jit.Call
	paramList             [1]*byte             // cuLaunchKernel's kernelParams
	slot                  atomic.Pointer[slot] // taken by the first launch or small download
	faultAddr, recordAddr uint64               // for ptx.Header; set before launch is called

	// waitMu lets one goroutine at a time watch the stream. The others park, and so hold no thread.
	waitMu   sync.Mutex
	mark     *event
	panicked error

	copyMu sync.Mutex // guards the slot's buffer
}

// NewStream implements device.Device.
func (d *Device) NewStream() (device.Stream, error) {
	s, err := d.newStream()
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (d *Device) newStream() (*Stream, error) {
	mark, err := d.newEvent(eventDisableTiming)
	if err != nil {
		return nil, err
	}
	s := &Stream{dev: d, mark: mark}
	if err := d.call(cuStreamCreate, uintptr(unsafe.Pointer(&s.handle)), streamNonBlocking); err != nil {
		return nil, first(err, d.destroyEvent(mark))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.streams[s] = struct{}{}
	return s, nil
}

// begin locks the stream and enters its context, to queue work. Unless it fails, end must follow.
func (s *Stream) begin() error {
	s.mu.Lock()
	err := device.ErrClosed
	if !s.closing {
		err = s.dev.enter()
	}
	if err != nil {
		s.mu.Unlock()
	}
	return err
}

func (s *Stream) end() {
	s.queued.Add(1)
	leave()
	s.mu.Unlock()
}

// Launch implements device.Stream.
func (s *Stream) Launch(l *device.Launch) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.takeSlot(); err != nil {
		return err
	}
	if s.faulted() {
		return nil // the next wait reports the panic
	}
	if err := s.launch(l); err != nil {
		return fmt.Errorf("kernel %s: %w", l.Kernel.Name, err)
	}
	return nil
}

func (s *Stream) faulted() bool {
	slot := s.slot.Load()
	return slot != nil && atomic.LoadUint32(&slot.page.record.Written) != 0
}

// Wait implements device.Stream.
func (s *Stream) Wait(ctx context.Context) error {
	target := s.queued.Load()
	if ctx.Done() == nil {
		return s.waitFor(target)
	}
	// The locks and the driver may block, so another goroutine meets them.
	idle := s.done.Load() >= target
	if idle && s.waitMu.TryLock() {
		defer s.waitMu.Unlock()
		return s.report(target)
	}
	result := make(chan error, 1)
	go func() { result <- s.waitFor(target) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Stream) waitFor(target uint64) error {
	s.waitMu.Lock()
	defer s.waitMu.Unlock()
	return s.report(target)
}

// report waits for the first target pieces of work and returns the stream's failure. waitMu is held.
func (s *Stream) report(target uint64) error {
	if s.handle == 0 {
		return device.ErrClosed
	}
	err := s.drain(target)
	s.dev.printer.flush(s.dev)
	if s.panicked == nil && s.faulted() {
		record := s.slot.Load().page.record
		s.panicked = s.dev.decodePanic(&record)
	}
	return first(err, s.panicked) // Reset cannot mend a lost context, so that matters more than a panic
}

// drain waits for the first target pieces of work. waitMu is held.
func (s *Stream) drain(target uint64) error {
	if s.handle == 0 || s.done.Load() >= target {
		return nil
	}
	s.mu.Lock()
	target, err := s.recordMark()
	s.mu.Unlock()
	if err != nil {
		return err
	}
	return s.awaitMark(target)
}

// recordMark puts the mark behind the queued work, and returns how much that is. Both locks are held.
func (s *Stream) recordMark() (uint64, error) {
	if err := s.dev.enter(); err != nil {
		return 0, err
	}
	defer leave()
	return s.queued.Load(), s.frame.call(cuEventRecord, s.mark.handle[0], s.handle)
}

func (s *Stream) awaitMark(target uint64) error {
	err := s.dev.await(s.mark)
	if err == nil {
		s.done.Store(target)
	}
	return err
}

// settle waits for work that other goroutines queued during a drain. Both locks are held, so no more comes.
func (s *Stream) settle() error {
	if s.done.Load() == s.queued.Load() {
		return nil
	}
	target, err := s.recordMark()
	if err != nil {
		return err
	}
	return s.awaitMark(target)
}

// Reset implements device.Stream.
func (s *Stream) Reset() error {
	s.waitMu.Lock()
	defer s.waitMu.Unlock()
	if err := s.drain(s.queued.Load()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return device.ErrClosed
	}
	if err := s.settle(); err != nil {
		return err
	}
	s.dev.printer.flush(s.dev)
	if !s.faulted() {
		return nil
	}
	s.panicked = nil
	s.slot.Load().page.record = ptx.Record{}
	s.queued.Add(1)
	return s.dev.call(cuMemsetD8Async, uintptr(s.faultAddr), 0, faultSize, s.handle)
}

// Close implements device.Stream.
func (s *Stream) Close() error {
	s.mu.Lock()
	closing := s.closing
	s.closing = true
	s.mu.Unlock()
	if closing {
		return device.ErrClosed
	}
	s.copyMu.Lock()
	defer s.copyMu.Unlock()
	s.waitMu.Lock()
	defer s.waitMu.Unlock()
	failure := s.report(s.queued.Load())

	d := s.dev
	s.mu.Lock()
	defer s.mu.Unlock()
	err := first(failure, s.settle(), d.destroyEvent(s.mark), d.call(cuStreamDestroy, s.handle))
	s.handle = 0
	if slot := s.slot.Swap(nil); slot != nil {
		d.slabs.put(slot)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.streams, s)
	return err
}

// Elapsed implements device.Timer.
func (s *Stream) Elapsed(queue func()) (_ time.Duration, err error) {
	var events [2]*event
	for i := range events {
		if events[i], err = s.dev.newEvent(0); err != nil {
			return 0, err
		}
		defer func() { err = first(err, s.dev.destroyEvent(events[i])) }()
	}
	start, stop := events[0], events[1]
	if err := s.record(start); err != nil {
		return 0, err
	}
	queue()
	if err := s.record(stop); err != nil {
		return 0, err
	}
	if err := s.dev.await(stop); err != nil {
		return 0, err
	}
	var ms float32
	err = s.dev.call(cuEventElapsedTime, uintptr(unsafe.Pointer(&ms)), start.handle[0], stop.handle[0])
	return time.Duration(float64(ms) * float64(time.Millisecond)), err
}

func (s *Stream) record(e *event) error {
	if err := s.begin(); err != nil {
		return err
	}
	defer s.end()
	return s.frame.call(cuEventRecord, e.handle[0], s.handle)
}
