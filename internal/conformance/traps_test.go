package conformance

import (
	"errors"
	"math"
	"math/bits"
	"testing"
	"unsafe"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

// These are the kinds of fault that other GPU compilers have shipped.

type trapResults struct {
	stored      [4]int32
	startsRun   bool
	group, rest int
	wrapped     int8
	shifted     [4]int64
	quotient    [4]int64
	nans        [3]float32
}

// The operands are parameters, so that Go's compiler cannot fold them.
type trapOperands struct {
	hundred  int8
	width    uint
	least    int64
	minusOne int64
	nan      float32
}

//weft:kernel
func traps(t kernel.Thread, v trapOperands, a []int32, out []trapResults) {
	i := t.Global()
	o := &out[i]
	for k := range o.stored {
		if (i+k)%2 == 0 {
			o.stored[k] = 7
			continue
		}
		o.stored[k]--
	}
	o.startsRun = i == 0 || a[i-1] != a[i]
	o.group, o.rest = (i-64)/32, (i-64)%32
	o.wrapped = v.hundred * 3 / 2
	o.shifted = [4]int64{int64(int32(v.minusOne) << v.width), int64(uint32(v.minusOne) >> v.width), v.least >> (2 * v.width), v.minusOne << (v.width << 27)}
	o.quotient = [4]int64{v.least / v.minusOne, v.least % v.minusOne, int64(int32(v.least>>32) / int32(v.minusOne)), int64(int8(v.least>>56) / int8(v.minusOne))}
	o.nans = [3]float32{min(v.nan, float32(i)), min(float32(i), v.nan), max(1, v.nan, 2)}
}

func TestKnownCompilerFaults(t *testing.T) {
	const n = 130
	nan := float32(math.NaN())
	want := tabulate(n, func(i int) trapResults {
		return trapResults{
			stored:    [2][4]int32{{7, -1, 7, -1}, {-1, 7, -1, 7}}[i%2],
			startsRun: i%3 == 0, group: (i - 64) / 32, rest: (i - 64) % 32, wrapped: 22,
			shifted:  [4]int64{0, 0, -1, 0},
			quotient: [4]int64{math.MinInt64, 0, math.MinInt32, math.MinInt8},
			nans:     [3]float32{nan, nan, nan},
		}
	})
	each(t, func(r *trial) {
		// Without a guard before it, so that sim and compute-sanitizer see a load of a[-1].
		a := weft.Upload(r.s, tabulate(n, func(i int) int32 { return int32(i / 3) }))
		for _, config := range []weft.Config{weft.Over(n), grid(2, n/2)} {
			out := zeros[trapResults](r, n)
			launchTraps(r.s, config, trapOperands{100, 32, math.MinInt64, -1, nan}, a, out)
			expect(r, "out", out, want...)
		}
	})
}

func sizesOf[T any](p *T, none []T) [3]uintptr {
	return [3]uintptr{unsafe.Sizeof(*p), unsafe.Sizeof(none[0]), unsafe.Alignof([]struct{ x T }(nil)[len(none)].x)}
}

//weft:kernel
func measure(t kernel.Thread, out [][3]uintptr) { out[t.Global()] = sizesOf[[3]int16](nil, nil) }

func TestTheOperandOfSizeofIsNotEvaluated(t *testing.T) {
	each(t, func(r *trial) {
		out := zeros[[3]uintptr](r, 1)
		launchMeasure(r.s, weft.Over(1), out)
		expect(r, "out", out, [3]uintptr{6, 6, 2})
	})
}

// farApart writes a few elements in each row of a huge slice, in three ways.
//
//weft:kernel
func farApart[T integer](t kernel.Thread, width int, x []T, lengths []int) {
	row := t.Global()
	x[row*width] = T(row + 1)
	for i := row*width + 1; i < row*width+4; i++ {
		x[i] = x[i-1] + 10
	}
	tail := x[row*width:]
	tail[4] = x[len(x)-1] + 99
	lengths[row] = len(tail)
}

func checkHugeSlice[T integer](r *trial) {
	const width, rows, n = 1<<30 - 1, 3, 1<<31 + 100 // the last row straddles 2³¹
	x := weft.Make[T](r.s, n)
	defer x.Free()
	if err := r.wait(); errors.Is(err, weft.ErrOutOfMemory) {
		r.Skip(err)
	}
	lengths := zeros[int](r, rows)
	launchFarApart(r.s, weft.Over(rows), width, x, lengths)
	expect(r, "lengths", lengths, n, n-width, n-2*width)
	for row := range rows {
		first := T(row + 1)
		expect(r, "a row", x.Slice(row*width, row*width+6), first, first+10, first+20, first+30, 99, 0)
	}

	launchFarApart(r.s, weft.Over(2), n, x, lengths)
	if p, ok := errors.AsType[*weft.KernelPanic](r.wait()); !ok || p.Message != outOfRange(n, n) {
		r.Errorf("got %v, want %q", p, outOfRange(n, n))
	}
	r.s.Reset()
}

func TestMoreThanTwoBillionElements(t *testing.T) {
	each(t, func(r *trial) {
		checkHugeSlice[uint8](r)
		if r.on("cuda") { // which has room for byte offsets beyond 2³² too
			checkHugeSlice[uint32](r)
		}
	})
}

//weft:kernel
func countFar(t kernel.Thread, from int, found []int) {
	if i := t.Global(); i >= from {
		kernel.AtomicAdd(&found[0], 1)
		kernel.AtomicMax(&found[1], i)
	}
}

func TestMoreThanFourBillionThreads(t *testing.T) {
	const n = 1<<32 + 1024
	each(t, func(r *trial) {
		if !r.onGPU() || testing.Short() {
			r.Skip("only a GPU at full speed runs so many threads in time")
		}
		for _, config := range []weft.Config{weft.Over(n), grid(n/1024, 1024)} {
			found := zeros[int](r, 2)
			launchCountFar(r.s, config, n-2000, found)
			expect(r, "found", found, 2000, n-1)
		}
	})
}

//weft:kernel
func wrappingCounters(t kernel.Thread, first, turns int32, out [][3]uint32) {
	n := turns + int32(t.Global())
	var h [3]uint32
	for i := first; i != first+n; i++ {
		h[0] = h[0]*31 + uint32(i)
	}
	for i := uint32(first) + 1<<31; i != uint32(first+n)+1<<31; i++ {
		h[1] = h[1]*31 + i
	}
	for i := first + n; i != first; i-- {
		h[2] = h[2]*31 + uint32(i)
	}
	out[t.Global()] = h
}

func TestCountersWrap(t *testing.T) {
	agree(t, func(r *trial) {
		for before := range int32(8) {
			launchWrappingCounters(r.s, weft.Over(24), math.MaxInt32-before, 0, zeros[[3]uint32](r, 24))
		}
	})
}

//weft:kernel
func narrowings(t kernel.Thread, x []int, bytes []int8, halves []int16, large []float32, divisor uint32, out [][7]int) {
	i := t.Global()
	out[i] = [7]int{
		x[i] & 1 * 24,
		int(uint32(bytes[i]) % divisor),
		int(float64(uint32(halves[i]))),
		bits.OnesCount32(uint32(uint8(bytes[i]))),
		int(uint32(uint64(large[i])) + 3),
		[3]int{x[0] - 13, x[1], x[2]}[x[i]&7%3],
		int(bits.ReverseBytes16(uint16(halves[i]))),
	}
}

// NVIDIA's Vulkan driver goes wrong where it sees that a number has few bits.
func TestNarrowNumbers(t *testing.T) {
	agree(t, func(r *trial) {
		launchNarrowings(r.s, weft.Over(4), upload(r, []int{48, 1, 2, 1<<32 + 4}), upload(r, []int8{-16, 5, -128, -1}),
			upload(r, []int16{-300, 300, -1, 0}), upload(r, []float32{1e12, 5, 0x1.8p32, 3e18}), 7, zeros[[7]int](r, 4))
	})
}

// besideConstants has the operations that a compiler may be tempted to answer without looking at x.
//
//weft:kernel
func besideConstants[T float](t kernel.Thread, in []T, out [][5][9]T) {
	x, zero := in[t.Global()], T(0)
	with := func(c T) [9]T {
		return [9]T{x + c, x - c, c - x, x * c, x / c, c / x, min(x, c), max(c, x), T(x*c) + c} //nolint:unconvert // it forbids fusing
	}
	out[t.Global()] = [5][9]T{with(zero), with(-zero), with(1), with(1 / zero), with(x)}
}

func checkBesideConstants[T float](t *testing.T) {
	agree(t, func(r *trial) {
		edges := []T{0, T(math.Copysign(0, -1)), 1, -3, T(math.Inf(1)), T(math.Inf(-1)), T(math.NaN())}
		launchBesideConstants(r.s, weft.Over(len(edges)), upload(r, edges), zeros[[5][9]T](r, len(edges)))
	})
}

func TestFloatsBesideConstants(t *testing.T) {
	t.Run("float32", checkBesideConstants[float32])
	t.Run("float64", checkBesideConstants[float64])
}
