package nvidia_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/nvidia"
)

// openGPU skips the test without a GPU, or without one of the libraries.
func openGPU(t *testing.T, libraries ...string) *weft.Device {
	t.Helper()
	dev, err := weft.OpenNamed("cuda")
	if errors.Is(err, weft.ErrUnsupported) && !strings.Contains(os.Getenv("WEFT_REQUIRE"), "cuda") {
		t.Skip(err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, dev.Close()) })
	for _, title := range libraries {
		nvidia.NeedLibrary(t, dev, title)
	}
	return dev
}

func openCPU(t *testing.T) *weft.Device {
	dev, err := weft.OpenNamed("cpu")
	must(t, err)
	t.Cleanup(func() { must(t, dev.Close()) })
	return dev
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

// wantFailure checks that s has failed at a line of a test, and resets it.
func wantFailure(t *testing.T, s *weft.Stream, part string) {
	t.Helper()
	err := s.Sync()
	wantError(t, err, part)
	wantError(t, err, "_test.go:")
	s.Reset()
}

// A mode is a way to run work.
type mode func(t *testing.T, s *weft.Stream, work func(*weft.Stream))

func directly(_ *testing.T, s *weft.Stream, work func(*weft.Stream)) { work(s) }

func inGraph(t *testing.T, s *weft.Stream, work func(*weft.Stream)) {
	g, err := s.Capture(work)
	if err != nil {
		t.Errorf("capturing: %v", err)
		return
	}
	defer g.Close()
	g.Launch(s)
}

// eachWay runs check in a graph, while the libraries are still cold, then directly, then from several
// goroutines that do both.
func eachWay(t *testing.T, dev *weft.Device, check func(t *testing.T, s *weft.Stream, run mode)) {
	t.Run("graph", func(t *testing.T) { check(t, dev.NewStream(), inGraph) })
	t.Run("direct", func(t *testing.T) { check(t, dev.NewStream(), directly) })
	t.Run("goroutines", func(t *testing.T) {
		var wg sync.WaitGroup
		for i := range 6 {
			wg.Go(func() { check(t, dev.NewStream(), []mode{directly, directly, inGraph}[i%3]) })
		}
		wg.Wait()
	})
}

func narrow[T nvidia.Float](x float64) (v T) {
	switch p := any(&v).(type) {
	case *float32:
		*p = float32(x)
	case *float64:
		*p = x
	case *kernel.Float16:
		*p = kernel.ToFloat16(float32(x))
	case *kernel.BFloat16:
		*p = kernel.ToBFloat16(float32(x))
	}
	return v
}

func widen[T nvidia.Float](v T) float64 {
	switch v := any(v).(type) {
	case float32:
		return float64(v)
	case interface{ Float32() float32 }:
		return float64(v.Float32())
	}
	return any(v).(float64)
}

// tolerance is the error allowed in a result of type T, relative to the largest. That of float32 is too
// small for TF32.
func tolerance[T nvidia.Float]() float64 {
	switch any(*new(T)).(type) {
	case float32:
		return 2e-5
	case kernel.Float16:
		return 3e-3
	case kernel.BFloat16:
		return 2e-2
	}
	return 1e-12
}

// seeds counts the calls of random, so that operands of one size differ.
var seeds atomic.Uint64

// random returns n numbers from -1 to 1 on the device, and their exact values.
func random[T nvidia.Float](s *weft.Stream, n int) (weft.Slice[T], []float64) {
	values, exact := make([]T, n), make([]float64, n)
	r := rand.New(rand.NewPCG(1, seeds.Add(1)))
	for i := range values {
		values[i] = narrow[T](2*r.Float64() - 1)
		exact[i] = widen(values[i])
	}
	return weft.Upload(s, values), exact
}

func compare[T nvidia.Float](t *testing.T, what any, s *weft.Stream, x weft.Slice[T], want []float64, tolerance float64) {
	t.Helper()
	got, err := weft.Download(s, x)
	if s.Reset(); err != nil {
		t.Errorf("%T, %+v: %v", got, what, err)
		return
	}
	largest := 0.0
	for _, w := range want {
		largest = max(largest, math.Abs(w))
	}
	for i, w := range want {
		if g := widen(got[i]); !(math.Abs(g-w) <= tolerance*largest) {
			t.Errorf("%T, %+v: element %d is %v, want %v within %v", got, what, i, g, w, tolerance*largest)
			return
		}
	}
}
