package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/record"
)

// maxQueue bounds a stream's queue, as a GPU's driver does: a loop of launches cannot fill the heap.
const maxQueue = 4096

// A task has work or notify.
type task struct {
	idle   bool            // its work only waits
	work   func() error    // skipped after a failure
	notify func(err error) // always called, with the failure so far
	wakes  bool            // notify ends a wait of the program's

	op      *record.Op // which it holds, if its work is recorded
	resumed bool       // op has started
}

// A stream has a goroutine only while it has tasks.
type stream struct {
	*tasks
	op *record.Op // is set only in what Timing returns
}

type tasks struct {
	dev   *hostDevice
	ctx   context.Context
	abort context.CancelFunc

	mu      sync.Mutex
	queue   []task
	end     *event // the last task, if it is a wait, which further waits share
	serving bool
	waking  bool // the running task wakes, so the program may know that all before it has ended
	closed  bool
	err     error
}

// Timing implements record.Timer.
func (s *stream) Timing(op *record.Op) device.Stream { return &stream{s.tasks, op} }

// Mark implements record.Timer.
func (s *stream) Mark(op *record.Op) {
	op.Hold()
	mark := func(error) {
		op.Start()
		op.Finish()
		op.Release()
	}
	s.mu.Lock()
	done := s.waking && len(s.queue) == 0
	s.mu.Unlock()
	if done { // or a recording that stops next could miss it
		mark(nil)
	} else {
		s.after(mark)
	}
}

func (t *task) run() error {
	if !t.resumed {
		t.op.Start()
	}
	err := t.work()
	finish(t.op, err)
	return err
}

// finish ends op's run, unless err says that there was none.
func finish(op *record.Op, err error) {
	if op == nil {
		return
	}
	if _, panicked := errors.AsType[*device.Panic](err); err == nil || panicked {
		op.Finish()
	}
}

func (s *stream) push(t task) {
	s.queue, s.end = append(s.queue, t), nil
	if !s.serving {
		s.serving = true
		go s.serve()
	}
}

func (s *stream) serve() {
	s.mu.Lock()
	for len(s.queue) > 0 {
		t, err := s.queue[0], s.err
		s.queue[0] = task{}
		s.queue, s.waking = s.queue[1:], t.wakes
		s.mu.Unlock()
		var failure error
		switch {
		case t.notify != nil:
			t.notify(err)
		case err != nil || s.ctx.Err() != nil:
		case t.idle:
			failure = t.run()
		default:
			done := claimCores(s.ctx)
			failure = t.run()
			done()
		}
		t.op.Release()
		s.mu.Lock()
		if failure != nil && s.ctx.Err() == nil {
			s.err = failure
		}
	}
	s.serving, s.waking, s.end = false, false, nil
	s.mu.Unlock()
}

func (s *stream) enqueue(work func() error) error { return s.enqueueTask(task{work: work}) }

// enqueueTask waits if the queue is then full.
func (s *stream) enqueueTask(t task) error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return device.ErrClosed
	}
	t.op = s.op
	t.op.Hold()
	s.push(t)
	full := len(s.queue) >= maxQueue
	s.mu.Unlock()
	if full {
		_ = s.Wait(context.Background()) // the stream keeps a failure for the next wait
	}
	return nil
}

// after calls notify behind the work queued so far: at once, if there is none.
func (s *stream) after(notify func(err error)) { s.follow(task{notify: notify}) }

// wakeAfter is after for the end of a wait.
func (s *stream) wakeAfter(notify func(err error)) { s.follow(task{notify: notify, wakes: true}) }

func (s *stream) follow(t task) {
	s.mu.Lock()
	if s.serving {
		s.push(t)
		s.mu.Unlock()
		return
	}
	err := s.err
	s.mu.Unlock()
	t.notify(err)
}

func (s *stream) Follow(f func(failed bool)) { s.after(func(err error) { f(err != nil) }) }

func (s *stream) isClosed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closed
}

func (s *stream) Alloc(size int, zeroed bool) (device.Memory, error) {
	if s.isClosed() {
		return device.Memory{}, device.ErrClosed
	}
	s.dev.mu.Lock()
	m := s.dev.take(size, s.tasks)
	s.dev.mu.Unlock()
	if m.Size == 0 {
		return s.dev.alloc(size)
	}
	if zeroed {
		s.after(func(error) { clear(m.Bytes()) }) // even behind a failure, since the slice outlasts a Reset
	}
	return m, nil
}

func (s *stream) Queue(w device.Work) error {
	dst, src, box := w.Dst, w.Src, w.Box
	switch w.Kind {
	case device.Run:
		return s.Launch(w.Launch)
	case device.Clear:
		return s.enqueue(func() error { clear(dst.Bytes()); return nil })
	case device.Copy:
		return s.enqueue(func() error { copy(dst.Bytes(), src.Bytes()); return nil })
	case device.CopyBox:
		return s.enqueue(func() error { copyBox(dst.Bytes(), src.Bytes(), box); return nil })
	}
	return nil // there is nowhere to prefetch to
}

func copyBox(dst, src []byte, b *device.Box) {
	for z := range b.Planes {
		for y := range b.Rows {
			copy(dst[z*b.Dst.Plane+y*b.Dst.Row:][:b.Width], src[z*b.Src.Plane+y*b.Src.Row:])
		}
	}
}

func (s *stream) Fail(err error) { _ = s.enqueue(func() error { return err }) } // a closed stream has no use for it

func (s *stream) CopyIn(dst device.Memory, src []byte) error {
	// A small source is copied aside, so that the caller goes on. A large one is worth the wait.
	const small = 1 << 20
	wait := len(src) > small
	if !wait {
		src = bytes.Clone(src)
	}
	err := s.enqueue(func() error { copy(dst.Bytes(), src); return nil })
	if wait {
		_ = s.drain(context.Background()) // the stream keeps a failure for the next wait
	}
	return err
}

func (s *stream) CopyOut(dst []byte, src device.Memory) error {
	result := make(chan error, 1)
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return device.ErrClosed
	}
	// The copy and its result are one task, so that no Reset comes between them.
	s.push(task{wakes: true, notify: func(err error) {
		if err == nil && s.ctx.Err() != nil {
			err = device.ErrClosed
		} else if err == nil && src.Host != unsafe.Pointer(&dst[0]) {
			s.op.Start()
			copy(dst, src.Bytes())
			s.op.Finish()
		}
		result <- err
	}})
	s.mu.Unlock()
	return <-result
}

// startNow starts a launch on the caller's goroutine, if the stream is idle.
func (s *stream) startNow(l *device.Launch) (started bool, err error) {
	s.mu.Lock()
	if started = !s.serving && !s.closed && s.err == nil; !started {
		s.mu.Unlock()
		return false, nil
	}
	s.serving = true
	s.mu.Unlock()
	s.op.Start()
	rest, err := s.dev.start(s.ctx, l)
	if rest == nil {
		finish(s.op, err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, hasLine := errors.AsType[*device.Panic](err); hasLine {
		s.err, err = err, nil
	}
	if rest != nil {
		origin, name := cmp.Or(l.Origin, device.Here()), l.Kernel.Name
		s.op.Hold()
		s.queue = slices.Insert(s.queue, 0, task{op: s.op, resumed: true, work: func() error { return blameLaunch(origin, name, rest()) }})
	}
	if s.serving = len(s.queue) > 0; s.serving {
		go s.serve()
	}
	return true, err
}

func (s *stream) Launch(l *device.Launch) error {
	if s.dev.start != nil {
		if started, err := s.startNow(l); started {
			return err
		}
	}
	kept := l.Clone()
	if kept.Origin == nil {
		kept.Origin = device.Here()
	}
	return s.enqueue(func() error { return blameLaunch(kept.Origin, kept.Kernel.Name, s.dev.run(s.ctx, kept)) })
}

func blameLaunch(origin *device.Origin, kernel string, err error) error {
	if _, hasLine := errors.AsType[*device.Panic](err); err == nil || hasLine {
		return err
	}
	return origin.Blame("launch of "+kernel, err)
}

func (s *stream) Wait(ctx context.Context) error {
	s.mu.Lock()
	closed, idle, err := s.closed, !s.serving, s.err
	s.mu.Unlock()
	switch {
	case closed:
		return device.ErrClosed
	case idle:
		return err
	}
	return s.drain(ctx)
}

func (s *stream) drain(ctx context.Context) error {
	s.mu.Lock()
	end := s.end
	if end == nil {
		end = &event{passed: make(chan struct{})}
		s.push(task{wakes: true, notify: func(err error) { end.err = err; close(end.passed) }})
		s.end = end
	}
	s.mu.Unlock()
	return end.Wait(ctx)
}

func (s *stream) Reset() error {
	if s.isClosed() {
		return device.ErrClosed
	}
	done := make(chan struct{})
	s.wakeAfter(func(error) {
		s.mu.Lock()
		s.err = nil
		s.mu.Unlock()
		close(done)
	})
	<-done
	return nil
}

func (s *stream) Abort() { s.abort() }

func (s *stream) Close() error {
	s.mu.Lock()
	closed := s.closed
	s.closed = true
	s.mu.Unlock()
	if closed {
		return device.ErrClosed
	}
	err := s.drain(context.Background())
	s.abort()
	s.dev.mu.Lock()
	defer s.dev.mu.Unlock()
	delete(s.dev.streams, s)
	return err
}
