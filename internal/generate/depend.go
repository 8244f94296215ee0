package generate

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"hash/fnv"
	"maps"
	"path/filepath"
	"slices"
	"sort"

	"github.com/weft-gpu/weft/weftimpl/source"
)

// decl is a top-level Go declaration that a kernel depends on.
type decl struct {
	*source.Decl
	pkg  *pkg
	file *file
}

// compare orders declarations in a way that moving them within their files does not change.
func (d decl) compare(other decl) int {
	return cmp.Or(cmp.Compare(d.pkg.PkgPath, other.pkg.PkgPath), cmp.Compare(d.Names[0], other.Names[0]),
		cmp.Compare(filepath.Base(d.file.path), filepath.Base(other.file.path)), cmp.Compare(d.Hash, other.Hash))
}

// declAt returns the declaration around pos, unless that is in a stub.
func (prog *program) declAt(p *pkg, pos token.Pos) (_ decl, found bool) {
	f := prog.at(pos)
	if f == nil {
		return decl{}, false
	}
	if f.decls == nil {
		f.decls = source.Decls(f.text)
	}
	offset := prog.fset.File(pos).Offset(pos)
	after := sort.Search(len(f.decls), func(i int) bool { return f.decls[i].Offset > offset })
	return decl{&f.decls[after-1], p, f}, true
}

// dependencies collects the declarations of one module that some others mention, however indirectly.
// It works on syntax because constants and types leave no trace in SSA form.
type dependencies struct {
	*program
	home  *pkg // any package of the module
	decls map[decl]bool
}

func (prog *program) dependenciesIn(home *pkg) *dependencies {
	return &dependencies{prog, home, map[decl]bool{}}
}

// watches reports whether an edit to p makes the kernels of home stale.
func watches(home, p *pkg) bool {
	return p != nil && sameModule(home.Package, p.Package) && !isLibrary(p.Package)
}

func (deps *dependencies) add(p *pkg, pos token.Pos) {
	if !watches(deps.home, p) {
		return
	}
	d, found := deps.declAt(p, pos)
	if !found || deps.decls[d] {
		return
	}
	deps.decls[d] = true
	for _, node := range nodesAt(d.file.syntax, pos) {
		for n := range ast.Preorder(node) {
			if id, ok := n.(*ast.Ident); ok && p.uses[id] != nil {
				deps.addObject(p.uses[id])
			}
		}
	}
}

func (deps *dependencies) addObject(object types.Object) {
	if object.Pkg() != nil && object.Pos().IsValid() {
		deps.add(deps.byTypes[object.Pkg()], object.Pos())
	}
}

// addType adds the declarations of a type argument. That of a local type is a host function, whose
// other edits must not count, so its parts stand in for it. A launch compares its shape anyway.
func (deps *dependencies) addType(t types.Type, seen map[types.Type]bool) {
	if seen[t] {
		return
	}
	seen[t] = true
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if object := t.Obj(); object.Pkg() != nil && object.Parent() == object.Pkg().Scope() {
			deps.addObject(object)
		} else {
			deps.addType(t.Underlying(), seen)
		}
		for arg := range t.TypeArgs().Types() {
			deps.addType(arg, seen)
		}
	case *types.Struct:
		for field := range t.Fields() {
			deps.addType(field.Type(), seen)
		}
	case interface{ Elem() types.Type }:
		deps.addType(t.Elem(), seen)
	}
}

// nodesAt returns the function or spec around pos, and for a constant the spec that it repeats.
func nodesAt(f *ast.File, pos token.Pos) []ast.Node {
	top := f.Decls[sort.Search(len(f.Decls), func(i int) bool { return f.Decls[i].Pos() > pos })-1]
	group, ok := top.(*ast.GenDecl)
	if !ok {
		return []ast.Node{top}
	}
	i := sort.Search(len(group.Specs), func(i int) bool { return group.Specs[i].Pos() > pos }) - 1
	for j := i; group.Tok == token.CONST && j >= 0; j-- {
		if len(group.Specs[j].(*ast.ValueSpec).Values) > 0 {
			return []ast.Node{group.Specs[i], group.Specs[j]}
		}
	}
	return []ast.Node{group.Specs[i]}
}

func (deps *dependencies) sorted() []decl {
	return slices.SortedFunc(maps.Keys(deps.decls), decl.compare)
}

// definition returns what a generic kernel of p mentions in p's module, and one hash of it all. The
// kernel's package and the packages that instantiate it each store the hash, and must agree on it.
func (prog *program) definition(p *pkg, k *kernel) (decls []decl, hash uint64) {
	deps := prog.dependenciesIn(p)
	deps.add(p, k.decl.Name.Pos())
	decls = deps.sorted()
	sum := fnv.New64a()
	for _, d := range decls {
		fmt.Fprintln(sum, d.Hash)
	}
	return decls, sum.Sum64()
}
