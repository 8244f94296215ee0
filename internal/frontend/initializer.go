package frontend

import (
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
)

// unwrap returns e without parentheses, and without the conversions that only change a type's name.
func (t *table) unwrap(e ast.Expr) ast.Expr {
	e = ast.Unparen(e)
	operand := t.converted(e)
	if operand == nil || t.info.Types[e].Value != nil ||
		!types.IdenticalIgnoreTags(t.info.TypeOf(e).Underlying(), t.info.TypeOf(operand).Underlying()) {
		return e
	}
	return t.unwrap(operand)
}

// converted returns the operand of e if that is a conversion, and otherwise nil.
func (t *table) converted(e ast.Expr) ast.Expr {
	if call, ok := e.(*ast.CallExpr); ok && t.info.Types[call.Fun].IsType() {
		return call.Args[0]
	}
	return nil
}

// bytes returns the text of e if that converts a constant string to a slice of bytes.
func (t *table) bytes(e ast.Expr) (text string, ok bool) {
	c := t.info.Types[t.converted(e)].Value
	if c == nil || c.Kind() != constant.String || !isBytes(t.info.TypeOf(e)) {
		return "", false
	}
	return constant.StringVal(c), true
}

// object returns what e names, or nil if e is not a name.
func (t *table) object(e ast.Expr) types.Object {
	switch e := ast.Unparen(e).(type) {
	case *ast.Ident:
		return t.info.Uses[e]
	case *ast.SelectorExpr:
		if t.info.Selections[e] == nil {
			return t.info.Uses[e.Sel]
		}
	}
	return nil
}

// namedTable returns the table that e names, or nil.
func (f *function) namedTable(t *table, e ast.Expr) *table {
	v, ok := t.object(e).(*types.Var)
	if !ok {
		return nil
	}
	return f.table(f.prog.Package(v.Pkg()).Var(v.Name()))
}

// evaluate returns the float e, which is part of t's value. It knows only the operations that are
// correctly rounded, so that every machine generates the same bits.
func (f *function) evaluate(t *table, e ast.Expr) float64 {
	if !is(t.info.TypeOf(e), types.IsFloat) {
		f.refuseInitializer(t, e)
	}
	x := f.unrounded(t, ast.Unparen(e))
	switch {
	case math.IsNaN(x):
		return math.NaN()
	case f.typeOf(t.info.TypeOf(e)).Size == 4:
		return float64(float32(x))
	}
	return x
}

func (f *function) unrounded(t *table, e ast.Expr) float64 {
	if c := t.info.Types[e].Value; c != nil {
		x, _ := constant.Float64Val(c)
		return x + 0 // a constant that underflows has no sign
	}
	if other := f.namedTable(t, e); other != nil {
		return f.evaluate(other, other.value)
	}
	if operand := t.converted(e); operand != nil {
		return f.evaluate(t, operand)
	}
	switch e := e.(type) {
	case *ast.UnaryExpr:
		if e.Op == token.SUB {
			return -f.evaluate(t, e.X)
		}
	case *ast.BinaryExpr:
		switch x, y := f.evaluate(t, e.X), f.evaluate(t, e.Y); e.Op {
		case token.ADD:
			return x + y
		case token.SUB:
			return x - y
		case token.MUL:
			return x * y
		default:
			return x / y
		}
	case *ast.CallExpr:
		switch fn, _ := t.object(e.Fun).(*types.Func); {
		case fn == nil:
		case objectKey(fn) == "math.NaN":
			return math.NaN()
		case objectKey(fn) == "math.Sqrt":
			return math.Sqrt(f.evaluate(t, e.Args[0]))
		case objectKey(fn) == "math.Inf" && t.info.Types[e.Args[0]].Value != nil:
			return math.Inf(constant.Sign(t.info.Types[e.Args[0]].Value))
		}
	}
	f.refuseInitializer(t, e)
	return 0
}
