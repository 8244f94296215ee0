package floatgemm

import (
	"math"

	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/kernel/sm"
)

// The sides of one product on the tensor cores, in float64 or TF32.
const mmaRows, mmaCols, mmaDepth = 16, 8, 8

// multiplyWarps computes a tile of c on the tensor cores, with mma.sync. It takes float32 as TF32.
//
//weft:kernel const=v bounds=256,1
func multiplyWarps[T float](t kernel.Thread, c output[T], a, b factor[T], k span, v variant) {
	at, ok := v.work(t, a.lines, b.lines)
	if !ok {
		return
	}
	r := newRing(t, at, a, b, k, v)
	rows, cols := v.warpRows/mmaRows, v.warpCols/mmaCols
	top, left := v.warpCorner(t)
	g, q := t.Lane()/4, t.Lane()%4 // as in sm.MMA

	var sums [4][8][4]T
	for step := range r.steps {
		ofA, ofB := r.next(t, step)
		for k := 0; k < v.depth; k += mmaDepth {
			var y [8][2]T
			for j := range cols {
				y[j] = [2]T{*ofB.at(left+j*mmaCols+g, k+q), *ofB.at(left+j*mmaCols+g, k+q+4)}
			}
			for i := range rows {
				var x [4]T
				for n := range x {
					x[n] = *ofA.at(top+i*mmaRows+g+n%2*8, k+q+n/2*4)
				}
				for j := range cols {
					sums[i][j] = mma(t, x, y[j], sums[i][j], v.wide)
				}
			}
		}
	}
	r.finish(t, c, func(put func(row, col int, sum T)) {
		for i := range rows {
			for j := range cols {
				for n := range 4 {
					put(top+i*mmaRows+g+n/2*8, left+j*mmaCols+2*q+n%2, sums[i][j][n])
				}
			}
		}
	})
}

// mma returns a×b + c, for the fragments of [sm.MMA]. Without Hopper's wide product, float64 takes four small ones.
func mma[T float](t kernel.Thread, a [4]T, b [2]T, c [4]T, wide bool) [4]T {
	if sizeOf[T]() == 4 {
		bits := func(x T) uint32 { return math.Float32bits(float32(x)) }
		x, y := [4]uint32{bits(a[0]), bits(a[1]), bits(a[2]), bits(a[3])}, [2]uint32{bits(b[0]), bits(b[1])}
		return convert[T](sm.MMA[sm.TF32](t, x, y, convert[float32](c)))
	}
	if wide {
		return convert[T](sm.MMAFloat64Wide(t, convert[float64](a), [2]float64{float64(b[0]), float64(b[1])}, convert[float64](c)))
	}
	upper, lower := [2]float64{float64(c[0]), float64(c[1])}, [2]float64{float64(c[2]), float64(c[3])}
	for k, y := range b {
		upper = sm.MMAFloat64(t, float64(a[2*k]), float64(y), upper)
		lower = sm.MMAFloat64(t, float64(a[2*k+1]), float64(y), lower)
	}
	return [4]T{T(upper[0]), T(upper[1]), T(lower[0]), T(lower[1])}
}

func convert[R, T float](x [4]T) [4]R { return [4]R{R(x[0]), R(x[1]), R(x[2]), R(x[3])} }
