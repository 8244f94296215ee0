package frontend

import (
	"cmp"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"
)

// A write is an instruction that changes a package variable, or else one that passes a reference
// to it to where the search cannot follow.
type write struct {
	ssa.Instruction
	certain bool
}

func (w *write) pos() token.Pos { return cmp.Or(position(w.Instruction), w.Parent().Pos()) }

// A trail is a value that leads to the variable's memory after so many loads. At depth 0, what it
// refers to is the variable or something that the variable's value refers to.
type trail struct {
	value ssa.Value
	depth int
}

const maxDepth = 6

type writeSearch struct {
	*Lowerer
	// seen has the last instruction in the user's code on the way to each trail.
	seen  map[trail]ssa.Instruction
	at    ssa.Instruction
	work  []trail
	found *write
}

// findWrite follows g's address through the program, and returns nil if nothing can write there.
func (l *Lowerer) findWrite(g *ssa.Global) *write {
	s := &writeSearch{Lowerer: l, seen: map[trail]ssa.Instruction{}}
	s.follow(g, 0)
	for i := 0; i < len(s.work); i++ {
		t := s.work[i]
		for _, in := range s.users(t.value) {
			if s.at = s.seen[t]; s.at == nil || s.isUsers(in.Parent()) {
				s.at = in
			}
			switch changes, lost := s.step(t, in); {
			case changes:
				return &write{s.at, true}
			case lost && s.found == nil:
				s.found = &write{s.at, false}
			}
		}
	}
	return s.found
}

func (l *Lowerer) isUsers(fn *ssa.Function) bool {
	pkg := l.byTypes[packageOf(fn)]
	return pkg != nil && !l.isLibrary(pkg) && (fn.Syntax() != nil || fn.Pkg != nil)
}

func (s *writeSearch) follow(v ssa.Value, depth int) {
	t := trail{v, depth}
	if _, known := s.seen[t]; !known && canWriteThrough(v.Type()) {
		s.seen[t] = s.at
		s.work = append(s.work, t)
	}
}

// canWriteThrough reports whether a copy of a value of type t can change what the original refers to.
func canWriteThrough(t types.Type) bool {
	switch t := t.Underlying().(type) {
	case *types.Basic:
		return t.Kind() == types.UnsafePointer
	case *types.Array:
		return canWriteThrough(t.Elem())
	case *types.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(v *types.Var) bool { return canWriteThrough(v.Type()) })
	case *types.Tuple:
		return slices.ContainsFunc(slices.Collect(t.Variables()), func(v *types.Var) bool { return canWriteThrough(v.Type()) })
	case *types.Signature: // a closure's free variables are followed where it is made
		return false
	}
	return true
}

// step follows t through one of its users.
func (s *writeSearch) step(t trail, in ssa.Instruction) (changes, lost bool) {
	switch in := in.(type) {
	case *ssa.Store:
		if in.Addr == t.value && t.depth == 0 && !isInitializer(in) {
			return true, false
		}
		return false, in.Val == t.value && !s.hold(in.Addr, t.depth)
	case *ssa.MapUpdate:
		return in.Map == t.value && t.depth == 0, in.Map != t.value
	case *ssa.UnOp:
		s.follow(in, max(t.depth-1, 0))
	case *ssa.MakeClosure:
		for i, v := range in.Bindings {
			if v == t.value {
				s.follow(in.Fn.(*ssa.Function).FreeVars[i], t.depth)
			}
		}
	case ssa.CallInstruction:
		return s.call(t, in)
	case *ssa.Return:
		for _, user := range s.users(in.Parent()) {
			call, ok := user.(*ssa.Call)
			if !ok || call.Call.StaticCallee() == nil || origin(call.Call.StaticCallee()) != origin(in.Parent()) {
				return false, true
			}
			s.follow(call, t.depth)
		}
	case *ssa.Convert:
		return false, canWriteThrough(in.Type()) && !is(in.X.Type(), types.IsString)
	case *ssa.Send, *ssa.Select:
		return false, true
	case ssa.Value:
		s.follow(in, t.depth)
	}
	return false, false
}

// hold follows the variable that address points into, once that holds a trail. It reports whether
// it knows the variable.
func (s *writeSearch) hold(address ssa.Value, depth int) bool {
	switch root := rootOf(address); root.(type) {
	case *ssa.Alloc, *ssa.Global, *ssa.MakeSlice:
		if depth < maxDepth {
			s.follow(root, depth+1)
			return true
		}
	}
	return false
}

func rootOf(address ssa.Value) ssa.Value {
	if slice, ok := address.(*ssa.Slice); ok {
		return rootOf(slice.X)
	}
	if base := addressBase(address); base != nil {
		return rootOf(base)
	}
	return address
}

func isInitializer(in *ssa.Store) bool { return in.Parent().Synthetic == "package initializer" }

func (s *writeSearch) call(t trail, in ssa.CallInstruction) (changes, lost bool) {
	c := in.Common()
	if builtin, ok := c.Value.(*ssa.Builtin); ok {
		switch name := builtin.Name(); {
		case name == "len" || name == "cap" || name == "print" || name == "println":
		case name == "ssa:wrapnilchk":
			s.follow(in.Value(), t.depth)
		case c.Args[0] == t.value:
			return t.depth == 0 && name != "append", true
		case canWriteThrough(elem(c.Args[0].Type())): // copy or append, from t
			return false, name != "copy" || !s.hold(c.Args[0], max(t.depth-1, 0))
		}
		return false, false
	}
	callee := c.StaticCallee()
	if callee == nil {
		return false, !c.IsInvoke() || c.Value != t.value || c.Method.Name() != "Error"
	}
	if callee = origin(callee); onlyReads(callee) {
		return false, false
	}
	if s.build(callee); callee.Blocks == nil {
		return false, true
	}
	for i, arg := range c.Args {
		if arg == t.value {
			s.follow(callee.Params[i], t.depth)
		}
	}
	return false, false
}

// origin returns the generic function that fn is an instance of, or else fn.
func origin(fn *ssa.Function) *ssa.Function {
	if fn.Parent() == nil && fn.Origin() != nil {
		return fn.Origin()
	}
	return fn
}

// onlyReads knows the functions that host code shows tables to, whose bodies may not be loaded.
func onlyReads(fn *ssa.Function) bool {
	name := qualifiedName(fn)
	switch pkg, _, _ := strings.Cut(name, "."); pkg {
	case "fmt":
		return !strings.Contains(strings.ToLower(name), "scan") && !strings.Contains(name, "Append")
	case "log", "testing":
		return true
	}
	switch name {
	case weftPath + ".Upload", weftPath + ".CopyIn", "reflect.DeepEqual", "bytes.Equal", "errors.Is",
		"slices.Equal", "slices.Compare", "slices.Clone", "slices.Contains", "slices.Index",
		"slices.BinarySearch", "slices.Min", "slices.Max", "slices.IsSorted":
		return true
	}
	return false
}

// users returns the instructions that use v. For a function, they include its closures' users.
func (l *Lowerer) users(v ssa.Value) []ssa.Instruction {
	member, ok := v.(ssa.Member)
	if !ok {
		return referrers(v)
	}
	home := member.Package()
	if fn, ok := v.(*ssa.Function); ok {
		v, home = origin(fn), l.prog.Package(packageOf(fn))
	}
	var users []ssa.Instruction
	for _, pkg := range l.pkgs {
		if home != nil && pkg.Types == home.Pkg || mentions(pkg, member.Object()) {
			for _, in := range l.usesIn(pkg)[v] {
				if closure, ok := in.(*ssa.MakeClosure); ok && closure.Fn == v {
					users = append(users, referrers(closure)...)
				} else {
					users = append(users, in)
				}
			}
		}
	}
	return users
}

// mentions reports whether pkg names obj, which another package declares.
func mentions(pkg *packages.Package, obj types.Object) bool {
	if obj == nil || !obj.Exported() {
		return false
	}
	for _, used := range pkg.TypesInfo.Uses {
		if used.Pos() == obj.Pos() {
			return true
		}
	}
	return false
}

// usesIn indexes the uses of package variables and functions in pkg, which go/ssa does not record.
func (l *Lowerer) usesIn(pkg *packages.Package) map[ssa.Value][]ssa.Instruction {
	built := l.prog.Package(pkg.Types)
	if uses := l.uses[built]; uses != nil {
		return uses
	}
	built.Build()
	uses := map[ssa.Value][]ssa.Instruction{}
	var index func(fn *ssa.Function)
	index = func(fn *ssa.Function) {
		for _, b := range fn.Blocks {
			for _, in := range b.Instrs {
				if _, isDebug := in.(*ssa.DebugRef); isDebug {
					continue
				}
				for _, operand := range in.Operands(nil) {
					switch v := (*operand).(type) {
					case *ssa.Global:
						uses[v] = append(uses[v], in)
					case *ssa.Function:
						uses[origin(v)] = append(uses[origin(v)], in)
					}
				}
			}
		}
		for _, inner := range fn.AnonFuncs {
			index(inner)
		}
	}
	index(built.Func("init"))
	declared := slices.DeleteFunc(slices.Collect(maps.Values(pkg.TypesInfo.Defs)), func(obj types.Object) bool {
		_, isFunc := obj.(*types.Func)
		return !isFunc
	})
	slices.SortFunc(declared, func(a, b types.Object) int { return cmp.Compare(a.Pos(), b.Pos()) })
	for _, obj := range declared {
		if fn := l.prog.FuncValue(obj.(*types.Func)); fn != nil {
			index(fn)
		}
	}
	l.uses[built] = uses
	return uses
}
