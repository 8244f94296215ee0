package spirv

import (
	"math"

	"github.com/weft-gpu/weft/internal/ir"
)

func (e *emitter) convert(op ir.Op, x *ir.Value, to *ir.Type) value {
	signed, t := signedOps[op], register(to)
	switch {
	case op == ir.OpBitcast:
		return e.bitcast(e.scalar(x), t)
	case op == ir.OpTrunc:
		return e.resize(e.scalar(x), t)
	case x.Type == ir.Bool:
		return e.oneIf(e.scalar(x), t)
	case op == ir.OpSExt:
		return e.convertBy(opSConvert, e.extended(x, true), t)
	case op == ir.OpZExt:
		return e.resize(e.extended(x, false), t)
	case op == ir.OpSToF:
		e.computeWith(to)
		return e.op(opConvertSToF, to, e.extended(x, true))
	case op == ir.OpUToF:
		e.computeWith(to)
		return e.op(opConvertUToF, to, e.extended(x, false))
	case op != ir.OpFConv:
		return e.saturate(e.computed(x), to, signed)
	case x.Type == ir.F16:
		return e.fromHalf(e.scalar(x))
	case x.Type == ir.BF16:
		return e.bitcast(e.shl(e.scalar(x), 16), ir.F32)
	case to == ir.F16:
		return e.toHalf(e.computed(x))
	case to == ir.BF16:
		return e.toBrain(e.bits(e.scalar(x)))
	}
	e.computeWith(to)
	return e.exactly(e.op(opFConvert, to, e.computed(x)))
}

// saturate converts a float to an integer. SPIR-V leaves what is out of range undefined.
func (e *emitter) saturate(x value, to *ir.Type, signed bool) value {
	t, op, width := register(to), opConvertFToU, int64(to.Bits())
	least, floor := int64(0), e.float(x.typ, -1)
	if signed {
		op, width = opConvertFToS, width-1
		least, floor = -1<<width, e.float(x.typ, -math.Ldexp(1, int(width)))
	}
	high, low := e.binary(opFOrdLessThanEqual, e.power(x.typ, width), x), e.binary(opFOrdLessThanEqual, x, floor)
	inRange := e.both(e.less(floor, x), e.not(high))
	converted := e.hidden(e.op(op, t, e.onlyIf(inRange, x)))
	return e.choose(high, e.constant(t, 1<<width-1), e.choose(low, e.constant(t, least), converted))
}

// convertsHalves reports whether the device's own conversions are sure to be right, and if so enables them.
func (e *emitter) convertsHalves() bool {
	f, i := e.features, widthIndex(ir.F16)
	if !f.Float16 || !f.Subnormals[i] || !f.RoundToEven[i] || !f.SignedZeroInfNaN[i] {
		return false
	}
	e.use("shaderFloat16", capFloat16)
	e.computeWith(ir.F16)
	return true
}

var twoHalves = ir.Vector(ir.F16, 2)

// The fields of a float16, where a float32 has them.
const (
	halfShift    = 13
	halfRebias   = (127 - 15) << 23
	halfInfinity = 0x7c00
	halfNormal   = 0x0400
)

func (e *emitter) fromHalf(word value) value {
	if e.computeWith(ir.F32); e.convertsHalves() {
		return e.op(opFConvert, ir.F32, e.part(e.bitcast(word, twoHalves), 0))
	}
	magnitude := e.mask(word, 0x7fff)
	rebias := e.choose(e.with(opULessThan, magnitude, halfInfinity), e.word(halfRebias), e.word(2*halfRebias))
	subnormal := e.fmul(e.op(opConvertSToF, ir.F32, magnitude), e.power(ir.F32, -24))
	bits := e.choose(e.with(opULessThan, magnitude, halfNormal), e.bits(subnormal), e.add(e.shl(magnitude, halfShift), rebias))
	return e.bitcast(e.or(bits, e.shl(e.mask(word, 0x8000), 16)), ir.F32)
}

func (e *emitter) toHalf(x value) value {
	if e.convertsHalves() {
		return e.hidden(e.bitcast(e.op(opCompositeConstruct, twoHalves, e.exactly(e.op(opFConvert, ir.F16, x)), e.constant(ir.F16, 0)), ir.I32))
	}
	magnitude := e.magnitude(x)
	normal := e.ext(glslUMin, e.roundOff(e.plus(magnitude, -halfRebias), halfShift), e.word(halfInfinity))
	// The last bit of a half is worth what the least subnormal is.
	half := e.float(ir.F32, 0.5)
	subnormal := e.sub(e.bits(e.fadd(e.fabs(x), half)), e.bits(half))
	bits := e.choose(e.with(opULessThan, magnitude, halfRebias+halfNormal<<halfShift), subnormal, normal)
	return e.choose(e.isNaN(magnitude), e.word(0x7fff), e.or(bits, e.shr(e.signBit(x), 16)))
}

func (e *emitter) toBrain(bits value) value {
	return e.choose(e.isNaN(e.magnitude(bits)), e.word(0x7fff), e.roundOff(bits, 16))
}

func (e *emitter) isNaN(magnitude value) value {
	return e.binary(opULessThan, e.word(formats[ir.F32].infinity()), magnitude)
}

// roundOff drops n bits, to nearest even.
func (e *emitter) roundOff(bits value, n int64) value {
	return e.shr(e.add(e.plus(bits, 1<<(n-1)-1), e.mask(e.shr(bits, n), 1)), n)
}
