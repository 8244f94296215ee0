package core

import (
	"context"
	"fmt"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/host"
)

// admits tells whether a copy between slices of these lengths is to be queued.
func (s *Stream) admits(op string, dst, src int) bool {
	if !s.q.accepts() {
		return false
	}
	if dst != src {
		s.check(op, fmt.Errorf("the lengths differ: the destination has %d elements, and the source %d", dst, src))
	}
	return dst == src
}

// Clear zeroes x.
func Clear[T any](s *Stream, x Slice[T]) {
	if s.q.accepts() {
		s.check("Clear", x.span().use(s.q, s.q.backend.Clear))
	}
}

// Copy copies src to dst.
func Copy[T any](s *Stream, dst, src Slice[T]) {
	if s.admits("Copy", dst.Len(), src.Len()) {
		s.check("Copy", s.q.copy(dst.span(), src.span()))
	}
}

func (q *queue) copy(dst, src span) error {
	if err := dst.acquire(q); err != nil {
		return fmt.Errorf("destination: %w", err)
	}
	defer dst.release()
	if err := src.acquire(q); err != nil {
		return fmt.Errorf("source: %w", err)
	}
	defer src.release()
	if dst.size == 0 {
		return nil
	}
	return q.backend.Copy(dst.memory(), src.memory())
}

// CopyIn copies src to dst.
func CopyIn[T any](s *Stream, dst Slice[T], src []T) {
	if s.admits("CopyIn", dst.Len(), len(src)) {
		s.check("CopyIn", s.q.copyIn(dst.span(), bytesOf(src)))
	}
}

func (q *queue) copyIn(dst span, src []byte) error {
	return dst.use(q, func(m device.Memory) error { return q.backend.CopyIn(m, src) })
}

// CopyOut copies src to dst, and waits.
func CopyOut[T any](s *Stream, dst []T, src Slice[T]) error {
	if !s.admits("CopyOut", len(dst), src.Len()) {
		return s.skippedWait()
	}
	return s.copyOut("CopyOut", src.span(), func() ([]byte, error) { return bytesOf(dst), nil })
}

// Download waits, and returns a copy of x.
func Download[T any](s *Stream, x Slice[T]) ([]T, error) {
	if !s.q.accepts() {
		return nil, s.skippedWait()
	}
	var data []T
	err := s.copyOut("Download", x.span(), func() ([]byte, error) {
		if err := host.Room(x.span().size); err != nil {
			return nil, err
		}
		data = make([]T, x.Len())
		return bytesOf(data), nil
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// copyOut asks for its destination only once src is known to exist: a failed Make may have any length.
func (s *Stream) copyOut(op string, src span, destination func() ([]byte, error)) error {
	var dst []byte
	err := src.acquire(s.q)
	if err == nil {
		defer src.release()
		dst, err = destination()
	}
	switch {
	case err != nil:
		s.check(op, err)
		return s.skippedWait()
	case len(dst) == 0:
		return s.Sync(context.Background())
	}
	return s.wait(context.Background(), func() error { return s.q.backend.CopyOut(dst, src.memory()) })
}

// skippedWait is the wait of a download that did not happen. It fails even if another goroutine has
// reset the stream meanwhile.
func (s *Stream) skippedWait() error {
	if err := s.Sync(context.Background()); err != nil {
		return err
	}
	return s.q.whySkipped()
}
