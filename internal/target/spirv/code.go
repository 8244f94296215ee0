package spirv

import (
	"math"

	"github.com/weft-gpu/weft/internal/ir"
)

// This file has shorthands for a function's instructions.

var (
	twoWords  = ir.Vector(ir.I32, 2)
	fourWords = ir.Vector(ir.I32, 4)
)

// raw writes an instruction with a result of any type, and returns its ID.
func (w *writer) raw(op opcode, typ uint32, operands ...uint32) uint32 {
	id := w.id()
	w.code = append(append(w.code, uint32(len(operands)+3)<<16|uint32(op), typ, id), operands...)
	return id
}

func ids(values []value) []uint32 {
	list := make([]uint32, len(values))
	for i, v := range values {
		list[i] = v.id
	}
	return list
}

func (w *writer) op(op opcode, t *ir.Type, args ...value) value {
	return value{w.raw(op, w.typeID(t), ids(args)...), t}
}

// ext writes an extended instruction whose result has the type of its first operand.
func (w *writer) ext(op extended, args ...value) value {
	return w.op(opExtInst, args[0].typ, append([]value{{id: w.glsl}, {id: uint32(op)}}, args...)...)
}

// binary writes a comparison, or an operation whose result has the type of x.
func (w *writer) binary(op opcode, x, y value) value {
	if op >= opLogicalEqual && op <= opFOrdLessThanEqual {
		return w.op(op, ir.Bool, x, y)
	}
	return w.op(op, x.typ, x, y)
}

// with is binary with a constant, given as bits.
func (w *writer) with(op opcode, x value, c int64) value {
	return w.binary(op, x, w.constant(x.typ, c))
}

func (w *writer) word(n int64) value { return w.constant(ir.I32, n) }

func (w *writer) truth(b bool) value {
	if b {
		return w.constant(ir.Bool, 1)
	}
	return w.constant(ir.Bool, 0)
}

func (w *writer) float(t *ir.Type, x float64) value {
	if t == ir.F32 {
		return w.constant(t, int64(math.Float32bits(float32(x))))
	}
	return w.constant(t, int64(math.Float64bits(x)))
}

func (w *writer) add(x, y value) value { return w.binary(opIAdd, x, y) }

func (w *writer) sub(x, y value) value { return w.binary(opISub, x, y) }

func (w *writer) or(x, y value) value { return w.binary(opBitwiseOr, x, y) }

func (w *writer) both(x, y value) value { return w.binary(opLogicalAnd, x, y) }

func (w *writer) either(x, y value) value { return w.binary(opLogicalOr, x, y) }

func (w *writer) not(x value) value { return w.op(opLogicalNot, ir.Bool, x) }

func (w *writer) isZero(x value) value { return w.with(opIEqual, x, 0) }

func (w *writer) nonzero(x value) value { return w.with(opINotEqual, x, 0) }

func (w *writer) mask(x value, bits int64) value { return w.with(opBitwiseAnd, x, bits) }

func (w *writer) shl(x value, n int64) value {
	if n == 0 {
		return x
	}
	return w.binary(opShiftLeftLogical, x, w.word(n))
}

func (w *writer) shr(x value, n int64) value {
	if n == 0 {
		return x
	}
	return w.binary(opShiftRightLogical, x, w.word(n))
}

func (w *writer) plus(x value, c int64) value {
	if c == 0 {
		return x
	}
	return w.with(opIAdd, x, c)
}

func (w *writer) choose(cond, x, y value) value { return w.op(opSelect, x.typ, cond, x, y) }

// onlyIf is x where cond holds, and otherwise zero.
func (w *writer) onlyIf(cond, x value) value { return w.choose(cond, x, w.constant(x.typ, 0)) }

func (w *writer) oneIf(cond value, t *ir.Type) value { return w.onlyIf(cond, w.constant(t, 1)) }

func (w *writer) convertBy(op opcode, x value, t *ir.Type) value {
	if x.typ == t {
		return x
	}
	return w.op(op, t, x)
}

func (w *writer) bitcast(x value, t *ir.Type) value { return w.convertBy(opBitcast, x, t) }

func (w *writer) bits(x value) value { return w.bitcast(x, ir.Int(x.typ.Size)) }

// resize truncates an integer, or extends it with zeros.
func (w *writer) resize(x value, t *ir.Type) value { return w.convertBy(opUConvert, x, t) }

func (w *writer) part(x value, i int) value {
	t, _ := x.typ.Part(int64(i))
	return w.op(opCompositeExtract, t, x, value{id: uint32(i)})
}

// halves splits 64 bits.
func (w *writer) halves(x value) (low, high value) {
	pair := w.bitcast(x, twoWords)
	return w.part(pair, 0), w.part(pair, 1)
}

func (w *writer) join(low, high value) value {
	return w.bitcast(w.op(opCompositeConstruct, twoWords, low, high), ir.I64)
}

// element is the address of a t within the array or structure at base.
func (w *writer) element(class uint32, t *ir.Type, base uint32, path ...value) value {
	return value{id: w.raw(opAccessChain, w.pointerType(class, w.typeID(t)), append([]uint32{base}, ids(path)...)...)}
}

func (w *writer) local(typ uint32, initial ...uint32) uint32 {
	id := w.id()
	w.variables.add(opVariable, append([]uint32{w.pointerType(classFunction, typ), id, classFunction}, initial...)...)
	return id
}

func (w *writer) variable(t *ir.Type) variable { return variable{w.local(w.typeID(t)), t} }

// holding returns a variable that is set to x here.
func (w *writer) holding(x value) variable {
	v := w.variable(x.typ)
	w.set(v, x)
	return v
}

func (w *writer) get(v variable) value { return w.op(opLoad, v.typ, value(v)) }

func (w *writer) set(v variable, x value) { w.code.add(opStore, v.id, x.id) }

func (w *writer) clear(variables ...variable) {
	for _, v := range variables {
		w.set(v, w.constant(v.typ, 0))
	}
}

// end gives the current block its terminator, unless it has one.
func (w *writer) end(op opcode, operands ...uint32) {
	if !w.ended {
		w.code.add(op, operands...)
		w.ended = true
	}
}

// begin starts a block, into which the one before falls.
func (w *writer) begin(label uint32) {
	w.end(opBranch, label)
	w.code.add(opLabel, label)
	w.ended = false
}

// branch writes an if. otherwise may be nil.
func (w *writer) branch(cond value, then, otherwise func()) {
	first, merge := w.id(), w.id()
	second := merge
	if otherwise != nil {
		second = w.id()
	}
	w.code.add(opSelectionMerge, merge, 0)
	w.end(opBranchConditional, cond.id, first, second)
	w.begin(first)
	if then(); otherwise != nil {
		w.end(opBranch, merge)
		w.begin(second)
		otherwise()
	}
	w.begin(merge)
}

func (w *writer) when(cond value, then func()) { w.branch(cond, then, nil) }

// unless is usual, or else what rare computes if cond holds.
func (w *writer) unless(cond, usual value, rare func() value) value {
	result := w.holding(usual)
	w.when(cond, func() { w.set(result, rare()) })
	return w.get(result)
}

// loop writes a loop whose body goes round again if it branches to next or falls through.
func (w *writer) loop(merge, next uint32, body func()) {
	header, first := w.id(), w.id()
	w.begin(header)
	// The optimiser has unrolled what it should, and some drivers' unrollers assume that counters never wrap.
	w.code.add(opLoopMerge, merge, next, loopDontUnroll)
	w.begin(first)
	body()
	w.begin(next)
	w.end(opBranch, header)
	w.begin(merge)
}

// repeat runs body until it gives true.
func (w *writer) repeat(body func() (done value)) {
	merge := w.id()
	w.loop(merge, w.id(), func() { w.when(body(), func() { w.end(opBranch, merge) }) })
}
