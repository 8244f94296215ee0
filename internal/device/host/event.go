package host

import (
	"context"
	"errors"
	"time"

	"github.com/weft-gpu/weft/internal/device"
)

type event struct {
	passed chan struct{} // closed once the rest is set
	at     time.Time
	err    error
}

func (s *stream) Record() (device.Event, error) {
	if s.isClosed() {
		return nil, device.ErrClosed
	}
	e := &event{passed: make(chan struct{})}
	s.wakeAfter(func(err error) {
		if e.at, e.err = time.Now(), err; err == nil && s.ctx.Err() != nil {
			e.err = errors.New("the work before the event was stopped, since its device is closed")
		}
		close(e.passed)
	})
	return e, nil
}

func (s *stream) Await(awaited device.Event) (bool, error) {
	e, ours := awaited.(*event)
	if !ours {
		return false, nil
	}
	if e.isPassed() && e.err == nil {
		return true, nil
	}
	return true, s.enqueueTask(task{idle: true, work: func() error { return e.Wait(s.ctx) }})
}

func (e *event) isPassed() bool {
	select {
	case <-e.passed:
		return true
	default:
		return false
	}
}

func (e *event) Wait(ctx context.Context) error {
	select {
	case <-e.passed:
	case <-ctx.Done():
	}
	if !e.isPassed() {
		return ctx.Err()
	}
	return e.err
}

func (e *event) Since(start device.Event) (time.Duration, error) {
	return e.at.Sub(start.(*event).at), nil
}
