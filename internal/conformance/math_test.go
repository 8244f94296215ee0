package conformance

import (
	"flag"
	"fmt"
	"math"
	"os"
	"regexp"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/floats"
	"github.com/weft-gpu/weft/kernel"
)

var sweepBits = flag.Int("sweep", 0, "try 2^`n` arguments for each mathematical function; 32 tries every float32")

// A sweepPlan is every pair of the edges, and then so many samples for each further thread.
type sweepPlan struct {
	edges   []float32
	each    uint32
	crowded bool
	normal  bool // whether to leave out subnormal arguments and results
}

// sweep leaves in worst[f] the bits of f's greatest error, above those of the x that gave it.
//
//weft:kernel
func sweep(t kernel.Thread, f function, plan sweepPlan, worst []uint64) {
	i, n := t.Global(), len(plan.edges)
	var found uint64
	for k := range plan.each {
		x, y := f.sample(uint32(i-n*n)*plan.each+k, plan.crowded)
		if i < n*n {
			x, y = plan.edges[i/n], plan.edges[i%n]
		}
		if plan.normal && (isSubnormal(x) || isSubnormal(y) || f.underflows(x, y)) {
			continue
		}
		found = max(found, uint64(math.Float32bits(f.errorOf(x, y)))<<32|uint64(math.Float32bits(x)))
	}
	kernel.AtomicMax(&worst[f], found)
}

func isSubnormal(x float32) bool { return math.Float32bits(x)<<1-1 < 1<<24-1 }

func (f function) underflows(x, y float32) bool {
	size := math.Abs(f.wide(float64(x), float64(y)))
	return size > 0 && size < 0x1.001p-126
}

// mathEdges are the special cases, the limits of float32, and where results start to overflow.
func mathEdges() []float32 {
	edges := []float32{
		float32(math.NaN()), 0, float32(math.Inf(1)), 1, 2, 3, 0.5, 0.49999997, 2.5, 1<<24 - 1, 1e10, 88.7, 89.4, 104,
		math.SmallestNonzeroFloat32, 1e-39, math.MaxFloat32,
	}
	for _, x := range edges[1:] {
		edges = append(edges, -x)
	}
	return edges
}

// checkBounds sweeps the functions over edges and 2ᵇⁱᵗˢ samples, and returns their greatest errors.
func checkBounds(r *trial, edges []float32, bits int) []float32 {
	threads := 1 << min(bits, 20)
	plan := sweepPlanArgs{edges: weft.Upload(r.s, edges), each: 1 << max(bits-20, 0), crowded: bits < 32, normal: r.flushes}
	worst := zeros[uint64](r, len(documented))
	for f := range documented {
		launchSweep(r.s, weft.Over(len(edges)*len(edges)+threads), function(f), plan, worst)
	}
	found := download(r, worst)
	return tabulate(len(found), func(f int) float32 {
		greatest, x := math.Float32frombits(uint32(found[f]>>32)), math.Float32frombits(uint32(found[f]))
		if d := documented[f]; !(greatest <= d.bound) {
			r.Errorf("%s is off by %v at x = %v, and its bound is %v", d.name, greatest, x, d.bound)
		}
		return greatest
	})
}

func TestMathBounds(t *testing.T) {
	each(t, func(r *trial) {
		bits := 11
		switch {
		case *sweepBits > 0:
			bits = min(*sweepBits, 32)
		case r.onGPU() && !testing.Short():
			bits = 26
		case r.on("debug"):
			bits = 15
		}
		for f, greatest := range checkBounds(r, mathEdges(), bits) {
			r.Logf("%-11s %.3f of %v, over 2^%d arguments", documented[f].name, greatest, documented[f].bound, bits)
		}
	})
}

// The manual must state the bounds that TestMathBounds holds, apart from those that are formulas.
func TestManualStatesTheBounds(t *testing.T) {
	manual, err := os.ReadFile("../../docs/kernels.md")
	if err != nil {
		t.Fatal(err)
	}
	for f := fnRsqrt; int(f) < len(documented); f++ {
		if f >= fnFastExp && f <= fnFastTanh {
			continue
		}
		d := documented[f]
		if !regexp.MustCompile(fmt.Sprintf("`%s[`(][^|\n]*\\| %v ", d.name, d.bound)).Match(manual) {
			t.Errorf("docs/kernels.md does not give %s the bound %v", d.name, d.bound)
		}
	}
}

// The bounds must hold on any hardware whose approximations are as good as the IR asks.
func TestMathBoundsOnTheWorstHardware(t *testing.T) {
	dev, err := weft.OpenNamed("debug")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { floats.Skew = nil }()
	defer dev.Close()
	// Each function that uses two approximations uses rcp or log2, and one of the others.
	for _, directions := range [][2]float64{{1, 1}, {1, -1}, {-1, 1}, {-1, -1}} {
		floats.Skew = func(name string) float64 {
			if name == "rcp" || name == "log2" {
				return directions[0]
			}
			return directions[1]
		}
		play(t, dev, false, func(r *trial) {
			if got := checkBounds(r, nil, max(min(*sweepBits, 22), 13))[fnFastExp2]; !(got > 2) {
				t.Errorf("FastExp2 is off by only %v ULP, so it was not skewed", got)
			}
		})
	}
}

type call struct {
	f            function
	x, y, result float32
}

//weft:kernel
func apply(t kernel.Thread, calls []call) {
	c := &calls[t.Global()]
	c.result = c.f.narrow(c.x, c.y)
}

func TestMathExactResults(t *testing.T) {
	inf := float32(math.Inf(1))
	want := []call{
		{fnExp, 0, 0, 1}, {fnExp2, 0, 0, 1}, {fnExp2, 10, 0, 1024}, {fnExp2, -149, 0, 0x1p-149}, {fnExpm1, -inf, 0, -1},
		{fnLog2, 0x1p-140, 0, -140}, {fnLog2, 8, 0, 3}, {fnLog10, 10, 0, 1}, {fnLog10, 1000, 0, 3}, {fnLog10, 1e10, 0, 10},
		{fnPow, 3, 2, 9}, {fnPow, -3, 15, -14348907}, {fnPow, 10, 10, 1e10}, {fnPow, 2, -149, 0x1p-149}, {fnPow, 81, 0.5, 9},
		{fnPow, 1.2345678, 1, 1.2345678}, {fnPow, math.MaxFloat32, 1, math.MaxFloat32},
		{fnCbrt, -27, 0, -3}, {fnCbrt, 1e9, 0, 1000}, {fnHypot, 3, -4, 5}, {fnHypot, 0x3p120, 0x4p120, 0x5p120},
		{fnCos, 0, 0, 1}, {fnCosh, 0, 0, 1}, {fnTanh, inf, 0, 1}, {fnTanh, -inf, 0, -1},
		{fnAsin, 1, 0, math.Pi / 2}, {fnAcos, -1, 0, math.Pi}, {fnAcos, 0, 0, math.Pi / 2}, {fnAtan, -inf, 0, -math.Pi / 2},
		{fnAtan2, 0, -1, math.Pi}, {fnAtan2, 1, 0, math.Pi / 2}, {fnAtan2, inf, inf, math.Pi / 4}, {fnAtan2, -inf, -inf, -3 * math.Pi / 4},
		{fnErf, inf, 0, 1}, {fnErf, -inf, 0, -1}, {fnErfc, 0, 0, 1}, {fnErfc, -inf, 0, 2},
		{fnFMA, 1 + 0x1p-23, 1 - 0x1p-23, -0x1p-46}, {fnFastExp2, -130, 0, 0}, {fnFastLog2, 1e-39, 0, -inf},
	}
	each(t, func(r *trial) {
		calls := upload(r, tabulate(len(want), func(i int) call { return call{f: want[i].f, x: want[i].x, y: want[i].y} }))
		launchApply(r.s, weft.Over(len(want)), calls)
		for i, c := range download(r, calls) {
			if c != want[i] && (!r.flushes || !isSubnormal(c.x) && !isSubnormal(want[i].result)) {
				r.Errorf("%s(%v, %v) = %v, want %v", documented[c.f].name, c.x, c.y, c.result, want[i].result)
			}
		}
	})
}

// A smallFloats has conversions of each kind in both directions. NaNs are widened again, since
// their bits are not specified.
type smallFloats struct {
	half                kernel.Float16
	brain               kernel.BFloat16
	fromHalf, fromBrain float32
	halfTies, brainTies [3]float32 // just below the next tie, at it, and just above
}

//weft:kernel
func convertSmall(t kernel.Thread, out []smallFloats) {
	o, bits := &out[t.Global()], uint16(t.Global())
	o.half, o.brain = kernel.Float16FromBits(bits), kernel.BFloat16FromBits(bits)
	o.fromHalf, o.fromBrain = o.half.Float32(), o.brain.Float32()
	halfTie := (o.fromHalf + kernel.Float16FromBits(bits+1).Float32()) / 2
	if bits&0x7fff == 0x7bff {
		halfTie = kernel.Copysign(65520, o.fromHalf)
	}
	for k := range uint32(3) {
		if kernel.Abs(halfTie) <= 65520 {
			o.halfTies[k] = kernel.ToFloat16(math.Float32frombits(math.Float32bits(halfTie) + k - 1)).Float32()
		} else {
			o.halfTies[k] = kernel.ToFloat16(o.fromHalf).Float32()
		}
		o.brainTies[k] = kernel.ToBFloat16(math.Float32frombits(uint32(bits)<<16 + 0x7fff + k)).Float32()
	}
}

func TestSmallFloats(t *testing.T) {
	agree(t, func(r *trial) { launchConvertSmall(r.s, weft.Over(1<<16), zeros[smallFloats](r, 1<<16)) })
}
