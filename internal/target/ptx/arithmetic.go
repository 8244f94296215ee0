package ptx

import (
	"fmt"

	"github.com/weft-gpu/weft/internal/ir"
)

// integerOps has each instruction, and whether it reads its operands as signed, unsigned or mere bits.
var integerOps = map[ir.Op]struct{ name, kind string }{
	ir.OpAdd: {"add", ""}, ir.OpSub: {"sub", ""}, ir.OpMul: {"mul.lo", ""},
	ir.OpMulHiS: {"mul.hi", "s"}, ir.OpMulHiU: {"mul.hi", "u"},
	ir.OpDivS: {"div", "s"}, ir.OpDivU: {"div", "u"}, ir.OpRemS: {"rem", "s"}, ir.OpRemU: {"rem", "u"},
	ir.OpMinS: {"min", "s"}, ir.OpMinU: {"min", "u"}, ir.OpMaxS: {"max", "s"}, ir.OpMaxU: {"max", "u"},
	ir.OpAnd: {"and", "b"}, ir.OpOr: {"or", "b"}, ir.OpXor: {"xor", "b"},
	ir.OpEq: {"setp.eq", "u"}, ir.OpNe: {"setp.ne", "u"},
	ir.OpLtS: {"setp.lt", "s"}, ir.OpLeS: {"setp.le", "s"}, ir.OpLtU: {"setp.lt", "u"}, ir.OpLeU: {"setp.le", "u"},
}

var floatOps = map[ir.Op]string{
	ir.OpFEq: "setp.eq", ir.OpFNe: "setp.neu", ir.OpFLt: "setp.lt", ir.OpFLe: "setp.le",
	ir.OpFAdd: "add.rn", ir.OpFSub: "sub.rn", ir.OpFMul: "mul.rn", ir.OpFDiv: "div.rn", ir.OpFMA: "fma.rn",
	ir.OpFNeg: "neg", ir.OpFAbs: "abs", ir.OpSqrt: "sqrt.rn",
	ir.OpFastExp2: "ex2.approx.ftz", ir.OpFastLog2: "lg2.approx.ftz", ir.OpFastSin: "sin.approx.ftz",
	ir.OpFastCos: "cos.approx.ftz", ir.OpFastRsqrt: "rsqrt.approx.ftz", ir.OpFastRcp: "rcp.approx.ftz",
}

var roundings = map[ir.Op]string{ir.OpFloor: "rmi", ir.OpCeil: "rpi", ir.OpFTrunc: "rzi", ir.OpRoundEven: "rni"}

func (e *emitter) arithmetic(in *ir.Instr) string {
	x, y := in.Args[0], in.Args[len(in.Args)-1]
	t, c := x.Type, classOfType(in.Result().Type)
	switch op := in.Op; {
	case op >= ir.OpTrunc:
		return e.convert(op, x, in.Result().Type)
	case op >= ir.OpShl && op <= ir.OpShrU:
		return e.shift(op, x, y)
	case op >= ir.OpPopCount && op <= ir.OpReverseBits:
		return e.countBits(op, x)
	case t == ir.Ptr:
		return e.get(c, integerOps[op].name+".u64", e.generic(x), e.generic(y))
	case t == ir.Bool && op == ir.OpXor && y.Is(1):
		return e.get(c, "not.pred", e.reg(x))
	case t == ir.Bool: // the optimiser turns comparisons of bools into xor
		return e.get(c, integerOps[op].name+".pred", e.reg(x), e.reg(y))
	case t.IsInt():
		return e.integer(op, c, x, y)
	case op == ir.OpRounded:
		return e.reg(x)
	case op == ir.OpFMin || op == ir.OpFMax:
		return e.extreme(op, t, e.operand(x), e.operand(y))
	case roundings[op] != "":
		return e.get(c, fmt.Sprintf("cvt.%s.%s.%[2]s", roundings[op], typed("f", t)), e.reg(x))
	case op == ir.OpFDiv && x.Const && ir.FloatValue(t, x.Bits) == 1:
		return e.get(c, "rcp.rn."+typed("f", t), e.reg(y))
	}
	operands := make([]string, len(in.Args))
	for i, arg := range in.Args {
		operands[i] = e.operand(arg)
	}
	return e.get(c, floatOps[in.Op]+"."+typed("f", t), operands...)
}

func (e *emitter) integer(op ir.Op, c class, x, y *ir.Value) string {
	name, kind, t := integerOps[op].name, integerOps[op].kind, x.Type
	switch kind {
	case "":
		return e.get(c, name+"."+typed("s", t), e.operand(x), e.operand(y))
	case "b":
		return e.get(c, name+"."+typed(kind, t), e.operand(x), e.operand(y))
	}
	a, b := e.extended(kind, x), e.extended(kind, y)
	switch {
	case name == "mul.hi" && t.Size < 4:
		return e.get(c, "shr.u32", e.get(c, "mul.lo.s32", a, b), itoa(int64(t.Bits())))
	case (name == "div" || name == "rem") && t == ir.I64:
		// Most operands are small, and 32-bit division is several times as fast.
		result, high := e.register(long), e.get(long, "shr.u64", e.get(long, "or.b64", a, b), "32")
		e.either(e.get(predicate, "setp.eq.u64", high, "0"), func() {
			short := e.get(word, name+".u32", e.get(word, "cvt.u32.u64", a), e.get(word, "cvt.u32.u64", b))
			e.op("cvt.u64.u32", result, short)
		}, func() { e.op(name+"."+kind+"64", result, a, b) })
		return result
	}
	return e.get(c, name+"."+typed(kind, t), a, b)
}

// shift relies on PTX, like Go, shifting everything out when the count is past the width.
func (e *emitter) shift(op ir.Op, x, count *ir.Value) string {
	n, c := e.extended("u", count), classOfType(x.Type)
	switch {
	case count.Type != ir.I64 || count.Const:
	case count.Op() == ir.OpSExt:
		n = e.extended("s", count.Arg(0))
	default:
		n = e.get(word, "cvt.u32.u64", e.get(long, "min.u64", n, "64"))
	}
	switch op {
	case ir.OpShl:
		return e.get(c, "shl."+typed("b", x.Type), e.operand(x), n)
	case ir.OpShrS:
		return e.get(c, "shr."+typed("s", x.Type), e.extended("s", x), n)
	}
	return e.get(c, "shr."+typed("u", x.Type), e.extended("u", x), n)
}

func (e *emitter) countBits(op ir.Op, x *ir.Value) string {
	t, c := x.Type, classOfType(x.Type)
	bits, spare := typed("b", t), int64(max(32-t.Bits(), 0))
	var n string
	switch op {
	case ir.OpReverseBits:
		return e.get(c, "shr."+bits, e.get(c, "brev."+bits, e.reg(x)), itoa(spare))
	case ir.OpPopCount:
		n = e.get(word, "popc."+bits, e.extended("u", x))
	case ir.OpLeadingZeros:
		n = e.get(word, "sub.s32", e.get(word, "clz."+bits, e.extended("u", x)), itoa(spare))
	default:
		n = e.get(word, "min.u32", e.get(word, "clz."+bits, e.get(c, "brev."+bits, e.reg(x))), itoa(int64(t.Bits())))
	}
	if c == long {
		return e.get(long, "cvt.u64.u32", n)
	}
	return n
}

// extreme is Go's min or max, where NaN wins.
func (e *emitter) extreme(op ir.Op, t *ir.Type, x, y string) string {
	name, c, f := "min.", classOfType(t), typed("f", t)
	if op == ir.OpFMax {
		name = "max."
	}
	if t == ir.F32 && e.module.arch >= 80 {
		return e.get(c, name+"NaN.f32", x, y)
	}
	nan := "0f7FC00000"
	if t == ir.F64 {
		nan = "0d7FF8000000000001"
	}
	return e.get(c, "selp."+f, nan, e.get(c, name+f, x, y), e.get(predicate, "setp.nan."+f, x, y))
}

func (e *emitter) convert(op ir.Op, x *ir.Value, to *ir.Type) string {
	from, c, kind := x.Type, classOfType(to), "s"
	if op == ir.OpZExt || op == ir.OpUToF || op == ir.OpFToU {
		kind = "u"
	}
	switch {
	case op == ir.OpBitcast, op == ir.OpTrunc && from != ir.I64:
		return e.reg(x)
	case op == ir.OpTrunc:
		return e.get(word, "cvt.u32.u64", e.reg(x))
	case from == ir.Bool:
		return e.get(c, "selp."+c.String(), "1", "0", e.reg(x))
	case op == ir.OpSExt || op == ir.OpZExt:
		return e.get(c, fmt.Sprintf("cvt.%s.%s%d", typed(kind, to), kind, from.Bits()), e.reg(x))
	case op == ir.OpSToF || op == ir.OpUToF:
		return e.get(c, "cvt.rn."+typed("f", to)+"."+typed(kind, from), e.extended(kind, x))
	case op == ir.OpFConv:
		return e.convertFloat(e.reg(x), from, to)
	}
	n := e.get(c, "cvt.rzi."+typed(kind, to)+"."+typed("f", from), e.reg(x))
	if from == ir.F64 || to == ir.I64 { // only these do not give 0 for NaN
		n = e.get(c, "selp."+c.String(), "0", n, e.get(predicate, "setp.nan."+typed("f", from), e.reg(x), e.reg(x)))
	}
	switch {
	case to.Size >= 4:
		return n
	case kind == "u":
		return e.get(c, "min.u32", n, itoa(1<<to.Bits()-1))
	}
	return e.get(c, "max.s32", e.get(c, "min.s32", n, itoa(1<<(to.Bits()-1)-1)), itoa(-1<<(to.Bits()-1)))
}

func (e *emitter) convertFloat(x string, from, to *ir.Type) string {
	switch {
	case from == ir.F64:
		return e.get(word, "cvt.rn.f32.f64", x)
	case to == ir.F64:
		return e.get(long, "cvt.f64.f32", x)
	case from == ir.F16:
		return e.get(word, "cvt.f32.f16", e.get(half, "cvt.u16.u32", x))
	case from == ir.BF16:
		return e.get(word, "shl.b32", x, "16")
	case to == ir.F16 || e.module.arch >= 80:
		return e.get(word, "cvt.u32.u16", e.get(half, "cvt.rn."+to.String()+".f32", x))
	}
	odd := e.get(word, "bfe.u32", x, "16", "1")
	rounded := e.get(word, "shr.u32", e.get(word, "add.s32", e.get(word, "add.s32", x, odd), "0x7fff"), "16")
	return e.get(word, "selp.b32", "0x7fff", rounded, e.get(predicate, "setp.nan.f32", x, x))
}
