package expert

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/wefttest"
)

type product func(s *weft.Stream, c, a, b weft.Slice[kernel.BFloat16], m, n, k int)

// A problem has random operands, which stand offset elements into their allocations.
type problem struct {
	m, n, k, offset int
	hostA, hostB    []kernel.BFloat16
	a, b            weft.Slice[kernel.BFloat16]
}

func newProblem(s *weft.Stream, m, n, k, offset int) *problem {
	random := rand.New(rand.NewPCG(uint64(m), uint64(k)))
	operand := func(n int) ([]kernel.BFloat16, weft.Slice[kernel.BFloat16]) {
		x := make([]kernel.BFloat16, offset+n)
		for i := range x {
			x[i] = kernel.ToBFloat16(2*random.Float32() - 1)
		}
		return x[offset:], weft.Upload(s, x).Slice(offset, len(x))
	}
	p := &problem{m: m, n: n, k: k, offset: offset}
	p.hostA, p.a = operand(m * k)
	p.hostB, p.b = operand(k * n)
	return p
}

// check compares a product with float64: all of it, or a sample if that would take long. It also looks for writes
// around c, and for elements that were left out.
func (p *problem) check(s *weft.Stream, run product) error {
	const guard, work = 64, 1 << 24
	unwritten := kernel.BFloat16FromBits(0x7fc1)
	got := make([]kernel.BFloat16, guard+p.offset+p.m*p.n+guard)
	for i := range got {
		got[i] = unwritten
	}
	whole, first := weft.Upload(s, got), guard+p.offset
	defer whole.Free()
	run(s, whole.Slice(first, first+p.m*p.n), p.a, p.b, p.m, p.n, p.k)
	if err := weft.CopyOut(s, got, whole); err != nil {
		s.Reset()
		return err
	}
	for i, x := range got {
		if inside := i >= first && i < first+p.m*p.n; inside == (x == unwritten) {
			return fmt.Errorf("element %d of c's %d is %v", i-first, p.m*p.n, x)
		}
	}
	places := rand.New(rand.NewPCG(3, 4))
	for gap, at := p.m*p.n*p.k/work+1, 0; at < p.m*p.n; at += gap {
		i := min(at+places.IntN(gap), p.m*p.n-1)
		var want float64
		for j := range p.k {
			want += float64(p.hostA[i/p.n*p.k+j].Float32()) * float64(p.hostB[j*p.n+i%p.n].Float32())
		}
		x := float64(got[first+i].Float32())
		if near := math.Abs(x-want) <= math.Abs(want)/256+float64(p.k)*1e-6; !near {
			return fmt.Errorf("c[%d][%d] is %g, want %g", i/p.n, i%p.n, x, want)
		}
	}
	return nil
}

// runs reports whether dev has the instructions of that capability.
func runs(dev *weft.Device, capability int) bool {
	has := dev.Properties().ComputeCapability
	return dev.Name() == "debug" || dev.Name() == "sim" || has == capability || has > capability && capability < 90
}

func isGPU(dev *weft.Device) bool { return strings.HasPrefix(dev.Name(), "cuda") }

func TestSteps(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		s := dev.NewStream()
		sizes := [][4]int{{17, 257, 17, 3}, {136, 8, 328, 0}} // two tiles along each side, and more turns than stages
		if isGPU(dev) {
			sizes = append(sizes, [][4]int{{1, 1, 1, 0}, {17, 17, 17, 0}, {136, 264, 328, 0}, {24, 16, 8, 3}}...)
			sizes = append(sizes, [][4]int{{1000, 1000, 1000, 0}, {4097, 4097, 4097, 0}, {1, 4097, 17, 1}, {4096, 4096, 4096, 0}}...)
		}
		for _, size := range sizes {
			p := newProblem(s, size[0], size[1], size[2], size[3])
			for _, step := range Steps {
				err := p.check(s, step.Run)
				if supported := runs(dev, step.MinCapability); supported && err != nil || !supported && !errors.Is(err, weft.ErrUnsupported) {
					t.Errorf("%s with m, n, k and offset %v: got error %v", step.Name, size, err)
				}
			}
		}
	})
}

func TestEmptyAndWrongSizes(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		s := dev.NewStream()
		for _, size := range [][3]int{{0, 8, 8}, {8, 0, 8}, {8, 8, 0}} {
			if err := newProblem(s, size[0], size[1], size[2], 0).check(s, Persistent); err != nil {
				t.Errorf("%v: %v", size, err)
			}
		}
		x := weft.Make[kernel.BFloat16](s, 64)
		for _, m := range []int{9, -1} {
			Persistent(s, x, x, x, m, 8, 8)
			if err := s.Sync(); err == nil || !strings.Contains(err.Error(), "do not hold") {
				t.Errorf("m=%d: got error %v", m, err)
			}
			s.Reset()
		}
	})
}

// TestTunings has more tiles than multiprocessors, so that blocks take several.
func TestTunings(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		if !runs(dev, 90) {
			t.Skip("the device has no wgmma")
		}
		counted.Store(dev.Name(), 4)
		defer counted.Delete(dev.Name())
		s := dev.NewStream()
		rows, tunings := 264, []tuning{{3, 1, 2}, {3, 2, 8}}
		if isGPU(dev) {
			rows, tunings = 520, []tuning{{3, 1, 2}, {3, 2, 2}, {4, 1, 1}, {4, 2, 8}}
		}
		p := newProblem(s, rows, 264, 72, 0)
		for _, u := range tunings {
			if err := p.check(s, u.run); err != nil {
				t.Errorf("%+v: %v", u, err)
			}
		}
	})
}
