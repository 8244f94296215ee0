package frontend

import (
	"encoding/binary"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/ssa"

	"github.com/weft-gpu/weft/internal/ir"
)

// A table is a package variable that is never written.
type table struct {
	*ssa.Global
	info  *types.Info
	value ast.Expr                // nil if the variable is empty
	data  map[ast.Expr]*ir.Global // the parts without pointers, by their expressions
}

// global returns the address of a package variable.
func (f *function) global(g *ssa.Global) *ir.Value {
	if f.values[g] == nil {
		f.In(f.prologue, func() { f.values[g] = one(f.address(f.table(g))) })
	}
	return f.values[g][0]
}

func (f *function) address(t *table) *ir.Value {
	if reference(elem(t.Type())) != nil {
		return f.builtTable(t)
	}
	return f.tableAddress(t, elem(t.Type()), t.value)
}

func (f *function) table(g *ssa.Global) *table {
	if d := f.declaration(g.Pkg.Pkg, g.Pos()); d != nil {
		f.use(d, g.Object())
	}
	if t := f.tables[g]; t != nil {
		return t
	}
	const remedy = "pass it to the kernel as an argument"
	name, pkg := f.variableName(g), f.byTypes[g.Pkg.Pkg]
	if pkg == nil {
		f.refuse(fmt.Sprintf("package variable %s exists only on the host", name), remedy)
	}
	switch w := f.findWrite(g); {
	case w == nil:
	case w.certain && w.Parent() == f.fn:
		f.refuseAt(w.pos(), "a kernel cannot write to package variable "+name, "pass a slice to the kernel, and write to that")
	case w.certain:
		f.refuse(fmt.Sprintf("package variable %s is written at %s", name, f.shortPosition(w.pos())), remedy)
	default:
		f.refuse(fmt.Sprintf("package variable %s may be written through the reference taken at %s", name, f.shortPosition(w.pos())),
			"hand out a copy there, or "+remedy)
	}
	t := &table{Global: g, info: pkg.TypesInfo, data: map[ast.Expr]*ir.Global{}}
	for _, init := range pkg.TypesInfo.InitOrder {
		if slices.Contains(init.Lhs, g.Object().(*types.Var)) {
			if t.value = init.Rhs; len(init.Lhs) > 1 {
				f.refuseInitializer(t, init.Rhs)
			}
		}
	}
	// Such a variable is meant to be set, perhaps by the linker, unless it is only there for its methods.
	if typ := elem(g.Type()); t.value == nil && (sizes.Sizeof(typ) > 0 || reference(typ) != nil) {
		f.refuse(fmt.Sprintf("package variable %s has no initial value", name), "give it one, or "+remedy)
	}
	f.tables[g] = t
	return t
}

func (f *function) variableName(g *ssa.Global) string {
	return directories.ReplaceAllString(g.RelString(packageOf(f.fn)), "")
}

func (f *function) shortPosition(pos token.Pos) string {
	p := f.prog.Fset.Position(pos)
	return fmt.Sprintf("%s:%d", filepath.Base(p.Filename), p.Line)
}

func (f *function) refuseInitializer(t *table, e ast.Expr) {
	f.refuse(fmt.Sprintf("the initial value of package variable %s is not constant at %s", f.variableName(t.Global), f.shortPosition(e.Pos())),
		"write the values out, or compute them on the host and pass them in")
}

// tableAddress returns the address of e, which is all or part of t's value. A part with pointers is
// put together in a variable.
func (f *function) tableAddress(t *table, typ types.Type, e ast.Expr) *ir.Value {
	if reference(typ) != nil {
		return f.spill(f.tableValue(t, typ, e))
	}
	g := t.data[e]
	if g == nil {
		g = &ir.Global{Name: t.String(), Type: f.typeOf(typ)}
		if e != t.value {
			g.Name += fmt.Sprintf("#%d", len(t.data))
		}
		g.Data = make([]byte, g.Type.Size)
		t.data[e] = g
	}
	if e != nil {
		f.encode(t, typ, e, g.Data) // for each kernel, since that finds the other tables which it uses
	}
	return f.Emit(&ir.Instr{Op: ir.OpTable, Global: g}, ir.Ptr).Result()
}

// encode writes e, which holds no pointers, to data.
func (f *function) encode(t *table, typ types.Type, e ast.Expr, data []byte) {
	layout := f.typeOf(typ)
	put := func(part *ir.Type, c constant.Value, data []byte) {
		for i, bits := int64(0), constantBits(part, c); i < part.Size; i++ {
			data[i] = byte(bits >> (8 * i))
		}
	}
	e = t.unwrap(e)
	literal, _ := e.(*ast.CompositeLit)
	text, isText := t.bytes(e)
	switch c, other := t.info.Types[e].Value, f.namedTable(t, e); {
	case c != nil && is(typ, types.IsComplex):
		put(layout.Fields[0], constant.Real(c), data)
		put(layout.Fields[1], constant.Imag(c), data[layout.Offsets[1]:])
	case c != nil:
		put(layout, c, data)
	case literal != nil:
		for _, part := range t.elements(typ, literal) {
			_, offset := layout.Part(part.index)
			f.encode(t, part.typ, part.value, data[offset:])
		}
	case isText:
		copy(data, text)
	case other != nil:
		if other.value != nil {
			f.encode(other, typ, other.value, data)
		}
	case layout == ir.F32:
		binary.LittleEndian.PutUint32(data, math.Float32bits(float32(f.evaluate(t, e))))
	case layout == ir.F64:
		binary.LittleEndian.PutUint64(data, math.Float64bits(f.evaluate(t, e)))
	default:
		f.refuseInitializer(t, e)
	}
}

// tableValue builds e as a value of type typ.
func (f *function) tableValue(t *table, typ types.Type, e ast.Expr) *ir.Value {
	layout, tv := f.typeOf(typ), t.info.Types[e]
	switch inner := t.unwrap(e); {
	case tv.IsNil():
		return f.Zero(layout)
	case types.IsInterface(typ) && !types.IsInterface(tv.Type):
		return f.boxValue(types.Default(tv.Type), f.tableValue(t, types.Default(tv.Type), e))
	case tv.Value != nil:
		return f.constant(typ, tv.Value)
	case reference(typ) == nil:
		return f.Value(ir.OpLoad, layout, f.tableAddress(t, typ, e))
	case inner != e:
		return f.tableValue(t, typ, inner)
	}
	if other := f.namedTable(t, e); other != nil {
		return f.Value(ir.OpLoad, layout, f.address(other))
	}
	if fn, ok := t.object(e).(*types.Func); ok && fn.Signature().TypeParams() == nil {
		return f.closure(f.prog.FuncValue(fn))
	}
	if text, ok := t.bytes(e); ok {
		return f.tableSlice(t, typ, int64(len(text)), e)
	}
	switch e := e.(type) {
	case *ast.UnaryExpr:
		if e.Op != token.AND {
			break
		}
		if other := f.namedTable(t, e.X); other != nil {
			return f.address(other)
		}
		if _, isLiteral := ast.Unparen(e.X).(*ast.CompositeLit); isLiteral {
			return f.tableAddress(t, elem(typ), e.X)
		}
	case *ast.CallExpr:
		if fn, ok := t.object(e.Fun).(*types.Func); ok && objectKey(fn) == "errors.New" {
			return f.callFunction(f.prog.FuncValue(fn), f.tableValue(t, types.Typ[types.String], e.Args[0]))[0]
		}
	case *ast.CompositeLit:
		return f.tableLiteral(t, typ, e)
	}
	f.refuseInitializer(t, e)
	return nil
}

func (f *function) tableLiteral(t *table, typ types.Type, e *ast.CompositeLit) *ir.Value {
	switch u := typ.Underlying().(type) {
	case *types.Map:
		f.refuseInstruction(&ssa.MakeMap{})
	case *types.Pointer: // an element that leaves out its &T
		return f.tableAddress(t, u.Elem(), e)
	case *types.Slice:
		var n int64
		for _, part := range t.elements(typ, e) {
			n = max(n, part.index+1)
		}
		return f.tableSlice(t, typ, n, e)
	}
	layout := f.typeOf(typ)
	parts := make([]*ir.Value, layout.NumParts())
	for i := range parts {
		part, _ := layout.Part(int64(i))
		parts[i] = f.Zero(part)
	}
	for _, part := range t.elements(typ, e) {
		parts[part.index] = f.tableValue(t, part.typ, part.value)
	}
	return f.Value(ir.OpMake, layout, parts...)
}

func (f *function) tableSlice(t *table, typ types.Type, n int64, e ast.Expr) *ir.Value {
	return f.Value(ir.OpMake, ir.Slice, f.tableAddress(t, types.NewArray(elem(typ), n), e), f.int(n), f.int(n))
}

// An element is a field or an element that a composite literal gives.
type element struct {
	index int64
	typ   types.Type
	value ast.Expr
}

func (t *table) elements(typ types.Type, literal *ast.CompositeLit) []element {
	var list []element
	var index int64
	fields, _ := typ.Underlying().(*types.Struct)
	for _, e := range literal.Elts {
		if pair, keyed := e.(*ast.KeyValueExpr); keyed {
			if e = pair.Value; fields == nil {
				index = constantBits(ir.I64, t.info.Types[pair.Key].Value)
			} else {
				name := pair.Key.(*ast.Ident).Name
				index = int64(slices.IndexFunc(slices.Collect(fields.Fields()), func(v *types.Var) bool { return v.Name() == name }))
			}
		}
		if fields == nil {
			list = append(list, element{index, elem(typ), e})
		} else {
			list = append(list, element{index, fields.Field(int(index)).Type(), e})
		}
		index++
	}
	return list
}
