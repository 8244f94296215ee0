package weft

import (
	"context"

	"github.com/weft-gpu/weft/internal/core"
)

// Stream is a queue of copies and launches, which run in order. There is no order between streams:
// wait for one before another uses its slices.
//
// Errors stick to a stream, as to a [bufio.Writer]. The first failure is kept, later work is
// skipped, and every wait returns the failure until [Stream.Reset]. Other streams go on.
//
// The collector closes a stream that the program has dropped, once its work is done.
type Stream core.Stream

// StreamOption is a setting for [Device.NewStream]. Streams have no settings in this version.
type StreamOption struct {
	_ [0]func()
}

// Sync waits for the work queued so far, and returns the stream's first failure.
func (s *Stream) Sync() error { return s.SyncContext(context.Background()) }

// SyncContext is [Stream.Sync], but returns ctx.Err() if ctx ends first. The work then goes on, and
// the stream has not failed.
func (s *Stream) SyncContext(ctx context.Context) error { return (*core.Stream)(s).Sync(ctx) }

// Reset waits for the work queued so far and forgets the stream's failure, so that it takes work again.
func (s *Stream) Reset() { (*core.Stream)(s).Reset() }

// Close waits for the work queued so far and releases the stream. It returns the stream's failure,
// unless a wait has. Slices that were made on the stream outlive it. Close may be repeated.
func (s *Stream) Close() error { return (*core.Stream)(s).Close() }
