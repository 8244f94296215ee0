package spirv

import (
	"fmt"
	"math"

	"github.com/weft-gpu/weft/internal/ir"
)

// format describes float32 or float64.
type format struct {
	fraction int64 // bits
	bias     int64
}

var formats = map[*ir.Type]format{ir.F32: {23, 127}, ir.F64: {52, 1023}}

func (f format) infinity() int64 { return (2*f.bias + 1) << f.fraction }

// safeExponent is that of numbers so large that a subnormal is lost beside them.
func (f format) safeExponent() int64 { return 4 + f.fraction - f.bias }

// widthIndex is t's place among the float controls.
func widthIndex(t *ir.Type) int { return int(t.Size / 4) }

// computeWith asks for IEEE arithmetic on t, as far as the device has it.
func (e *emitter) computeWith(t *ir.Type) {
	i, f := widthIndex(t), e.features
	if e.floats[i] {
		return
	}
	e.floats[i] = true
	control := func(has bool, name string, capability, mode uint32) {
		e.need(has, fmt.Sprint("arithmetic on float", t.Bits()), fmt.Sprint("shader", name, "Float", t.Bits()), capability)
		e.mode(mode, uint32(t.Bits()))
	}
	e.admit(t)
	control(f.SignedZeroInfNaN[i], "SignedZeroInfNanPreserve", capSignedZeroInfNanPreserve, modeSignedZeroInfNanPreserve)
	if f.RoundToEven[i] {
		control(true, "RoundingModeRTE", capRoundingModeRTE, modeRoundingModeRTE)
	}
	if f.Subnormals[i] {
		control(true, "DenormPreserve", capDenormPreserve, modeDenormPreserve)
	}
}

func (e *emitter) keepsSubnormals(t *ir.Type) bool { return e.features.Subnormals[widthIndex(t)] }

// computed returns a float that is about to be an operand of arithmetic.
func (e *emitter) computed(v *ir.Value) value {
	e.computeWith(v.Type)
	return e.scalar(v)
}

// exactly keeps the driver from fusing or rearranging the operation that gave v.
func (e *emitter) exactly(v value) value {
	e.decorate(v.id, decorationNoContraction)
	return v
}

func (e *emitter) fadd(x, y value) value { return e.exactly(e.binary(opFAdd, x, y)) }

func (e *emitter) fsub(x, y value) value { return e.exactly(e.binary(opFSub, x, y)) }

func (e *emitter) fmul(x, y value) value { return e.exactly(e.binary(opFMul, x, y)) }

func (e *emitter) fneg(x value) value { return e.exactly(e.op(opFNegate, x.typ, x)) }

func (e *emitter) fabs(x value) value { return e.ext(glslFAbs, x) }

func (e *emitter) less(x, y value) value { return e.binary(opFOrdLessThan, x, y) }

func (e *emitter) power(t *ir.Type, exponent int64) value {
	return e.float(t, math.Ldexp(1, int(exponent)))
}

// isBelow compares x's magnitude with a power of two.
func (e *emitter) isBelow(x value, exponent int64) value {
	return e.less(e.fabs(x), e.power(x.typ, exponent))
}

// magnitude returns x's bits without the sign.
func (e *emitter) magnitude(x value) value {
	return e.mask(e.bits(x), math.MaxInt64>>(64-x.typ.Bits()))
}

func (e *emitter) signBit(x value) value { return e.mask(e.bits(x), -1<<(x.typ.Bits()-1)) }

// signedLike gives y the sign of x, if it has none.
func (e *emitter) signedLike(x, y value) value {
	return e.bitcast(e.or(e.signBit(x), e.bits(y)), x.typ)
}

var (
	floatOps = map[ir.Op]opcode{
		ir.OpFEq: opFOrdEqual, ir.OpFNe: opFUnordNotEqual, ir.OpFLt: opFOrdLessThan, ir.OpFLe: opFOrdLessThanEqual,
		ir.OpFAdd: opFAdd, ir.OpFSub: opFSub, ir.OpFMul: opFMul,
	}
	roundings = map[ir.Op]extended{ir.OpFloor: glslFloor, ir.OpCeil: glslCeil, ir.OpFTrunc: glslTrunc}
)

func (e *emitter) floating(in *ir.Instr) value {
	args := make([]value, len(in.Args))
	for i, v := range in.Args {
		args[i] = e.computed(v)
	}
	// Beside a number, as in max(x, 0), one comparison will do.
	if c := in.Args[len(args)-1]; c.Const && (c.Bits == 0 || math.Abs(ir.FloatValue(c.Type, c.Bits)) > 0x1p-100) {
		switch in.Op {
		case ir.OpFMin:
			return e.choose(e.floatOperation(ir.OpFLt, args[1], args[0]), args[1], args[0])
		case ir.OpFMax:
			return e.choose(e.floatOperation(ir.OpFLe, args[0], args[1]), args[1], args[0])
		}
	}
	return e.floatOperation(in.Op, args...)
}

func (e *emitter) floatOperation(op ir.Op, args ...value) value {
	x, y := args[0], args[len(args)-1]
	switch op {
	case ir.OpRounded:
		return x
	case ir.OpFNeg:
		return e.fneg(x)
	case ir.OpFAbs:
		return e.fabs(x)
	case ir.OpFMin:
		return e.least(x, y)
	case ir.OpFMax:
		return e.fneg(e.least(e.fneg(x), e.fneg(y)))
	case ir.OpFMA:
		return e.fma(x, args[1], y)
	case ir.OpFDiv:
		return e.quotient(x, y)
	case ir.OpSqrt:
		return e.squareRoot(x)
	case ir.OpFloor, ir.OpCeil, ir.OpFTrunc: // which always keep the sign, though drivers may not
		return e.signedLike(x, e.exactly(e.ext(roundings[op], x)))
	case ir.OpRoundEven: // lavapipe's own rounds some ties toward zero
		whole := e.power(x.typ, formats[x.typ].fraction)
		return e.choose(e.less(e.fabs(x), whole), e.signedLike(x, e.fsub(e.fadd(e.fabs(x), whole), whole)), x)
	case ir.OpFAdd, ir.OpFSub, ir.OpFMul:
		return e.exactly(e.binary(floatOps[op], x, y))
	}
	return e.binary(floatOps[op], x, y)
}

// least is Go's min. If neither is less, their bits together are a NaN, or the zero that should win.
func (e *emitter) least(x, y value) value {
	a, b := e.bits(x), e.bits(y)
	return e.bitcast(e.or(e.choose(e.floatOperation(ir.OpFLt, x, y), a, b), e.choose(e.floatOperation(ir.OpFLt, y, x), b, a)), x.typ)
}

// fma rounds once.
func (e *emitter) fma(x, y, z value) value {
	switch {
	case e.features.FusedFMA:
		return e.exactly(e.ext(glslFma, x, y, z))
	case x.typ == ir.F64 || !e.features.Float64:
		return e.softFMA(x, y, z)
	}
	return e.call("fma_by_f64", ir.F32, []value{x, y, z}, func(args []value) value {
		e.computeWith(ir.F64)
		wide := func(i int) value { return e.exactly(e.op(opFConvert, ir.F64, args[i])) }
		// The product is exact. A sum that is rounded to odd can be rounded again.
		product, z := e.fmul(wide(0), wide(1)), wide(2)
		sum := e.fadd(product, z)
		share := e.fsub(sum, product)
		lost := e.fadd(e.fsub(product, e.fsub(sum, share)), e.fsub(z, share))
		towardZero := e.sub(e.bits(sum), e.shr(e.binary(opBitwiseXor, e.bits(sum), e.bits(lost)), 63))
		odd := e.bitcast(e.with(opBitwiseOr, towardZero, 1), ir.F64)
		return e.exactly(e.op(opFConvert, ir.F32, e.choose(e.less(e.float(ir.F64, 0), e.fabs(lost)), odd, sum)))
	})
}

// isExtreme tells whether x is too large or too small for the steps of a division or a square root, or no number.
func (e *emitter) isExtreme(x value) value {
	f := formats[x.typ]
	reach := f.bias/2 - 4
	return e.not(e.with(opULessThan, e.plus(e.magnitude(x), (reach-f.bias)<<f.fraction), 2*reach<<f.fraction))
}

// refinements is how many steps bring an estimate with about 21 right bits to within one unit.
func refinements(t *ir.Type) int { return int(t.Size/2 - 1) }

// neighbour is the float next to x, which is nearer to zero if inward has its sign bit set.
func (e *emitter) neighbour(x, inward value) value {
	step := e.with(opBitwiseOr, e.binary(opShiftRightArithmetic, inward, e.word(int64(x.typ.Bits()-1))), 1)
	return e.bitcast(e.add(e.bits(x), step), x.typ)
}

// quotient is correctly rounded: of two neighbours, it takes the one with the lesser remainder.
func (e *emitter) quotient(x, y value) value {
	if e.features.ExactDivision { // lavapipe takes 0/y to be 0 and x/0 to be anything, if it can see the zero
		hide := func(v value) value { return e.bitcast(e.hidden(e.bits(v)), v.typ) }
		return e.exactly(e.binary(opFDiv, hide(x), hide(y)))
	}
	return e.call("divide_"+x.typ.String(), x.typ, []value{x, y}, func(args []value) value {
		x, y := args[0], args[1]
		reciprocal, minusY := e.exactly(e.binary(opFDiv, e.float(x.typ, 1), y)), e.fneg(y)
		estimate := e.fmul(x, reciprocal)
		q := estimate
		for range refinements(x.typ) {
			q = e.fma(e.fma(minusY, q, x), reciprocal, q)
		}
		remainder := e.fma(minusY, q, x)
		other := e.neighbour(q, e.binary(opBitwiseXor, e.bits(remainder), e.bits(x)))
		q = e.choose(e.less(e.fabs(e.fma(minusY, other, x)), e.fabs(remainder)), other, q)
		zero := e.isZero(e.magnitude(x))
		rare := e.either(e.isExtreme(y), e.both(e.isExtreme(x), e.not(zero)))
		return e.unless(rare, e.choose(zero, estimate, q), func() value { return e.softQuotient(x, y) })
	})
}

// squareRoot is correctly rounded: it compares x with the product of two neighbours.
func (e *emitter) squareRoot(x value) value {
	if e.features.ExactDivision {
		return e.exactly(e.ext(glslSqrt, x))
	}
	return e.call("sqrt_"+x.typ.String(), x.typ, []value{x}, func(args []value) value {
		x, zero := args[0], e.float(args[0].typ, 0)
		inverse := e.ext(glslInverseSqrt, x)
		root, half := e.fmul(x, inverse), e.fmul(inverse, e.float(x.typ, 0.5))
		for range refinements(x.typ) {
			root = e.fma(e.fma(e.fneg(root), root, x), half, root)
		}
		excess := e.fma(e.fneg(root), root, x)
		other := e.neighbour(root, e.bits(excess))
		crosses := e.binary(opLogicalNotEqual, e.less(zero, e.fma(e.fneg(root), other, x)), e.less(excess, zero))
		isZero := e.isZero(e.magnitude(x))
		rare := e.both(e.either(e.isExtreme(x), e.less(x, zero)), e.not(isZero))
		return e.unless(rare, e.choose(isZero, x, e.choose(crosses, other, root)), func() value { return e.softRoot(x) })
	})
}
