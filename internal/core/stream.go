package core

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/streamcheck"
	"github.com/weft-gpu/weft/internal/trace"
)

// Stream is the program's hold on a queue. The device and its allocations refer to the queue alone,
// so that the collector can close a stream that the program has dropped.
type Stream struct {
	q *queue
}

type queue struct {
	dev     *Device
	backend device.Stream // nil if the stream could not be made
	serial  int
	watch   *streamcheck.Stream // nil unless the device checks the program
	number  int64               // among the streams of all devices

	skipping  atomic.Bool // whether failure or closed is set
	abandoned atomic.Bool // whether the latest call was a wait that gave up
	aborted   atomic.Bool // whether the backend has dropped its work
	closing   sync.Once

	mu      sync.Mutex
	failure error
	refused refusal // if the device checks the program
	settled bool    // failure is known to be the first: all earlier work has ended
	seen    bool
	resets  int
	closed  error

	// Work goes to the backend at once, unless it is captured or has to wait for the host.
	diverted atomic.Bool // whether capture is set or the backlog is being served
	capture  atomic.Pointer[capture]
	backlog  backlog

	launching sync.Mutex // guards call
	call      Call
}

// NewStream returns a new stream. If it cannot be made, its waits say why.
func (d *Device) NewStream(options device.StreamOptions) *Stream {
	q := &queue{dev: d, number: streamsMade.Add(1)}
	q.call.launch.Observer = d.recorded
	if err := q.open(options); err != nil {
		q.closed = blame("NewStream", err)
		q.skipping.Store(true)
		return &Stream{q}
	}
	s := &Stream{q}
	runtime.AddCleanup(s, (*queue).drop, q)
	return s
}

func (q *queue) open(options device.StreamOptions) error {
	d := q.dev
	if err := d.admit(); err != nil {
		return err
	}
	backend, err := d.backend.NewStream(options)
	if err != nil {
		d.users.Done()
		return err
	}
	d.mu.Lock()
	closed := d.closed
	if !closed {
		q.startWatching(backend)
		d.made++
		q.backend, q.serial, d.streams[q] = backend, d.made, struct{}{}
	}
	d.mu.Unlock()
	if closed {
		defer d.users.Done()
		return errors.Join(errDeviceClosed, backend.Close())
	}
	return nil
}

// accepts tells whether the stream takes work.
func (q *queue) accepts() bool {
	if q.abandoned.Load() {
		q.abandoned.Store(false)
	}
	c := q.capture.Load()
	if c == nil {
		return !q.skipping.Load()
	}
	if q.skipping.Load() { // by a failure from before the capture, which has only now been seen
		c.fail(q.whySkipped())
	}
	return c.firstFailure() == nil
}

// whySkipped returns the reason for a false from accepts.
func (q *queue) whySkipped() error {
	if c := q.capture.Load(); c != nil && c.firstFailure() != nil {
		return fmt.Errorf("skipped after %w", c.firstFailure())
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed != nil:
		return q.closed
	case q.failure != nil:
		return fmt.Errorf("skipped after %w", q.failure)
	}
	return errors.New("skipped after a failure") // which a Reset has just cleared
}

// Device returns the stream's device.
func (s *Stream) Device() *Device { return s.q.dev }

// Fail makes err the stream's failure, unless it is nil or the stream has one.
func (s *Stream) Fail(op string, err error) {
	if err != nil {
		s.q.fail(blame(op, err))
	}
	runtime.KeepAlive(s)
}

func (q *queue) fail(err error) {
	if c := q.capture.Load(); c != nil {
		c.fail(err)
		return
	}
	byClosing := errors.Is(err, errDeviceClosed) && q.dev.isClosed()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.failure == nil && q.closed == nil {
		q.failure, q.seen = err, byClosing
		q.watchFailure()
		q.skipping.Store(true)
	}
}

// learn takes in the result of a wait for the backend. The backend's failure comes before one found
// when queueing, since no work was queued after that. q.mu is held.
func (q *queue) learn(err error) {
	if err != nil && !q.settled && !isOwnClosing(err) {
		q.failure = q.dev.public(err)
		q.skipping.Store(true)
	}
	q.settled = q.failure != nil
}

// isOwnClosing tells a backend that is closed from a failure whose cause is another closed stream.
func isOwnClosing(err error) bool { return err == device.ErrClosed } //nolint:errorlint // the second wraps it

func (d *Device) public(err error) error {
	if p, ok := errors.AsType[*device.Panic](err); ok {
		return d.options.Panic(p)
	}
	return err
}

// mayWait refuses a wait that could never end.
func (q *queue) mayWait(op string) error {
	if !q.diverted.Load() {
		return nil
	}
	if c := q.capture.Load(); c != nil {
		c.fail(blame(op, errors.New("the stream is being captured, so its work does not run and cannot be waited for")))
		return c.firstFailure()
	}
	if q.inOwnCallback() {
		return blame(op, errOwnCallback)
	}
	return nil
}

// wait calls block, which waits for the backend, and returns the stream's first failure.
func (s *Stream) wait(ctx context.Context, op string, block func() error) error {
	defer runtime.KeepAlive(s)
	q := s.q
	q.mu.Lock()
	resets, closed := q.resets, q.closed
	q.mu.Unlock()
	if closed != nil {
		return closed
	}
	if err := q.mayWait(op); err != nil {
		return err
	}

	mark := q.mark()
	err := q.clearBacklog(ctx)
	if err == nil {
		err = block()
	}
	gaveUp := err != nil && ctx.Err() != nil && errors.Is(err, ctx.Err())
	q.abandoned.Store(gaveUp)
	if gaveUp {
		return err
	}
	if !isOwnClosing(err) {
		mark.Reached()
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case isOwnClosing(err):
		return cmp.Or(q.closed, err)
	case q.resets != resets:
		return q.dev.public(err) // it must not stick to what follows the Reset
	}
	q.learn(err)
	q.seen = q.failure != nil
	return q.failure
}

// Sync waits for the queued work, and returns the stream's failure or ctx.Err().
func (s *Stream) Sync(ctx context.Context) error {
	noted := s.q.noteQueued(trace.HostWait, "Sync")
	defer endWait(noted)
	noted.Place()
	return s.wait(ctx, "Sync", func() error { return s.q.backend.Wait(ctx) })
}

// Reset waits, and forgets the stream's failure.
func (s *Stream) Reset() {
	q := s.q
	if q.backend == nil || q.mayWait("Reset") != nil {
		return
	}
	defer q.mark().Reached()
	defer endWait(q.note(trace.HostWait, "Reset"))
	_ = q.clearBacklog(context.Background()) // it has no deadline to miss
	err := q.backend.Reset()
	q.mu.Lock()
	if q.closed == nil {
		q.failure, q.settled, q.seen = nil, false, false
		q.resets++
		q.skipping.Store(false)
	}
	q.mu.Unlock()
	s.Fail("Reset", err)
}

// Close waits and releases the stream. It returns the stream's failure, if no wait has.
func (s *Stream) Close() error { return s.closeFor("Close") }

// closeFor takes the name of the program's call.
func (s *Stream) closeFor(op string) error {
	defer runtime.KeepAlive(s)
	if s.q.inOwnCallback() {
		return blame(op, errOwnCallback)
	}
	return s.q.close(op, device.ErrClosed)
}

// close gives reason to all later waits.
func (q *queue) close(op string, reason error) (unseen error) {
	defer q.mark().Reached()
	q.closing.Do(func() {
		defer endWait(q.note(trace.HostWait, op))
		unseen = q.shut(reason)
		q.leave(nil)
	})
	return unseen
}

// drop closes a stream that the program has lost, and keeps its failure for Device.Close.
func (q *queue) drop() {
	go q.closing.Do(func() { q.leave(q.shut(device.ErrClosed)) }) // a cleanup must not block
}

func (q *queue) shut(reason error) error {
	if q.backend == nil {
		return nil // it never took work
	}
	q.mu.Lock()
	q.closed = reason
	q.skipping.Store(true)
	q.mu.Unlock()

	if c := q.capture.Load(); c != nil {
		c.leave(q)
	}
	_ = q.clearBacklog(context.Background()) // it has no deadline to miss
	err := q.backend.Close()
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.learn(err); q.seen {
		return nil
	}
	q.reportUnawaited()
	return q.failure
}

// maxUnseen bounds the errors that are kept of lost streams.
const maxUnseen = 16

// leave takes a closed stream off its device.
func (q *queue) leave(unseen error) {
	if q.backend == nil {
		return
	}
	d := q.dev
	d.mu.Lock()
	delete(d.streams, q)
	if unseen != nil && len(d.unseen) < maxUnseen {
		d.unseen = append(d.unseen, unseen)
	}
	d.mu.Unlock()
	d.users.Done()
}
