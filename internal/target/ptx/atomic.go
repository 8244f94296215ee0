package ptx

import (
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt"
)

var (
	orderNames = [...]string{".relaxed", ".acquire", ".release", ".acq_rel", ".acq_rel"}
	scopeNames = [...]string{".cta", ".gpu", ".sys"}
)

var atomicOps = map[ir.Op]struct {
	name, kind string
}{
	ir.OpAtomicSwap: {"exch", "b"}, ir.OpAtomicCAS: {"cas", "b"}, ir.OpAtomicAdd: {"add", "u"},
	ir.OpAtomicMinS: {"min", "s"}, ir.OpAtomicMinU: {"min", "u"}, ir.OpAtomicMaxS: {"max", "s"}, ir.OpAtomicMaxU: {"max", "u"},
	ir.OpAtomicAnd: {"and", "b"}, ir.OpAtomicOr: {"or", "b"}, ir.OpAtomicXor: {"xor", "b"},
}

// choice reads an order or a scope, of which there are n. Anything unclear is the strongest.
func choice(v *ir.Value, n int) int {
	if v.Const && v.Bits >= 0 && v.Bits < int64(n) {
		return int(v.Bits)
	}
	return n - 1
}

// atomicAccess is an atomic operation with its operands in registers.
type atomicAccess struct {
	*emitter
	what            ir.Op
	typ             *ir.Type
	class           class
	order           int
	scope, space    string
	address, result string
	values          []string
	wanted          bool
}

func (e *emitter) atomic(in *ir.Instr) {
	n := len(in.Args)
	a := atomicAccess{emitter: e, what: in.Op, order: choice(in.Args[n-2], len(orderNames)), scope: scopeNames[choice(in.Args[n-1], len(scopeNames))]}
	if a.order == ir.OrderSeqCst {
		e.op("fence.sc" + a.scope)
	} else if in.Op == ir.OpFence && a.order != ir.OrderRelaxed {
		e.op("fence.acq_rel" + a.scope)
	}
	if in.Op == ir.OpFence {
		return
	}
	p, space := in.Args[0], e.roots.Space(in.Args[0])
	a.typ = slices.Concat(in.Results, in.Args[1:])[0].Type
	a.class, a.space, a.address = classOfType(a.typ), spaceNames[space], e.address(p)
	a.result = e.register(a.class)
	for _, v := range in.Args[1 : n-2] {
		a.values = append(a.values, e.reg(v))
	}
	if len(in.Results) > 0 {
		e.bind(in, a.result)
		a.wanted = e.used[in.Result().ID]
	}
	switch space {
	case opt.Local, opt.Arguments:
		a.private()
	case opt.Generic:
		e.either(e.get(predicate, "isspacep.local", e.reg(p)), a.private, a.public)
	default:
		a.public()
	}
}

// private works on the thread's own memory, where PTX has no atomics.
func (a *atomicAccess) private() {
	bits := a.space + "." + a.class.String()
	a.op("ld"+bits, a.result, a.address)
	if a.what != ir.OpAtomicLoad {
		a.op("st"+bits, a.address, a.updated())
	}
}

// updated computes the new value from the old one in result.
func (a *atomicAccess) updated() string {
	v, bits := a.values[0], a.class.String()
	switch {
	case a.what == ir.OpAtomicStore || a.what == ir.OpAtomicSwap:
		return v
	case a.what == ir.OpAtomicCAS:
		return a.get(a.class, "selp."+bits, a.values[1], a.result, a.get(predicate, "setp.eq."+bits, a.result, v))
	case a.typ.IsInt():
		return a.get(a.class, atomicOps[a.what].name+"."+typed(atomicOps[a.what].kind, a.typ), a.result, v)
	case a.what == ir.OpAtomicAdd:
		return a.get(a.class, "add.rn."+typed("f", a.typ), a.result, v)
	case a.what == ir.OpAtomicMinS:
		return a.extreme(ir.OpFMin, a.typ, a.result, v)
	}
	return a.extreme(ir.OpFMax, a.typ, a.result, v)
}

// qualifiers has the given order if the operation is not relaxed.
func (a *atomicAccess) qualifiers(order int) string {
	if a.order == ir.OrderRelaxed {
		order = ir.OrderRelaxed
	}
	return orderNames[order] + a.scope + a.space + "."
}

func (a *atomicAccess) public() {
	switch bits := a.class.String(); {
	case a.what == ir.OpAtomicLoad:
		a.op("ld"+a.qualifiers(ir.OrderAcquire)+bits, a.result, a.address)
	case a.what == ir.OpAtomicStore:
		a.op("st"+a.qualifiers(ir.OrderRelease)+bits, a.address, a.values[0])
	case a.typ.IsFloat() && (a.what == ir.OpAtomicMinS || a.what == ir.OpAtomicMaxS):
		a.retry()
	case a.typ == ir.F32 && a.what == ir.OpAtomicAdd && a.space != spaceNames[opt.Shared]:
		// The hardware flushes subnormals here. None can arise or matter with an addend from 2⁻¹⁰⁰ up.
		tiny := a.get(predicate, "setp.lt.f32", a.get(word, "abs.f32", a.values[0]), "0f0D800000")
		a.either(tiny, a.retry, a.native)
	default:
		a.native()
	}
}

func (a *atomicAccess) native() {
	op := atomicOps[a.what]
	typ, swaps := typed(op.kind, a.typ), a.what == ir.OpAtomicSwap || a.what == ir.OpAtomicCAS
	if swaps {
		typ = a.class.String()
	}
	name := a.qualifiers(a.order) + op.name + "." + typ
	if a.wanted || swaps || a.order != ir.OrderRelaxed {
		a.op("atom"+name, append([]string{a.result, a.address}, a.values...)...)
	} else {
		a.op("red"+name, a.address, a.values[0])
	}
}

// retry is a loop of compare-and-swap.
func (a *atomicAccess) retry() {
	bits, top, end := a.class.String(), a.label(), a.label()
	a.op("ld"+a.qualifiers(ir.OrderRelaxed)+bits, a.result, a.address)
	a.mark(top)
	updated := a.updated()
	if a.order == ir.OrderRelaxed { // nobody can tell whether the same bits were written
		a.op("@"+a.get(predicate, "setp.eq."+bits, updated, a.result)+" bra", end)
	}
	seen := a.get(a.class, "atom"+a.qualifiers(a.order)+"cas."+bits, a.address, a.result, updated)
	lost := a.get(predicate, "setp.ne."+bits, seen, a.result)
	a.op("mov."+bits, a.result, seen)
	a.op("@"+lost+" bra", top)
	a.mark(end)
}
