package frontend

import (
	"fmt"
	"go/constant"
	"go/token"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"

	"github.com/weft-gpu/weft/internal/ir"
)

// A message is the text of a check or a print, with the values that its verbs take.
type message struct {
	format string
	args   []*ir.Value
}

func (m *message) literal(s string) { m.format += strings.ReplaceAll(s, "%", "%%") }

func (m *message) verb(format string, args ...*ir.Value) {
	m.format, m.args = m.format+format, append(m.args, args...)
}

// describe adds x, which is the value of v, and reports whether it is of a basic type.
func (f *function) describe(m *message, v ssa.Value, x *ir.Value) bool {
	t := v.Type()
	joined, _ := v.(*ssa.BinOp)
	switch c, _ := v.(*ssa.Const); {
	case joined != nil && is(t, types.IsString):
		f.describe(m, joined.X, f.value(joined.X))
		f.describe(m, joined.Y, f.value(joined.Y))
	case c != nil && c.Value != nil && c.Value.Kind() == constant.String:
		m.literal(constant.StringVal(c.Value))
	case is(t, types.IsString):
		m.verb("%s", f.Extract(x, 0), f.Extract(x, 1))
	case is(t, types.IsBoolean):
		m.verb("%t", x)
	case is(t, types.IsUnsigned):
		m.verb("%u", f.Resize(x, ir.I64, false))
	case is(t, types.IsInteger):
		m.verb("%d", f.Resize(x, ir.I64, true))
	case is(t, types.IsFloat):
		m.verb(floatVerb(x.Type), x)
	case is(t, types.IsComplex):
		verb := floatVerb(x.Type.Fields[0])
		m.verb("("+verb+strings.ToUpper(verb)+"i)", f.Extract(x, 0), f.Extract(x, 1))
	default:
		return false
	}
	return true
}

// onlyShown reports whether the string v only becomes part of messages, in its own block.
func onlyShown(v interface {
	ssa.Value
	ssa.Instruction
}) bool {
	_, isNamed := types.Unalias(v.Type()).(*types.Named) // its methods would need the whole
	return !isNamed && !slices.ContainsFunc(referrers(v), func(in ssa.Instruction) bool {
		var shows bool
		switch in := in.(type) {
		case *ssa.Panic:
			shows = true
		case *ssa.Call:
			builtin, ok := in.Call.Value.(*ssa.Builtin)
			shows = ok && (builtin.Name() == "print" || builtin.Name() == "println")
		case *ssa.MakeInterface:
			shows = onlyPanics(in) && onlyShown(in)
		case *ssa.BinOp:
			shows = in.Op == token.ADD && onlyShown(in)
		}
		return !shows || in.Block() != v.Block()
	})
}

func floatVerb(t *ir.Type) string {
	if t == ir.F32 {
		return "%f"
	}
	return "%g"
}

func (f *function) print(operands []ssa.Value, values []*ir.Value, line bool) {
	var m message
	for i, v := range operands {
		if line && i > 0 {
			m.literal(" ")
		}
		if !f.describe(&m, v, values[i]) {
			f.refuse(fmt.Sprintf("printing a %s would show an address", typeName(v.Type())), "print numbers, bools and strings")
		}
	}
	if line {
		m.literal("\n")
	}
	f.Emit(&ir.Instr{Op: ir.OpPrint, Text: m.format, Args: m.args})
}

// rangeFaults has the Go compiler's words for the panics that go/ssa adds to a range over a function.
var rangeFaults = map[string]string{
	"yield function called after range loop exit": "runtime error: range function continued iteration after function for loop body returned false",
	"iterator call did not preserve panic":        "runtime error: range function recovered a loop body panic and did not resume panicking",
}

func (f *function) panic(in *ssa.Panic) {
	var m message
	v := in.X
	switch operand := v.(type) {
	case *ssa.MakeInterface:
		v = operand.X
	case *ssa.ChangeInterface:
		v = operand.X
	}
	// An interface that only feeds panics was left unboxed: see box.
	x := f.value(in.X)
	if boxed, ok := in.X.(*ssa.MakeInterface); ok && !onlyPanics(boxed) {
		x = f.unbox(v.Type(), x)
	}
	t := v.Type()
	named, _ := types.Unalias(t).(*types.Named)
	method := textMethod(t)
	switch {
	case runtimeError(v) != "":
		m.literal(runtimeError(v))
	case method != nil && types.IsInterface(t):
		s := f.invoke(x, method.Obj().(*types.Func), nil)[0]
		m.verb("%s", f.Extract(s, 0), f.Extract(s, 1))
	case method != nil:
		s := f.callFunction(f.prog.MethodValue(method), x)[0]
		m.verb("%s", f.Extract(s, 0), f.Extract(s, 1))
	case !f.describe(&m, v, x):
		f.refuse(fmt.Sprintf("a kernel cannot report a panic with a value of type %s", typeName(t)),
			"panic with a string, a number, or an error whose text is constant")
	case named != nil && is(t, types.IsString):
		m.format = runtimeName(t) + `("` + m.format + `")`
	case named != nil && is(t, types.IsComplex):
		m.format = runtimeName(t) + m.format
	case named != nil:
		m.format = runtimeName(t) + "(" + m.format + ")"
	}
	if len(m.args) > ir.MaxCheckArgs {
		f.refuse("a panic can join at most two strings that are not constant", "give println the parts, and then panic")
	}
	check := f.Check(f.Bool(false), m.format, m.args...)
	if in.Pos().IsValid() {
		check.Flags |= ir.Explicit
	} else if fault := rangeFaults[m.format]; fault != "" {
		check.Text = fault
	}
	f.Do(ir.OpUnreachable)
}

// textMethod returns t's Error or String method, by which a panic shows its value, or nil.
func textMethod(t types.Type) *types.Selection {
	methods := types.NewMethodSet(t)
	for _, name := range []string{"Error", "String"} {
		if method := methods.Lookup(nil, name); method != nil {
			sig := method.Type().(*types.Signature)
			if sig.Params().Len() == 0 && sig.Results().Len() == 1 && types.Identical(sig.Results().At(0).Type(), types.Typ[types.String]) {
				return method
			}
		}
	}
	return nil
}

// runtimeError returns the text of v if it is one of the errors that math/bits borrows from Go's
// run-time system, and otherwise "".
func runtimeError(v ssa.Value) string {
	if load, ok := v.(*ssa.UnOp); ok {
		if g, ok := load.X.(*ssa.Global); ok {
			switch g.String() {
			case "math/bits.divideError":
				return ir.DivideFault
			case "math/bits.overflowError":
				return "runtime error: integer overflow"
			}
		}
	}
	return ""
}

// runtimeName writes t as Go's run-time system does.
func runtimeName(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Basic:
		return types.Typ[t.Kind()].Name()
	case *types.Pointer:
		return "*" + runtimeName(t.Elem())
	case *types.Slice:
		return "[]" + runtimeName(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), runtimeName(t.Elem()))
	case *types.Interface:
		if t.Empty() {
			return "interface {}"
		}
	}
	return typeName(types.Unalias(t))
}
