// Package frontend turns Go functions, in go/ssa's form, into Weft's IR.
package frontend

import (
	"go/ast"
	"go/types"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"

	"github.com/weft-gpu/weft/internal/ir"
)

// A Lowerer turns the functions of one program into IR, and shares them between kernels.
type Lowerer struct{ prog *ssa.Program }

// Options are what a kernel's directive says.
type Options struct {
	Name      string
	Unchecked bool
	Const     []string // parameter names
}

// Result is a kernel and the source that it depends on.
type Result struct {
	Kernel *ir.Kernel
	Decls  []Decl
	Uses   []types.Object // the package-level functions, methods and variables reached
}

// Decl is a Go declaration that a kernel reaches.
type Decl struct {
	Key  string // as in ir.Func.Decl
	Pkg  *packages.Package
	Node ast.Node // an *ast.FuncDecl or an *ast.ValueSpec
}

// New returns a Lowerer for prog, which was created with ssa.InstantiateGenerics from pkgs.
func New(prog *ssa.Program, _ []*packages.Package) *Lowerer { return &Lowerer{prog} }

// Kernel lowers fn and all that it reaches. Its error is a *Refusal.
func (l *Lowerer) Kernel(fn *ssa.Function, _ Options) (*Result, error) {
	return nil, &Refusal{Pos: l.prog.Fset.Position(fn.Pos()), What: "the front end lowers no functions yet"}
}
