package spirv

import (
	"math/bits"
	"unsafe"

	"github.com/weft-gpu/weft/internal/ir"
)

// NVIDIA's driver 580 gets three patterns wrong once it has recognised them, so they are hidden from it:
//
//   - It computes zero for a swap of two bytes.
//   - It takes the wrong case of (x & 1) * y.
//   - It drops a conversion to float16 and back.

// never is false, which the driver cannot know.
func (e *emitter) never() value {
	return e.with(opIEqual, e.header(ir.I32, unsafe.Offsetof(Header{}.Program)), -1)
}

// hidden is the integer x, but the driver cannot know that.
func (e *emitter) hidden(x value) value { return e.add(x, e.resize(e.oneIf(e.never(), ir.I32), x.typ)) }

// extractsBit tells whether an instruction's result is one bit of its operand.
func extractsBit(in *ir.Instr) bool {
	return in.Result().Type.IsInt() && len(in.Args) == 2 && atMost(in.Result()) == 1 && atMost(in.Args[0]) > 1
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
