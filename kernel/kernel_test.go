package kernel

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
)

// What needs a launch, and the error bounds, are in internal/conformance. This is for host code.

func TestThreadWithoutALaunch(t *testing.T) {
	for name, call := range map[string]func(Thread){
		"Sync":     Thread.Sync,
		"BlockDim": func(t Thread) { t.BlockDim() },
		"Shared":   func(t Thread) { Shared[int](t) },
		"WarpSum":  func(t Thread) { WarpSum(t, 1) },
	} {
		t.Run(name, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, "generated launcher") {
					t.Errorf("got the panic %q, want one that names the launcher", got)
				}
			}()
			call(Thread{})
		})
	}
}

func TestAtomicsBetweenGoroutines(t *testing.T) {
	type meters float32
	var (
		sum      meters
		greatest int64
		group    sync.WaitGroup
	)
	for g := range int64(8) {
		group.Go(func() {
			for i := range int64(1000) {
				AtomicAdd(&sum, 0.5)
				AtomicMax(&greatest, i*g)
			}
		})
	}
	group.Wait()
	if sum != 4000 || greatest != 7*999 {
		t.Errorf("got the sum %v and the maximum %v", sum, greatest)
	}
}

// The debug device runs these bodies, so comparing devices with it cannot find a mistake in them.
func TestAtomicDefinitions(t *testing.T) {
	zero, nan := 0.0, math.NaN()
	minusZero := math.Copysign(0, -1)
	swapIfZero := func(p *float64, v float64) float64 { return AtomicCompareAndSwap(p, 0, v) }
	swapIfNaN := func(p *float64, v float64) float64 { return AtomicCompareAndSwap(p, nan, v) }
	for i, c := range []struct {
		op           func(*float64, float64) float64
		old, v, want float64
	}{
		{AtomicMax[float64], minusZero, zero, zero}, {AtomicMax[float64], zero, minusZero, zero},
		{AtomicMin[float64], minusZero, zero, minusZero}, {AtomicMin[float64], zero, minusZero, minusZero},
		{AtomicMax[float64], 1, nan, nan}, {AtomicMin[float64], nan, 1, nan}, {AtomicMax[float64], -2, -1, -1},
		{AtomicSwap[float64], 1, 2, 2}, {swapIfZero, zero, 5, 5}, {swapIfZero, minusZero, 5, minusZero}, {swapIfNaN, nan, 5, 5},
	} {
		cell := c.old
		if got, want := fmt.Sprint(c.op(&cell, c.v), cell), fmt.Sprint(c.old, c.want); got != want {
			t.Errorf("case %d: got the old and new values %s, want %s", i, got, want)
		}
	}
}

func TestLargeAnglesNearMultiplesOfHalfPi(t *testing.T) {
	// Reduction cancels most where a float32 lies closest to such a multiple, which sampling would miss.
	worst := 1.0
	for exponent := 0; exponent < 128; exponent++ {
		// The continued fraction of 2ᵉ⁻²³·2/π mod 1 gives the mantissas that come closest.
		step := math.Ldexp(1, exponent-23)
		x := math.Mod(math.Abs(math.Atan(math.Tan(step)))*2/math.Pi, 1)
		for before, mantissa := 0.0, 1.0; mantissa < 1<<24 && x > 0; {
			angle := float32(mantissa * step)
			sin, cos := SinCos(angle)
			wantSin, wantCos := math.Sincos(float64(angle))
			if !(math.Abs(float64(sin)/wantSin-1) < 0x1p-22 && math.Abs(float64(cos)/wantCos-1) < 0x1p-22) {
				t.Errorf("SinCos(%x) = %v, %v, want %v, %v", angle, sin, cos, wantSin, wantCos)
			}
			if angle > 1 {
				worst = min(worst, math.Abs(wantSin), math.Abs(wantCos))
			}
			whole, rest := math.Modf(1 / x)
			before, mantissa, x = mantissa, whole*mantissa+before, rest
		}
	}
	if !(worst < 1e-8) {
		t.Errorf("the closest angle was %v from a multiple, which tests too little", worst)
	}
}
