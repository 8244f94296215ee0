package generate

import (
	"go/ast"
	"go/types"
	"slices"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"

	"github.com/weft-gpu/weft/internal/frontend"
)

// hostOnly lists packages that no kernel can run. Loading their bodies, and those of all that they
// call, would only delay the refusal.
var hostOnly = []string{"fmt", "log", "os", "reflect", "runtime", "sync", "syscall", "testing"}

// program is the checked packages in SSA form.
type program struct {
	*loader
	ssa       *ssa.Program
	all       []*pkg
	byTypes   map[*types.Package]*pkg
	generics  map[*ssa.Function]*kernel // by their launchers
	instances map[*pkg][]*entry
}

// load checks the units' packages and finds their entries. It starts again with more function
// bodies for as long as an entry reaches a package that has none.
func (l *loader) load(units []*unit) (*program, error) {
	var roots []*pkg
	for _, u := range units {
		u.pkg.bodies = true
		roots = append(roots, u.pkg)
	}
	roots = append(roots, l.runtimeSupport()...)
	for {
		var errs errorList
		for _, p := range roots {
			errs.add(l.check(p))
		}
		if errs != nil {
			return nil, errs.join()
		}
		prog := l.build(closure(roots...))
		missing := map[*pkg]bool{}
		seen := map[*ssa.Function]bool{}
		for _, u := range units {
			errs.add(prog.findEntries(u))
			for _, e := range u.entries {
				prog.findMissingBodies(e.fn, seen, missing)
			}
			for _, k := range u.generics() {
				prog.findMissingBodies(prog.function(u.pkg, k.decl), seen, missing)
			}
		}
		if errs != nil || len(missing) == 0 {
			return prog, errs.join()
		}
		l.addBodies(missing)
	}
}

// runtimeSupport returns the packages whose functions the front end calls on its own.
func (l *loader) runtimeSupport() []*pkg {
	if listed := l.support[goruntimePath]; listed != nil {
		return []*pkg{l.scan(listed)}
	}
	return nil
}

func (l *loader) build(all []*pkg) *program {
	prog := &program{
		loader: l, ssa: ssa.NewProgram(l.fset, frontend.Mode), all: all,
		byTypes: map[*types.Package]*pkg{}, generics: map[*ssa.Function]*kernel{}, instances: map[*pkg][]*entry{},
	}
	for _, p := range all {
		prog.byTypes[p.Types] = p
		prog.ssa.CreatePackage(p.Types, p.Syntax, p.TypesInfo, p.ForTest == "")
	}
	for _, p := range all {
		if p.bodies {
			prog.ssa.Package(p.Types).Build()
		}
		for _, k := range p.kernels {
			if k.generic() {
				prog.generics[prog.ssa.Package(p.Types).Func(k.launcherName())] = k
			}
		}
	}
	return prog
}

func (prog *program) function(p *pkg, decl *ast.FuncDecl) *ssa.Function {
	return prog.ssa.FuncValue(p.TypesInfo.Defs[decl.Name].(*types.Func))
}

// lowerer returns a front end that sees p and its imports alone, so that what it makes of a kernel
// does not depend on which other packages are being generated.
func (prog *program) lowerer(p *pkg) *frontend.Lowerer {
	var visible []*packages.Package
	for _, q := range closure(append(prog.runtimeSupport(), p)...) {
		if q.bodies {
			visible = append(visible, q.Package)
		}
	}
	return frontend.New(prog.ssa, visible)
}

// references returns the functions and package variables that fn mentions. Putting a value in an
// interface mentions all its methods. Debug references count, so "_ = f[int]" mentions f[int].
func (prog *program) references(fn *ssa.Function) (funcs []*ssa.Function, vars []*ssa.Global) {
	var operands []*ssa.Value
	for _, block := range fn.Blocks {
		for _, in := range block.Instrs {
			if boxing, ok := in.(*ssa.MakeInterface); ok {
				for method := range prog.ssa.MethodSets.MethodSet(boxing.X.Type()).Methods() {
					if fn := prog.ssa.MethodValue(method); fn != nil {
						funcs = append(funcs, fn)
					}
				}
			}
			operands = in.Operands(operands[:0])
			for _, operand := range operands {
				switch v := (*operand).(type) {
				case *ssa.Function:
					funcs = append(funcs, v)
				case *ssa.Global:
					vars = append(vars, v)
				}
			}
		}
	}
	return funcs, vars
}

func (prog *program) findMissingBodies(fn *ssa.Function, seen map[*ssa.Function]bool, missing map[*pkg]bool) {
	if seen[fn] {
		return
	}
	seen[fn] = true
	need := func(p *pkg) {
		if p != nil && !p.bodies && !slices.Contains(hostOnly, p.PkgPath) {
			missing[p] = true
		}
	}
	if object := fn.Object(); object != nil && fn.Blocks == nil {
		need(prog.byTypes[object.Pkg()])
	}
	funcs, vars := prog.references(fn)
	if origin := fn.Origin(); origin != nil {
		funcs = append(funcs, origin)
	}
	for _, v := range vars {
		home := prog.byTypes[v.Pkg.Pkg]
		need(home)
		if home.bodies {
			funcs = append(funcs, prog.initializers(home, v)...)
		}
		if !ast.IsExported(v.Name()) {
			continue
		}
		// The front end must see whatever could write to the variable.
		for _, p := range prog.all {
			if p.Module != nil && slices.Contains(p.imports, home) {
				need(p)
			}
		}
	}
	for _, callee := range funcs {
		prog.findMissingBodies(callee, seen, missing)
	}
}

// initializers returns the functions that the declaration of v calls.
func (prog *program) initializers(p *pkg, v *ssa.Global) (funcs []*ssa.Function) {
	for _, init := range p.TypesInfo.InitOrder {
		if !slices.ContainsFunc(init.Lhs, func(lhs *types.Var) bool { return lhs == v.Object() }) {
			continue
		}
		for n := range ast.Preorder(init.Rhs) {
			if id, ok := n.(*ast.Ident); ok {
				if used, ok := p.uses[id].(*types.Func); ok && prog.ssa.FuncValue(used.Origin()) != nil {
					funcs = append(funcs, prog.ssa.FuncValue(used.Origin()))
				}
			}
		}
	}
	return funcs
}
