package spirv

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/weft-gpu/weft/internal/ir"
)

// NVIDIA's driver 580 miscompiles some patterns once it has recognised them, so they get a zero that it cannot see through:
//
//   - numbers of 1, 8 or 16 bits, as in (x & 1) * y, a swap of two bytes, or an unsigned division of what was an int8
//   - a conversion to float16 and back, and one to 64 bits of which 32 are used
//   - a loop whose counter wraps before it equals its end

// findZero must be called at the top of the entry point. A State is aligned.
func (e *emitter) findZero() {
	address := e.header(ir.I32, unsafe.Offsetof(Header{}.Fault))
	e.zero = e.binary(opIMul, e.mask(address, 3), address)
}

// hidden is the integer x, of which the driver then knows nothing.
func (e *emitter) hidden(x value) value {
	if x.typ == ir.I64 {
		return e.add(x, e.join(e.zero, e.zero))
	}
	return e.add(x, e.zero)
}

func (e *emitter) hiddenMask(x value, bits int64) value {
	return e.binary(opBitwiseAnd, x, e.hidden(e.constant(x.typ, bits)))
}

// narrows tells whether an instruction cuts a number down to 1, 8 or 16 bits.
func narrows(in *ir.Instr) bool {
	if !in.Result().Type.IsInt() || len(in.Args) != 2 {
		return false
	}
	most := atMost(in.Result())
	return (most == 1 || most == math.MaxUint8 || most == math.MaxUint16) && most < atMost(in.Args[0])
}

// isCounter tells whether v is a loop's variable, or the next value of one.
func isCounter(v *ir.Value) bool {
	if v.Op() == ir.OpAdd && v.Arg(1).Const {
		v = v.Arg(0)
	}
	return v.Def == nil && !v.Const
}

// atMost follows masks, changes of width and constant shifts. It takes negative numbers as unsigned.
func atMost(v *ir.Value) uint64 {
	whole, op := ir.Unsigned(v.Type, -1), v.Op()
	if op == ir.OpZExt && v.Arg(0).Type.IsInt() || op == ir.OpSExt || op == ir.OpTrunc {
		return min(atMost(v.Arg(0)), whole)
	}
	if v.Def == nil || !op.IsArithmetic() || len(v.Def.Args) != 2 || !v.Arg(1).Const {
		return whole
	}
	switch c := ir.Unsigned(v.Arg(1).Type, v.Arg(1).Bits); op {
	case ir.OpAnd:
		return c & (1<<bits.Len64(atMost(v.Arg(0))) - 1)
	case ir.OpShrU, ir.OpShrS:
		return atMost(v.Arg(0)) >> c
	}
	return whole
}

// maySwapBytes tells whether x and y are parts of one number, which have moved 8 bits each way.
func maySwapBytes(x, y *ir.Value) bool {
	first, up := shiftedFrom(x)
	second, down := shiftedFrom(y)
	return first == second && (up-down == 16 || down-up == 16)
}

// shiftedFrom follows masks, changes of width and constant shifts back to their source, and sums the shifts to the left.
func shiftedFrom(v *ir.Value) (source *ir.Value, shift int64) {
	for ; ; v = v.Arg(0) {
		switch op := v.Op(); {
		case op == ir.OpZExt || op == ir.OpSExt || op == ir.OpTrunc:
		case op != ir.OpAnd && op != ir.OpMul && op != ir.OpShl && op != ir.OpShrU && op != ir.OpShrS || !v.Arg(1).Const:
			return v, shift
		case op == ir.OpMul:
			shift += int64(bits.TrailingZeros64(uint64(v.Arg(1).Bits)))
		case op == ir.OpShl:
			shift += v.Arg(1).Bits
		case op != ir.OpAnd:
			shift -= v.Arg(1).Bits
		}
	}
}
