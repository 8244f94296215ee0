package lanes

import (
	"math"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/target/mach"
)

// This file has the functions that a GPU approximates in hardware. The polynomials are minimax fits,
// lowest power first.

const (
	leastNormal = 0x1p-126
	// Adding rounder leaves the nearest integer in a float32's low bits.
	rounder = 0x1.8p23
)

func (e *expander) approximation(in *ir.Instr) *ir.Value {
	switch x := in.Args[0]; in.Op {
	case ir.OpFastExp2:
		return e.exp2(x)
	case ir.OpFastLog2:
		return e.log2(x)
	case ir.OpFastSin:
		return e.sine(x, 0)
	case ir.OpFastCos:
		return e.sine(x, 0.5)
	case ir.OpFastRcp:
		return e.flush(e.Binary(ir.OpFDiv, e.Float(ir.F32, 1), e.flush(x)))
	default:
		if !e.exact[in] {
			x = e.flush(x)
		}
		return e.Value(ir.OpRsqrt, ir.F32, x)
	}
}

func (e *expander) isSubnormal(x *ir.Value) *ir.Value {
	return e.float(ir.OpFLt, e.Value(ir.OpFAbs, ir.F32, x), leastNormal)
}

func (e *expander) flush(x *ir.Value) *ir.Value {
	return e.Select(e.isSubnormal(x), e.asFloat(e.with(ir.OpAnd, e.asInt(x), math.MinInt32)), x)
}

// unscaleRsqrt takes out the scaling by which kernel.Rsqrt keeps subnormals from a GPU's instruction.
func (e *expander) unscaleRsqrt(in *ir.Instr) {
	scales := func(v *ir.Value, by float64) bool {
		return v.Op() == ir.OpSelect && v.Arg(1).Op() == ir.OpFMul && v.Arg(1).Arg(0) == v.Arg(2) && v.Arg(1).Arg(1) == e.Float(ir.F32, by)
	}
	if in.Op != ir.OpSelect || !scales(in.Result(), 0x1p12) || in.Args[2].Op() != ir.OpFastRsqrt {
		return
	}
	cond, scaled := in.Args[0], in.Args[2].Arg(0)
	if !scales(scaled, 0x1p24) || scaled.Arg(0) != cond || cond.Op() != ir.OpFLt || cond.Arg(1) != e.Float(ir.F32, leastNormal) ||
		cond.Arg(0).Op() != ir.OpFAbs || cond.Arg(0).Arg(0) != scaled.Arg(2) {
		return
	}
	in.Op, in.Args, e.exact[in] = ir.OpFastRsqrt, []*ir.Value{scaled.Arg(2)}, true
}

func (e *expander) fma(x, y, z *ir.Value) *ir.Value { return e.Value(ir.OpFMA, ir.F32, x, y, z) }

func (e *expander) polynomial(x *ir.Value, coefficients ...float64) *ir.Value {
	first := e.Float(ir.F32, coefficients[0])
	if len(coefficients) == 1 {
		return first
	}
	return e.fma(e.polynomial(x, coefficients[1:]...), x, first)
}

func (e *expander) exp2(x *ir.Value) *ir.Value {
	whole := e.float(ir.OpFAdd, x, rounder)
	fraction := e.Binary(ir.OpFSub, x, e.float(ir.OpFSub, whole, rounder))
	p := e.polynomial(fraction, 1, 0.693147203, 0.240226479, 0.0555033247, 0.00961843737, 0.00133988749, 0.000153533606)
	y := e.asFloat(e.Binary(ir.OpAdd, e.asInt(p), e.with(ir.OpShl, e.asInt(whole), 23)))
	y = e.Select(e.float(ir.OpFLt, x, 128), y, e.float(ir.OpFMul, x, math.Inf(1)))
	return e.Select(e.float(ir.OpFLt, x, -126), e.Zero(ir.F32), y)
}

func (e *expander) log2(x *ir.Value) *ir.Value {
	rootHalf := int64(math.Float32bits(math.Sqrt2 / 2))
	exponent := e.with(ir.OpShrS, e.with(ir.OpSub, e.asInt(x), rootHalf), 23)
	f := e.float(ir.OpFSub, e.asFloat(e.Binary(ir.OpSub, e.asInt(x), e.with(ir.OpShl, exponent, 23))), 1)
	p := e.polynomial(f, 1.44269487, -0.721347128, 0.480922533, -0.360721204, 0.287656576, -0.23851922, 0.217380052, -0.210305026, 0.125412776)
	y := e.Select(e.float(ir.OpFLt, x, math.Inf(1)), e.fma(p, f, e.Value(ir.OpSToF, ir.F32, exponent)), x)
	y = e.Select(e.float(ir.OpFLt, x, 0), e.Float(ir.F32, math.NaN()), y)
	return e.Select(e.isSubnormal(x), e.Float(ir.F32, math.Inf(-1)), y)
}

// sine is sin(x + shift×π).
func (e *expander) sine(x *ir.Value, shift float64) *ir.Value {
	const piHigh = float32(math.Pi)
	constant := func(c float64) *ir.Value { return e.Float(ir.F32, c) }
	whole := e.float(ir.OpFAdd, e.fma(x, constant(1/math.Pi), constant(shift)), rounder)
	turns := e.float(ir.OpFSub, e.float(ir.OpFSub, whole, rounder), shift)
	r := e.fma(turns, constant(float64(piHigh)-math.Pi), e.fma(turns, constant(-float64(piHigh)), x))
	r = e.float(ir.OpFMax, e.float(ir.OpFMin, r, 1.571), -1.571) // a huge x leaves any remainder
	square := e.Binary(ir.OpFMul, r, r)
	y := e.Binary(ir.OpFMul, r, e.polynomial(square, 1, -0.166666571, 0.00833301729, -0.000198066149, 2.60005418e-06))
	return e.asFloat(e.Binary(ir.OpXor, e.asInt(y), e.with(ir.OpShl, e.asInt(whole), 31)))
}

// rsqrt refines the machine's estimate. Where that gives no finite square root, it divides.
func (c *compiler) rsqrt(parts []Reg) []Reg {
	constant := func(x float32) Reg { return c.ramp(4, int64(math.Float32bits(x)), 0) }
	do := func(op ir.Op, args ...Reg) Reg { return c.Vector(op, ir.F32, args...) }
	isFinite := func(root Reg) Reg { return do(ir.OpFLt, root, constant(math.MaxFloat32)) }
	// Each step is done for all parts, so that their latencies overlap.
	n := len(parts)
	y := each(n, func(i int) Reg { return do(ir.OpRsqrt, parts[i]) })
	root := each(n, func(i int) Reg { return do(ir.OpFMul, parts[i], y[i]) })
	all := isFinite(root[0])
	for _, r := range root[1:] {
		all = c.Logic(ir.OpAnd, all, isFinite(r))
	}
	excess := each(n, func(i int) Reg { return do(ir.OpFMA, root[i], y[i], constant(-1)) })
	step := each(n, func(i int) Reg { return do(ir.OpFMul, y[i], excess[i]) })
	factor := each(n, func(i int) Reg { return do(ir.OpFMA, excess[i], constant(0.375), constant(-0.5)) })
	results := each(n, func(i int) Reg { return c.f.Copy(do(ir.OpFMA, step[i], factor[i], y[i])) })
	bits, full := c.Bits(4, all), c.Int(1<<(c.VectorBytes()/4)-1)
	c.rarely(func(l *mach.Label) { c.Branch(ir.OpNe, ir.I32, bits, full, l) }, func() {
		for i, r := range results {
			fine := isFinite(do(ir.OpFMul, parts[i], do(ir.OpRsqrt, parts[i])))
			c.f.Move(r, c.Blend(4, fine, r, do(ir.OpFDiv, constant(1), do(ir.OpSqrt, parts[i]))))
		}
	})
	return results
}
