package frontend

import (
	"fmt"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/weft-gpu/weft/internal/ir"
)

// Whatever depends on an interface's dynamic type is a call of a typeSwitch: a function that
// compares the type's number with that of each type which the kernel boxes. Inlining folds it away.
type typeSwitch struct {
	*function
	// answer returns what the function gives for type t, or nil to give the zero value.
	answer func(s *function, t types.Type) *ir.Value
	cases  int         // how many of unit.boxed it has seen
	tests  []*ir.Instr // one for each type that has an answer
}

// dispatch calls the typeSwitch of that name, whose first argument is a type's number.
func (f *function) dispatch(name string, result *ir.Type, answer func(*function, types.Type) *ir.Value, args ...*ir.Value) *ir.Value {
	if f.named[name] == nil {
		s := f.helper(name, ir.Types(args), []*ir.Type{result})
		f.switches = append(f.switches, &typeSwitch{function: s, answer: answer})
	}
	return f.callDirect(f.named[name], args...)[0]
}

// extendSwitches adds the cases for the types and switches that are new.
func (u *unit) extendSwitches() {
	for i := 0; i < len(u.switches); i++ { // a case may make another switch
		s := u.switches[i]
		for ; s.cases < len(u.boxed); s.cases++ {
			t := u.boxed[s.cases]
			var answer *ir.Value
			arm := &ir.Block{}
			s.In(arm, func() {
				if answer = s.answer(s.function, t); answer != nil {
					s.Do(ir.OpReturn, answer)
				}
			})
			if answer != nil {
				test := s.If(s.Binary(ir.OpEq, s.Body.Params[0], s.typeNumber(t)))
				test.Blocks[0], s.tests = arm, append(s.tests, test)
				s.In(test.Blocks[1], func() { s.Break(test) })
			}
		}
	}
}

// closeSwitches ends the switches, and marks the name of each function that reaches one with the
// kernel's dynamic types: another kernel's version may differ.
func (u *unit) closeSwitches() {
	if len(u.switches) == 0 {
		return
	}
	var world strings.Builder
	for _, t := range u.boxed {
		world.WriteString(u.typeKey(t) + "\n")
	}
	callers := u.callers()
	suffix, marked := fmt.Sprintf("|%012x", hash(world.String())>>16), map[*ir.Func]bool{}
	var mark func(f *ir.Func)
	mark = func(f *ir.Func) {
		if !marked[f] {
			marked[f] = true
			f.Name += suffix
			for _, caller := range callers[f] {
				mark(caller)
			}
		}
	}
	for _, s := range u.switches {
		// A method that only one type has is known even if the value may be nil, which invoke has checked.
		if s.Results[0] == ir.Dyn && len(s.tests) == 1 {
			s.tests[0].Args[0] = s.Bool(true)
		}
		s.Do(ir.OpReturn, s.Zero(s.Results[0]))
		mark(s.Func)
	}
}

func (f *function) typeNumber(t types.Type) *ir.Value { return f.int(int64(hash(f.typeKey(t))>>1) | 1) }

func onlyPanics(v ssa.Value) bool {
	return !slices.ContainsFunc(referrers(v), func(in ssa.Instruction) bool { _, ok := in.(*ssa.Panic); return !ok })
}

// box makes an interface value, unless only panics use it: they take the plain value.
func (f *function) box(v *ssa.MakeInterface) *ir.Value {
	if onlyPanics(v) {
		return f.value(v.X)
	}
	return f.boxValue(v.X.Type(), f.value(v.X))
}

func (f *function) boxValue(t types.Type, x *ir.Value) *ir.Value {
	if !slices.ContainsFunc(f.boxed, func(known types.Type) bool { return types.Identical(known, t) }) {
		f.boxed = append(f.boxed, t)
	}
	if x.Type == ir.Ptr {
		return f.Value(ir.OpMake, iface, f.typeNumber(t), f.Zero(ir.Dyn), x)
	}
	return f.Value(ir.OpMake, iface, f.typeNumber(t), f.Value(ir.OpBox, ir.Dyn, x), f.Zero(ir.Ptr))
}

// unbox returns what the interface value x holds, which has type t.
func (f *function) unbox(t types.Type, x *ir.Value) *ir.Value {
	if f.typeOf(t) == ir.Ptr {
		return f.Extract(x, 2)
	}
	return f.Value(ir.OpUnbox, f.typeOf(t), f.Extract(x, 1))
}

// invoke calls a method of the interface value x. It goes through a closure, so that a type may
// wrap another of the same interface without a cycle of direct calls.
func (f *function) invoke(x *ir.Value, method *types.Func, args []*ir.Value) []*ir.Value {
	number := f.Extract(x, 0)
	f.Check(f.Binary(ir.OpNe, number, f.int(0)), ir.NilFault)
	sig := method.Signature()
	owner := sig.Recv().Type()
	bind := func(s *function, t types.Type) *ir.Value {
		if !types.Implements(t, owner.Underlying().(*types.Interface)) {
			return nil
		}
		target := s.prog.LookupMethod(t, method.Pkg(), method.Name())
		return s.closure(target, s.unbox(t, s.Body.Params[1]))
	}
	return f.callValue(f.dispatch(f.switchName("method "+method.Id()+" of", owner), ir.Dyn, bind, number, x), sig, args)
}

func (l *Lowerer) switchName(job string, t types.Type) string {
	return fmt.Sprintf("%s %s#%08x", job, typeName(t), uint32(hash(l.typeKey(t))))
}

func (f *function) assert(v *ssa.TypeAssert) []*ir.Value {
	x, want := f.value(v.X), v.AssertedType
	number := f.Extract(x, 0)
	var ok *ir.Value
	held := func() *ir.Value { return x }
	switch methods, _ := want.Underlying().(*types.Interface); {
	case methods == nil:
		ok = f.Binary(ir.OpEq, number, f.typeNumber(want))
		held = func() *ir.Value { return f.unbox(want, x) }
	case types.Implements(v.X.Type(), methods):
		ok = f.Binary(ir.OpNe, number, f.int(0))
	default:
		ok = f.dispatch(f.switchName("implements", want), ir.Bool, func(s *function, t types.Type) *ir.Value {
			if types.Implements(t, methods) {
				return s.Bool(true)
			}
			return nil
		}, number)
	}
	if !v.CommaOk {
		f.checkAssertion(v, ok, number)
	}
	// Also after a check: what a failed assertion would unbox has another type.
	result := f.either(ok, held, f.Zero(f.typeOf(want)))
	if v.CommaOk {
		return []*ir.Value{result, ok}
	}
	return one(result)
}

func (f *function) checkAssertion(v *ssa.TypeAssert, ok, number *ir.Value) {
	from, want := runtimeName(v.X.Type()), runtimeName(v.AssertedType)
	methods, _ := v.AssertedType.Underlying().(*types.Interface)
	text := func(t types.Type) string { return fmt.Sprintf("%s is %s, not %s", from, runtimeName(t), want) }
	if methods != nil {
		from = "interface"
		text = func(t types.Type) string {
			if missing, _ := types.MissingMethod(t, methods, true); missing != nil {
				return fmt.Sprintf("%s is not %s: missing method %s", runtimeName(t), want, missing.Name())
			}
			return ""
		}
	}
	var m message
	m.literal(fmt.Sprintf("interface conversion: %s is nil, not %s", from, want))
	if len(*v.Referrers()) == 0 { // go/ssa's test of a method value's receiver
		m.format = ir.NilFault
	}
	f.Check(f.Binary(ir.OpNe, number, f.int(0)), m.format)
	if methods == nil || !types.Implements(v.X.Type(), methods) {
		name := f.switchName("assert "+from+" to", v.AssertedType)
		cause := f.dispatch(name, ir.String, func(s *function, t types.Type) *ir.Value { return s.text(text(t)) }, number)
		f.Check(ok, "interface conversion: %s", f.Extract(cause, 0), f.Extract(cause, 1))
	}
}

// equalInterfaces compares x with y, which is the constant if either is.
func (f *function) equalInterfaces(x, y *ir.Value) *ir.Value {
	number := f.Extract(x, 0)
	isNil := f.Binary(ir.OpEq, number, f.int(0))
	if y.Const {
		return isNil
	}
	compare := func(s *function, t types.Type) *ir.Value {
		if !types.Comparable(t) {
			var m message
			m.literal("runtime error: comparing uncomparable type " + runtimeName(t))
			s.Check(s.Bool(false), m.format)
			return s.Bool(false)
		}
		unbox := func(i int) *ir.Value { return s.unbox(t, s.Body.Params[i]) }
		if s.typeOf(t).Holds(ir.KindDyn) {
			return s.callValue(s.equality(t), equalitySignature, []*ir.Value{unbox(1), unbox(2)})[0]
		}
		return s.equal(t, unbox(1), unbox(2))
	}
	// Either number would do, but what is known when compiling tends to stand on the right.
	known := f.Extract(y, 0)
	return f.either(f.Binary(ir.OpEq, number, known), func() *ir.Value {
		return f.Binary(ir.OpOr, isNil, f.dispatch("equal interfaces", ir.Bool, compare, known, x, y))
	}, f.Bool(false))
}

var equalitySignature = types.NewSignatureType(nil, nil, nil, nil, types.NewTuple(types.NewParam(0, nil, "", types.Typ[types.Bool])), false)

// equality returns a closure that compares two values of t, a type that holds interfaces. A direct
// call would be recursive.
func (f *function) equality(t types.Type) *ir.Value {
	outer := f.Builder
	f.Builder = f.newFunc(f.switchName("equal", t), []*ir.Type{f.typeOf(t), f.typeOf(t)}, []*ir.Type{ir.Bool})
	f.Do(ir.OpReturn, f.equal(t, f.Body.Params[0], f.Body.Params[1]))
	compare := f.Func
	f.Builder = outer
	return f.Emit(&ir.Instr{Op: ir.OpClosure, Func: compare}, ir.Dyn).Result()
}
