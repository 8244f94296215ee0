package frontend

import (
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/weft-gpu/weft/internal/ir"
)

func (f *function) alloc(v *ssa.Alloc) *ir.Value {
	t := f.typeOf(elem(v.Type()))
	if !f.hoisted[v] {
		return f.Var(t)
	}
	p := f.outerVar(t)
	f.Emit(&ir.Instr{Op: ir.OpClear, Type: t, Args: []*ir.Value{p}})
	return p
}

// outerVar makes a variable that the whole function sees.
func (f *function) outerVar(t *ir.Type) (p *ir.Value) {
	f.In(f.prologue, func() { p = f.Var(t) })
	return p
}

// spill returns the address of a new variable that holds v.
func (f *function) spill(v *ir.Value) *ir.Value {
	p := f.Var(v.Type)
	f.Do(ir.OpStore, p, v)
	return p
}

// pointer returns the operand v, checked for nil unless it is plainly an address.
func (f *function) pointer(v ssa.Value) *ir.Value {
	p := f.value(v)
	switch v.(type) {
	case *ssa.Alloc, *ssa.FieldAddr, *ssa.IndexAddr, *ssa.Global:
		return p
	case *ssa.FreeVar:
		if f.fn.Parent() != nil { // a method value binds its receiver instead of a variable
			return p
		}
	}
	if !isLoopVariable(v) {
		f.checkPointer(p)
	}
	return p
}

func (f *function) checkPointer(p *ir.Value) {
	f.Check(f.Binary(ir.OpNe, p, f.Zero(ir.Ptr)), ir.NilFault)
}

func (f *function) load(v *ssa.UnOp) *ir.Value {
	t := f.typeOf(v.Type())
	if runtimeError(v) != "" {
		return f.Zero(t)
	}
	if from := reinterpreted(v.X); from != nil {
		x := f.Value(ir.OpLoad, f.typeOf(from), f.pointer(v.X))
		if x.Type != t {
			return f.Value(ir.OpBitcast, t, x)
		}
		return x
	}
	return f.Value(ir.OpLoad, t, f.pointer(v.X))
}

// reinterpreted returns the type of x if v is (*T)(unsafe.Pointer(&x)) and is only read, where x
// and T are numbers of one size. That needs no pointer that lies about its type.
func reinterpreted(v ssa.Value) types.Type {
	outer, ok := v.(*ssa.Convert)
	if !ok {
		return nil
	}
	inner, ok := outer.X.(*ssa.Convert)
	if !ok || !pointsToNumber(outer) || !pointsToNumber(inner.X) {
		return nil
	}
	from := elem(inner.X.Type())
	isOther := func(in ssa.Instruction) bool { _, isLoad := in.(*ssa.UnOp); return !isLoad }
	if sizes.Sizeof(from) != sizes.Sizeof(elem(v.Type())) || slices.ContainsFunc(referrers(v), isOther) {
		return nil
	}
	return from
}

func pointsToNumber(v ssa.Value) bool {
	p, ok := v.Type().Underlying().(*types.Pointer)
	return ok && is(p.Elem(), types.IsInteger|types.IsFloat)
}

func (f *function) store(in *ssa.Store) {
	v, p := f.value(in.Val), f.pointer(in.Addr)
	if v.Const && v.Type.HasParts() {
		f.Emit(&ir.Instr{Op: ir.OpClear, Type: v.Type, Args: []*ir.Value{p}})
	} else {
		f.Do(ir.OpStore, p, v)
	}
}

// A bound is an index or a slice expression's limit, widened to 64 bits.
type bound struct {
	*ir.Value
	unsigned bool
}

// bound returns the operand v, or omitted if there is none.
func (f *function) bound(v ssa.Value, omitted *ir.Value) bound {
	switch v := v.(type) {
	case nil:
		return bound{Value: omitted}
	case *ssa.Const:
		return bound{f.int(constantBits(ir.I64, v.Value)), !isSigned(v.Type())}
	}
	return bound{f.Resize(f.value(v), ir.I64, isSigned(v.Type())), !isSigned(v.Type())}
}

// checkBound checks that "x op limit" holds, where op is OpLtU or OpLeU.
func (f *function) checkBound(op ir.Op, x bound, limit *ir.Value, fault string) {
	if op == ir.OpLeU && (x.Value == limit || x.Is(0)) || x.Const && limit.Const && uint64(x.Bits) < uint64(limit.Bits) {
		return
	}
	if x.unsigned {
		fault = strings.Replace(fault, "%d", "%u", 1)
	}
	f.Check(f.Binary(op, x.Value, limit), fault, x.Value, limit)
}

func (f *function) checkedIndex(v ssa.Value, length *ir.Value) *ir.Value {
	i := f.bound(v, nil)
	f.checkBound(ir.OpLtU, i, length, ir.IndexFault)
	return i.Value
}

func (f *function) indexAddr(v *ssa.IndexAddr) *ir.Value {
	key := [2]ssa.Value{v.X, v.Index}
	if f.addresses[key] == nil { // a[i] += x asks twice
		var base, length *ir.Value
		if f.typeOf(v.X.Type()) == ir.Slice {
			base, length = f.parts(f.value(v.X))
		} else {
			base, length = f.pointer(v.X), f.int(f.typeOf(elem(v.X.Type())).Len)
		}
		f.addresses[key] = f.Index(f.typeOf(elem(v.Type())), base, f.checkedIndex(v.Index, length))
	}
	return f.addresses[key]
}

// keepArray puts the array v in memory if an index into it varies. Doing so at each use would copy
// the array in every iteration of a range loop.
func (f *function) keepArray(v ssa.Value) {
	if !slices.ContainsFunc(referrers(v), func(in ssa.Instruction) bool {
		index, ok := in.(*ssa.Index)
		return ok && !isConstant(index.Index)
	}) {
		return
	}
	if load, ok := v.(*ssa.UnOp); ok && load.Op == token.MUL {
		if g, ok := load.X.(*ssa.Global); ok {
			f.arrays[v] = f.global(g)
			return
		}
	}
	f.arrays[v] = f.outerVar(f.typeOf(v.Type()))
	f.Do(ir.OpStore, f.arrays[v], f.value(v))
}

func isConstant(v ssa.Value) bool {
	_, ok := v.(*ssa.Const)
	return ok
}

func (f *function) index(v *ssa.Index) *ir.Value {
	x, t := f.value(v.X), f.typeOf(v.Type())
	if is(v.X.Type(), types.IsString) {
		start, length := f.parts(x)
		return f.Value(ir.OpStringByte, t, f.Binary(ir.OpAdd, start, f.checkedIndex(v.Index, length)))
	}
	i := f.checkedIndex(v.Index, f.int(x.Type.Len))
	switch {
	case x.Const || i.Const && uint64(i.Bits) >= uint64(x.Type.Len):
		return f.Zero(t)
	case i.Const:
		return f.Extract(x, i.Bits)
	}
	return f.Value(ir.OpLoad, t, f.Index(t, f.arrays[v.X], i))
}

func (f *function) slice(v *ssa.Slice) *ir.Value {
	var base, length, capacity *ir.Value
	highFault, maxFault := ir.SliceLenFault, ir.Slice3LenFault
	switch x := f.value(v.X); x.Type {
	case ir.String:
		base, length = f.parts(x)
		capacity = length
	case ir.Slice:
		base, length = f.parts(x)
		capacity = f.Extract(x, 2)
		highFault, maxFault = ir.SliceCapFault, ir.Slice3CapFault
	default:
		base, length = f.pointer(v.X), f.int(f.typeOf(elem(v.X.Type())).Len)
		capacity = length
	}
	low, high, limit := f.bound(v.Low, f.int(0)), f.bound(v.High, length), f.bound(v.Max, capacity)
	switch made, _ := v.X.(*ssa.Alloc); {
	case made != nil && made.Comment == "makeslice":
		if !high.Const {
			f.Check(f.Binary(ir.OpLeS, f.int(0), high.Value), "runtime error: makeslice: len out of range")
		}
		f.Check(f.Binary(ir.OpLeU, high.Value, capacity), "runtime error: makeslice: cap out of range")
	case v.Max != nil:
		f.checkBound(ir.OpLeU, limit, capacity, maxFault)
		f.checkBound(ir.OpLeU, high, limit.Value, ir.Slice3HighFault)
		f.checkBound(ir.OpLeU, low, high.Value, ir.Slice3LowFault)
	default:
		if v.High != nil {
			f.checkBound(ir.OpLeU, high, capacity, highFault)
		}
		f.checkBound(ir.OpLeU, low, high.Value, ir.SliceLowFault)
	}

	rest := func(end bound) *ir.Value {
		if low.Is(0) {
			return end.Value
		}
		return f.Binary(ir.OpSub, end.Value, low.Value)
	}
	if base.Type != ir.Ptr {
		return f.pair(f.Binary(ir.OpAdd, base, low.Value), rest(high))
	}
	return f.Value(ir.OpMake, ir.Slice, f.Index(f.typeOf(elem(v.Type())), base, low.Value), rest(high), rest(limit))
}

// nextRune steps a range loop over s, whose next offset is at p. It returns whether there was a
// rune, its offset and the rune.
func (f *function) nextRune(s, p *ir.Value) []*ir.Value {
	at := f.Value(ir.OpLoad, ir.I64, p)
	decoded := f.runtime("DecodeRune", s, at)
	f.Do(ir.OpStore, p, decoded[1])
	return []*ir.Value{f.Binary(ir.OpLtS, at, f.Extract(s, 1)), at, decoded[0]}
}
