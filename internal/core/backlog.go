package core

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/record"
	"github.com/weft-gpu/weft/internal/trace"
)

// A backlog holds a stream's work while something before it waits for the host, such as a callback. The
// device itself never waits for Go code: on a GPU that would stall other streams, and could deadlock the driver.
type backlog struct {
	mu      sync.Mutex // guards the queue's capture and diverted too, against other writers
	steps   []step
	cleared chan struct{} // which the last step closes, if it is a wait
	serving bool

	weight   atomic.Int64
	callback atomic.Pointer[string] // names the goroutine of the running one
}

type step struct {
	run    func()
	weight int
}

// maxBacklog bounds a backlog's weight, so that a loop of launches or uploads cannot fill the heap.
const (
	maxBacklog     = 4096
	bytesPerWeight = 16 << 10
)

// postpone calls run behind the backlog, and waits if that is full.
func (q *queue) postpone(run func()) {
	q.push(step{run, 1})
	q.throttle()
}

// throttle waits if the backlog is full. The caller holds no lock that a callback may need.
func (q *queue) throttle() {
	if q.backlog.weight.Load() >= maxBacklog {
		q.catchUp()
	}
}

func (q *queue) push(s step) {
	q.backlog.mu.Lock()
	defer q.backlog.mu.Unlock()
	q.pushLocked(s)
}

func (q *queue) pushLocked(s step) {
	b := &q.backlog
	b.weight.Add(int64(s.weight))
	if b.steps, b.cleared = append(b.steps, s), nil; !b.serving {
		b.serving = true
		q.diverted.Store(true)
		go q.serve()
	}
}

func (q *queue) serve() {
	b := &q.backlog
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.steps) > 0 {
		s := b.steps[0]
		b.steps[0], b.steps = step{}, b.steps[1:]
		b.mu.Unlock()
		s.run()
		b.weight.Add(-int64(s.weight))
		b.mu.Lock()
	}
	b.serving = false
	q.diverted.Store(q.capture.Load() != nil)
}

// clearBacklog waits until the backend has the work queued so far, or until ctx ends.
func (q *queue) clearBacklog(ctx context.Context) error {
	if !q.diverted.Load() {
		return nil
	}
	b := &q.backlog
	b.mu.Lock()
	cleared := b.cleared
	if cleared == nil {
		cleared = make(chan struct{})
		q.pushLocked(step{run: func() { close(cleared) }})
		b.cleared = cleared
	}
	b.mu.Unlock()
	select {
	case <-cleared:
		return nil
	default:
	}
	select {
	case <-cleared:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// isCleared reports whether the last step is a wait that has ended, although its goroutine may still be serving.
func (b *backlog) isCleared() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-b.cleared:
		return true
	default:
		return false
	}
}

// catchUp is clearBacklog, unless that would wait for its own caller.
func (q *queue) catchUp() {
	if !q.inOwnCallback() {
		_ = q.clearBacklog(context.Background()) // it has no deadline to miss
	}
}

// Callback calls f behind the work queued so far, and before what follows.
func (s *Stream) Callback(f func() error) { s.NamedCallback("Callback", f) }

// NamedCallback is Callback for a library's operation, under whose name errors, profiles and graphs show it.
func (s *Stream) NamedCallback(op string, f func() error) {
	switch {
	case !s.q.accepts():
	case f == nil:
		s.Fail(op, errNilFunction)
	default:
		noted := s.q.noteQueued(trace.Callback, op)
		s.q.divert(&job{op: op, origin: device.Here(), host: s.q.watchCallback(f)}, noted)
		noted.Return()
	}
	runtime.KeepAlive(s)
}

var errOwnCallback = errors.New("a callback cannot wait for its own stream, which waits for the callback")

// runOnHost waits for the backend, and calls f unless the stream has failed.
func (q *queue) runOnHost(f func() error, noted *record.Op) error {
	if failure := q.backend.Wait(context.Background()); failure != nil || q.aborted.Load() {
		return nil // the backend keeps its failure
	}
	record.Settle()
	noted.Start()
	defer noted.Finish()
	defer enterProgram()()
	result := make(chan error)
	go func() {
		err := errors.New("its goroutine exited")
		defer func() {
			if v := recover(); v != nil {
				err = describePanic(v)
			}
			q.backlog.callback.Store(nil)
			result <- err
		}()
		q.backlog.callback.Store(new(goroutine()))
		err = f()
	}()
	return <-result
}

// describePanic names the line that a deferred function has recovered v from.
func describePanic(v any) error {
	var pcs [16]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(3, pcs[:])])
	for {
		if frame, more := frames.Next(); !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Errorf("panicked at %s:%d: %v", frame.File, frame.Line, v)
		}
	}
}

func (q *queue) inOwnCallback() bool {
	running := q.backlog.callback.Load()
	return running != nil && *running == goroutine()
}

// goroutine returns the start of the caller's traceback, such as "goroutine 7 ".
func goroutine() string {
	var text [32]byte
	name, _, _ := bytes.Cut(text[:runtime.Stack(text[:], false)], []byte("["))
	return string(name)
}
