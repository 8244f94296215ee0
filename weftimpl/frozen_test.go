package weftimpl_test

import (
	"errors"
	"path"
	"slices"
	"testing"

	"github.com/weft-gpu/weft"
	v1 "github.com/weft-gpu/weft/weftimpl/testdata/v1"
	"github.com/weft-gpu/weft/weftimpl/testdata/v1/shapes"
	"github.com/weft-gpu/weft/wefttest"
)

func expect[T comparable](t *testing.T, s *weft.Stream, x weft.Slice[T], want ...T) {
	t.Helper()
	if got, err := weft.Download(s, x); err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

// TestVersion1 runs files that are never generated again. If it fails, so do the modules of users.
func TestVersion1(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		s := dev.NewStream()
		y := weft.Upload(s, []float32{10, 20})
		v1.LaunchSaxpy(s, weft.Over(2), 2, weft.Upload(s, []float32{1, 2}), y)
		expect(t, s, y, 12, 24)

		rects := []shapes.Rect{{W: 1, H: 2}, {W: 3, H: 4}, {W: 5, H: 6}, {W: 7, H: 8}}
		job := v1.JobArgs{Rects: weft.Upload(s, rects), Total: weft.Make[int32](s, 1), Bias: 1000}
		v1.LaunchAreas(s, weft.Grid(weft.Dim{X: 1}, weft.Dim{X: 4}), job)
		expect(t, s, job.Total, 4000+2+120+30+560)

		pairs, pair := weft.Make[[2]shapes.Rect](s, 2), [2]shapes.Rect(rects)
		v1.LaunchFill(s, weft.Over(2), pairs, pair)
		expect(t, s, pairs, pair, pair)

		v1.LaunchSaxpy(s, weft.Over(3), 2, y, y)
		err := s.Sync()
		if fault, ok := errors.AsType[*weft.KernelPanic](err); !ok || path.Base(fault.File) != "kernels.go" || fault.Line != 13 {
			t.Errorf("got %v, want a panic at kernels.go:13", err)
		}
	})
}
