package frontend

import (
	"maps"
	"slices"
	"strings"

	"github.com/weft-gpu/weft/internal/ir"
)

// Constant memory holds no pointers, so each thread builds the tables that have some when it starts.
// It builds each once, for pointers into a table to be equal wherever they are taken, and the
// functions that reach one take its address as a parameter.

// A built is a table with pointers, and the function that fills it.
type built struct {
	*table
	fill *ir.Func
}

// builtTable returns the address of t.
func (f *function) builtTable(t *table) *ir.Value {
	if name := "table " + t.String(); f.named[name] == nil {
		s := f.helper(name, nil, nil)
		s.Do(ir.OpStore, s.tableParam(s.Func, t), s.tableValue(t, elem(t.Type()), t.value))
		s.Do(ir.OpReturn)
		f.built = append(f.built, built{t, s.Func}) // after the tables that it copies from
	}
	return f.tableParam(f.Func, t)
}

// tableParam returns the value that passTables makes fn's parameter for t.
func (u *unit) tableParam(fn *ir.Func, t *table) *ir.Value {
	if u.tableParams[fn] == nil {
		u.tableParams[fn] = map[*table]*ir.Value{}
	}
	if u.tableParams[fn][t] == nil {
		u.tableParams[fn][t] = fn.NewValue(ir.Ptr)
	}
	return u.tableParams[fn][t]
}

// tablesOf returns the built tables that fn takes, in an order that no other function affects.
func (u *unit) tablesOf(fn *ir.Func) []*table {
	return slices.SortedFunc(maps.Keys(u.tableParams[fn]), func(a, b *table) int { return strings.Compare(a.String(), b.String()) })
}

// passTables builds the tables at the start of entry, and hands them down to where they are used.
func (u *unit) passTables(entry *ir.Func) {
	if len(u.built) == 0 {
		return
	}
	b, rest := ir.NewBuilder(entry), entry.Body.Instrs
	entry.Body.Instrs, u.tableParams[entry] = nil, map[*table]*ir.Value{}
	for _, t := range u.built {
		u.tableParams[entry][t.table] = b.Var(u.typeOf(elem(t.Type())))
	}
	for _, t := range u.built {
		b.Emit(&ir.Instr{Op: ir.OpCall, Func: t.fill})
	}
	entry.Body.Instrs = append(entry.Body.Instrs, rest...)

	callers := u.callers()
	var need func(fn *ir.Func, t *table)
	need = func(fn *ir.Func, t *table) {
		for _, caller := range callers[fn] {
			if u.tableParams[caller][t] == nil {
				u.tableParam(caller, t)
				need(caller, t)
			}
		}
	}
	for _, fn := range u.funcs {
		for _, t := range u.tablesOf(fn) {
			need(fn, t)
		}
	}

	for _, fn := range u.funcs {
		addresses := func(callee *ir.Func) (list []*ir.Value) {
			for _, t := range u.tablesOf(callee) {
				list = append(list, u.tableParams[fn][t])
			}
			return list
		}
		if fn != entry {
			fn.Body.Params = append(addresses(fn), fn.Body.Params...)
		}
		for in := range fn.Body.All() {
			if in.Func != nil { // a closure binds its function's first parameters
				in.Args = append(addresses(in.Func), in.Args...)
			}
		}
	}
}
