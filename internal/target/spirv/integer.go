package spirv

import (
	"math"

	"github.com/weft-gpu/weft/internal/ir"
)

var (
	integerOps = map[ir.Op]opcode{
		ir.OpAdd: opIAdd, ir.OpSub: opISub, ir.OpMul: opIMul, ir.OpAnd: opBitwiseAnd, ir.OpOr: opBitwiseOr, ir.OpXor: opBitwiseXor,
		ir.OpEq: opIEqual, ir.OpNe: opINotEqual,
		ir.OpLtS: opSLessThan, ir.OpLeS: opSLessThanEqual, ir.OpLtU: opULessThan, ir.OpLeU: opULessThanEqual,
		ir.OpShl: opShiftLeftLogical, ir.OpShrS: opShiftRightArithmetic, ir.OpShrU: opShiftRightLogical,
	}
	extremes   = map[ir.Op]extended{ir.OpMinS: glslSMin, ir.OpMinU: glslUMin, ir.OpMaxS: glslSMax, ir.OpMaxU: glslUMax}
	logicalOps = map[ir.Op]opcode{
		ir.OpAnd: opLogicalAnd, ir.OpOr: opLogicalOr, ir.OpXor: opLogicalNotEqual, ir.OpEq: opLogicalEqual, ir.OpNe: opLogicalNotEqual,
	}
	signedOps = map[ir.Op]bool{
		ir.OpMulHiS: true, ir.OpDivS: true, ir.OpRemS: true, ir.OpMinS: true, ir.OpMaxS: true, ir.OpShrS: true, ir.OpLtS: true, ir.OpLeS: true,
		ir.OpSExt: true, ir.OpSToF: true, ir.OpFToS: true,
	}
)

// extended returns v with its whole register right.
func (e *emitter) extended(v *ir.Value, signed bool) value {
	switch {
	case v.Type.Size >= 4:
		return e.scalar(v)
	case v.Const && signed:
		return e.word(v.Bits)
	case v.Const:
		return e.word(int64(ir.Unsigned(v.Type, v.Bits)))
	case signed:
		return e.hidden(e.op(opBitFieldSExtract, ir.I32, e.scalar(v), e.word(0), e.word(int64(v.Type.Bits()))))
	}
	return e.hiddenMask(e.scalar(v), 1<<v.Type.Bits()-1)
}

func (e *emitter) simpleInteger(op ir.Op, x, y value) value {
	if extremes[op] != 0 {
		return e.ext(extremes[op], x, y)
	}
	return e.binary(integerOps[op], x, y)
}

func (e *emitter) integer(in *ir.Instr) value {
	op, x, y := in.Op, in.Args[0], in.Args[len(in.Args)-1]
	switch t := x.Type; {
	case t == ir.Ptr:
		return e.simpleInteger(op, e.generic(x), e.generic(y))
	case t == ir.Bool:
		return e.binary(logicalOps[op], e.scalar(x), e.scalar(y))
	case (op == ir.OpOr || op == ir.OpXor || op == ir.OpAdd) && maySwapBytes(x, y):
		return e.simpleInteger(op, e.scalar(x), e.hidden(e.scalar(y)))
	case op <= ir.OpMul || op >= ir.OpAnd && op <= ir.OpXor: // the low bits depend on no others
		return e.simpleInteger(op, e.scalar(x), e.scalar(y))
	case op >= ir.OpShl && op <= ir.OpShrU:
		return e.shift(op, e.extended(x, signedOps[op]), y)
	case op >= ir.OpPopCount && op <= ir.OpReverseBits:
		return e.countBits(op, e.extended(x, false), int64(t.Bits()))
	}
	a, b := e.extended(x, signedOps[op]), e.extended(y, signedOps[op])
	switch {
	case op <= ir.OpMulHiU && x.Type.Size < 4:
		return e.shr(e.binary(opIMul, a, b), int64(x.Type.Bits()))
	case op <= ir.OpMulHiU:
		return e.mulHigh(a, b, signedOps[op])
	case op <= ir.OpRemU:
		return e.divide(op, a, b)
	case (op == ir.OpEq || op == ir.OpNe) && isCounter(x):
		a = e.hiddenMask(a, -1)
	case (op == ir.OpEq || op == ir.OpNe) && isCounter(y):
		b = e.hiddenMask(b, -1)
	}
	return e.simpleInteger(op, a, b)
}

// mulHigh builds 64 bits from words, since shading languages have no wider instruction for drivers to be tested with.
func (e *emitter) mulHigh(x, y value, signed bool) value {
	if x.typ == ir.I32 {
		op := opUMulExtended
		if signed {
			op = opSMulExtended
		}
		return e.part(e.op(op, ir.Struct(ir.I32, ir.I32), x, y), 1)
	}
	low := func(v value) value { return e.mask(v, math.MaxUint32) }
	times := func(a, b value) value { return e.binary(opIMul, a, b) }
	x0, x1, y0, y1 := low(x), e.shr(x, 32), low(y), e.shr(y, 32)
	first := e.add(times(x1, y0), e.shr(times(x0, y0), 32))
	second := e.add(times(x0, y1), low(first))
	high := e.add(times(x1, y1), e.add(e.shr(first, 32), e.shr(second, 32)))
	if signed {
		high = e.sub(high, e.add(e.onlyIf(e.isNegative(x), y), e.onlyIf(e.isNegative(y), x)))
	}
	return high
}

func (e *emitter) isNegative(x value) value { return e.with(opSLessThan, x, 0) }

func (e *emitter) negatedIf(cond, x value) value {
	return e.choose(cond, e.sub(e.constant(x.typ, 0), x), x)
}

// divide works on magnitudes: Vulkan leaves the remainder of a negative number undefined, like any division by zero.
func (e *emitter) divide(op ir.Op, x, y value) value {
	unsigned := opUDiv
	if op == ir.OpRemS || op == ir.OpRemU {
		unsigned = opUMod
	}
	if !signedOps[op] {
		return e.divideUnsigned(unsigned, x, y)
	}
	negative := e.isNegative(x)
	result := e.divideUnsigned(unsigned, e.negatedIf(negative, x), e.negatedIf(e.isNegative(y), y))
	if op == ir.OpDivS {
		negative = e.isNegative(e.binary(opBitwiseXor, x, y))
	}
	return e.negatedIf(negative, result)
}

func (e *emitter) divideUnsigned(op opcode, x, y value) value {
	nonzero := func(v value) value { return e.ext(glslUMax, v, e.constant(v.typ, 1)) }
	if x.typ == ir.I32 {
		return e.binary(op, x, nonzero(y))
	}
	// Most operands are small, and 32-bit division is several times as fast.
	short := e.binary(op, e.resize(x, ir.I32), nonzero(e.resize(y, ir.I32)))
	return e.unless(e.nonzero(e.shr(e.or(x, y), 32)), e.resize(short, ir.I64), func() value { return e.binary(op, x, nonzero(y)) })
}

// shift shifts everything out when the count is past the width, where SPIR-V's result is undefined.
func (e *emitter) shift(op ir.Op, x value, count *ir.Value) value {
	width := int64(x.typ.Bits())
	if count.Const {
		n := ir.Unsigned(count.Type, count.Bits)
		if n >= uint64(width) && op != ir.OpShrS {
			return e.constant(x.typ, 0)
		}
		return e.binary(integerOps[op], x, e.word(int64(min(n, uint64(width-1)))))
	}
	n := e.extended(count, false)
	shifted := e.binary(integerOps[op], x, e.resize(e.ext(glslUMin, n, e.constant(n.typ, width-1)), ir.I32))
	if op == ir.OpShrS {
		return shifted
	}
	return e.onlyIf(e.with(opULessThan, n, width), shifted)
}

// countBits works word by word, as Vulkan demands. x has zeros beyond its width.
func (e *emitter) countBits(op ir.Op, x value, width int64) value {
	if width == 64 {
		low, high := e.halves(x)
		first, second := e.countBits(op, low, 32), e.countBits(op, high, 32)
		switch op {
		case ir.OpReverseBits:
			return e.join(second, first)
		case ir.OpLeadingZeros:
			first = e.onlyIf(e.isZero(high), first)
		case ir.OpTrailingZeros:
			second = e.onlyIf(e.isZero(low), second)
		}
		return e.resize(e.add(first, second), ir.I64)
	}
	switch op { // the instructions that find a bit give -1 if there is none
	case ir.OpPopCount:
		return e.op(opBitCount, ir.I32, x)
	case ir.OpLeadingZeros:
		return e.sub(e.word(width-1), e.ext(glslFindUMsb, x))
	case ir.OpTrailingZeros:
		return e.ext(glslUMin, e.ext(glslFindILsb, x), e.word(width))
	}
	return e.shr(e.op(opBitReverse, ir.I32, x), 32-width)
}
