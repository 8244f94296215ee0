package spirv

import (
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt"
)

// emitter writes one kernel.
//
// An integer of 8 or 16 bits, or a small float, stands in the low bits of a word, and whatever reads the others
// extends it first. A vector is its lanes.
type emitter struct {
	writer
	*plan
	module  *Module
	program *opt.Program
	pos     *ir.Pos // of the instruction being written

	values [][]value    // by ID
	homes  [][]variable // by ID, for the values that must outlast the code that they dominate
	floats [3]bool      // the widths that are computed with
	zero   value        // which the driver cannot see through

	controlState
	memoryState
	meetingState
}

// lack ends Compile.
func (e *emitter) lack(what, feature string) {
	panic(&opt.Lack{Refusal: opt.Refusal{Pos: e.pos, What: what + " needs Vulkan's " + feature, Remedy: "this device lacks it"}})
}

// need is use, but ends Compile if the device lacks the feature.
func (e *emitter) need(has bool, what, feature string, capabilities ...uint32) {
	if !has {
		e.lack(what, feature)
	}
	e.use(feature, capabilities...)
}

// use records that the module depends on an optional feature.
func (e *emitter) use(feature string, capabilities ...uint32) {
	e.module.Requires = appendNew(e.module.Requires, feature)
	for _, c := range capabilities {
		e.capability(c)
	}
}

func newEmitter(p *opt.Program, f *Features) *emitter {
	e := &emitter{writer: newWriter(), plan: newPlan(p, f), module: &Module{}, program: p}
	e.values, e.homes = make([][]value, e.f.NumValues()), make([][]variable, e.f.NumValues())
	e.frames, e.tables = map[*ir.Instr]*frame{}, map[*ir.Global]int64{}
	e.arrays, e.offsets = map[*ir.Value]uint32{}, map[*ir.Value]int64{}
	return e
}

func (e *emitter) kernel() {
	e.layOutMemory()
	e.sizeWorkgroup()
	e.function(e.main, e.program.Func.Name, nil, nil, func([]value) value {
		e.findZero()
		e.findLaneZero()
		e.declareVariables()
		e.prepareToMeet()
		e.whole()
		e.leaveGrid()
		return value{}
	})
	e.module.Words = e.words()
}

// register is the type that holds a scalar of type t.
func register(t *ir.Type) *ir.Type {
	switch {
	case t == ir.Ptr:
		return ir.I64
	case t != ir.Bool && t.Size < 4:
		return ir.I32
	}
	return t
}

// shape gives the type and the number of v's lanes.
func (e *emitter) shape(v *ir.Value) (*ir.Type, int) {
	switch t := v.Type; {
	case t.Kind == ir.KindVector:
		return register(t.Elem), int(t.Len)
	case t == ir.Ptr && isOffset(e.roots.Space(v)):
		return ir.I32, 1
	default:
		return register(t), 1
	}
}

// home returns the variables that hold v.
func (e *emitter) home(v *ir.Value) []variable {
	if e.homes[v.ID] == nil {
		t, n := e.shape(v)
		e.admit(t)
		for range n {
			e.homes[v.ID] = append(e.homes[v.ID], e.variable(t))
		}
	}
	return e.homes[v.ID]
}

func (e *emitter) save(v *ir.Value, lanes []value) {
	for i, home := range e.home(v) {
		e.set(home, lanes[i])
	}
}

// restore reads values from their homes, for the code that follows.
func (e *emitter) restore(values []*ir.Value) {
	for _, v := range values {
		e.values[v.ID] = nil
		e.values[v.ID] = e.lanes(v)
	}
}

func (e *emitter) bind(in *ir.Instr, lanes ...value) { e.values[in.Result().ID] = lanes }

// isAmbient reports whether op's result is so cheap that it is better found again than kept.
func isAmbient(op ir.Op) bool {
	return op == ir.OpArg || op == ir.OpArgAddr || op == ir.OpTable || op == ir.OpVar || op == ir.OpShared ||
		op >= ir.OpThreadIndex && op <= ir.OpWarp
}

func (e *emitter) lanes(v *ir.Value) (lanes []value) {
	switch {
	case v.Const:
		t, n := e.shape(v)
		e.admit(t)
		for range n {
			lanes = append(lanes, e.constant(t, v.Bits))
		}
	case e.values[v.ID] != nil:
		return e.values[v.ID]
	case isAmbient(v.Op()):
		return []value{e.ambient(v.Def)}
	default:
		for _, home := range e.home(v) {
			lanes = append(lanes, e.get(home))
		}
	}
	return lanes
}

func (e *emitter) scalar(v *ir.Value) value { return e.lanes(v)[0] }

func (e *emitter) ambient(in *ir.Instr) value {
	switch in.Op {
	case ir.OpArg:
		return e.argument(in)
	case ir.OpArgAddr, ir.OpTable, ir.OpVar, ir.OpShared:
		return e.root(in)
	}
	return e.resize(e.coordinate(in.Op, int(in.Int)), ir.I64)
}

// admit lets the module have values of a register's type.
func (e *emitter) admit(t *ir.Type) {
	if t == ir.F64 {
		e.need(e.features.Float64, "float64", "shaderFloat64", capFloat64)
	}
}

func (e *emitter) instructions(list []*ir.Instr) {
	for _, in := range list {
		e.instruction(in)
	}
}

func (e *emitter) instruction(in *ir.Instr) {
	if in.Pos != nil {
		e.pos = in.Pos
	}
	for _, v := range in.Results {
		t, _ := e.shape(v)
		e.admit(t)
	}
	switch op := in.Op; {
	case op.IsArithmetic():
		e.bind(in, e.arithmetic(in))
	case op.IsConstruct():
		e.construct(in)
	case op.Has(ir.Terminator):
		e.jump(in)
	case op.IsAtomic():
		e.atomic(in)
	case op == ir.OpFence:
		e.fence(in)
	case isAmbient(op):
		e.bind(in, e.ambient(in))
	case op.Has(ir.Convergent):
		e.collective(in)
	case op == ir.OpCheck:
		e.check(in)
	case op == ir.OpPrint:
		e.print(in)
	case op == ir.OpPoll:
		e.when(e.nonzero(e.faultWord()), e.exit)
	case op >= ir.OpSelect && op <= ir.OpExtract:
		e.bind(in, e.rearrange(in)...)
	default:
		e.memory(in)
	}
}

func (e *emitter) arithmetic(in *ir.Instr) value {
	switch x := in.Args[0]; {
	case in.Op >= ir.OpTrunc:
		return e.convert(in.Op, x, in.Result().Type)
	case in.Op >= ir.OpFastExp2:
		return e.approximate(in.Op, e.computed(x))
	case x.Type.IsFloat():
		return e.floating(in)
	case narrows(in):
		return e.hidden(e.integer(in))
	}
	return e.integer(in)
}

func (e *emitter) rearrange(in *ir.Instr) (lanes []value) {
	switch in.Op {
	case ir.OpExtract:
		return e.lanes(in.Args[0])[in.Int:][:1]
	case ir.OpMake:
		for _, part := range in.Args {
			lanes = append(lanes, e.scalar(part))
		}
		return lanes
	}
	cond, y := e.scalar(in.Args[0]), e.passed(in.Args[2], in.Result())
	for i, x := range e.passed(in.Args[1], in.Result()) {
		lanes = append(lanes, e.choose(cond, x, y[i]))
	}
	return lanes
}

// passed returns v in the form that its receiver has.
func (e *emitter) passed(v, receiver *ir.Value) []value {
	if v.Type == ir.Ptr && e.roots.Space(receiver) == opt.Generic {
		return []value{e.generic(v)}
	}
	return e.lanes(v)
}
