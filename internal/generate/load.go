package generate

import (
	"errors"
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/packages"
)

// loader type-checks packages on demand. Kernels reach few of a program's packages, so most are
// checked without their function bodies, and without the imports that only those bodies need.
//
// It never parses a generated file. It derives stubs for the launchers from the kernels instead, so
// it makes no difference whether those files are present, missing or out of date.
type loader struct {
	*listing
	files
	pkgs map[*packages.Package]*pkg
}

// pkg is a package with what the loader has found out about it.
type pkg struct {
	*packages.Package
	files   []*file
	kernels []*kernel
	imports []*pkg // those that its types were checked against
	uses    map[*ast.Ident]types.Object
	// launchesGeneric tells whether it has generic kernels, or imports some, however indirectly.
	launchesGeneric bool
	bodies          bool
	checking        bool
	launchers       *launchers
	err             error
}

func newLoader(l *listing) *loader {
	return &loader{l, files{token.NewFileSet(), map[string]*file{}}, map[*packages.Package]*pkg{}}
}

// oftenReached lists small packages that are checked with their bodies at once. Finding that one is
// needed would cost another round for all that imports it.
var oftenReached = []string{"math", "math/bits", "math/cmplx", "cmp", "slices", "sync/atomic", "internal/bytealg", "internal/stringslite"}

// scan finds the kernels of a package and of all that it imports.
func (l *loader) scan(listed *packages.Package) *pkg {
	if l.pkgs[listed] != nil {
		return l.pkgs[listed]
	}
	p := &pkg{Package: listed}
	l.pkgs[listed] = p
	p.bodies = p.Module != nil && isLibrary(listed) || slices.Contains(oftenReached, p.PkgPath)
	if p.Module == nil {
		return p
	}
	for _, f := range l.sources(p) {
		if mentionsDirective(f) {
			p.err = errors.Join(p.err, l.parse(f))
			p.kernels = append(p.kernels, f.kernels...)
		}
	}
	p.launchesGeneric = slices.ContainsFunc(p.kernels, (*kernel).generic)
	for _, imported := range p.Imports {
		p.launchesGeneric = l.scan(imported).launchesGeneric || p.launchesGeneric
	}
	p.bodies = p.bodies || p.launchesGeneric
	return p
}

// sources returns the files of p that weft generate did not write.
func (l *loader) sources(p *pkg) []*file {
	if p.files == nil {
		for _, path := range slices.Sorted(slices.Values(p.GoFiles)) {
			if f := l.read(path); !isGenerated(path, f.text) {
				p.files = append(p.files, f)
			}
		}
	}
	return p.files
}

// check gives p its types, unless it has them.
func (l *loader) check(p *pkg) error {
	if p.Types != nil || p.err != nil {
		return p.err
	}
	if p.checking {
		return fmt.Errorf("import cycle through %s", p.PkgPath)
	}
	p.checking = true
	p.err = l.checkFiles(p)
	p.checking = false
	return p.err
}

func (l *loader) checkFiles(p *pkg) error {
	if p.PkgPath == "unsafe" {
		p.Types = types.Unsafe
		return nil
	}
	if len(p.GoFiles) == 0 && len(p.Errors) > 0 {
		return errors.New(p.Errors[0].Msg)
	}
	var syntax []*ast.File
	for _, f := range l.sources(p) {
		if err := l.parse(f); err != nil {
			return err
		}
		syntax = append(syntax, f.syntax)
	}
	imports, err := l.checkImports(p, syntax)
	if err != nil {
		return err
	}
	if len(p.kernels) > 0 {
		stubs, err := l.stubs(p, syntax, imports)
		if err != nil {
			return err
		}
		syntax = append(syntax, stubs)
	}
	if !p.bodies {
		// Errors here are those of code that no kernel reaches, such as a package that needs cgo.
		p.uses = map[*ast.Ident]types.Object{}
		p.Types, _ = l.typeCheck(p, syntax, imports, &types.Info{Uses: p.uses}, false)
		return nil
	}
	info := &types.Info{
		Types: map[ast.Expr]types.TypeAndValue{}, Instances: map[*ast.Ident]types.Instance{},
		Defs: map[*ast.Ident]types.Object{}, Uses: map[*ast.Ident]types.Object{},
		Implicits: map[ast.Node]types.Object{}, Selections: map[*ast.SelectorExpr]*types.Selection{},
		Scopes: map[ast.Node]*types.Scope{}, FileVersions: map[*ast.File]string{},
	}
	checked, errs := l.typeCheck(p, syntax, imports, info, true)
	p.uses = info.Uses
	p.Types, p.Syntax, p.TypesInfo, p.Fset, p.TypesSizes = checked, syntax, info, l.fset, sizes
	return l.explain(p, errs)
}

var sizes = types.SizesFor("gc", "amd64")

// checkImports returns the imported packages by path. Those that p does not need are empty.
func (l *loader) checkImports(p *pkg, syntax []*ast.File) (importMap, error) {
	imports := importMap{}
	for _, f := range syntax {
		var qualifiers map[string]bool
		if !p.bodies {
			qualifiers = qualifiersOutsideBodies(f)
		}
		for _, spec := range f.Imports {
			path, _ := strconv.Unquote(spec.Path.Value)
			listed := p.Imports[path]
			if listed == nil {
				if p.bodies {
					return nil, fmt.Errorf("%s: cannot import %s%s", l.fset.Position(spec.Pos()), path, listErrors(p))
				}
				continue
			}
			name := listed.Name
			if spec.Name != nil {
				name = spec.Name.Name
			}
			if p.bodies || name == "." || qualifiers[name] {
				if err := l.addImport(p, imports, path, l.scan(listed)); err != nil {
					return nil, err
				}
			} else if imports[path] == nil {
				imports[path] = types.NewPackage(listed.PkgPath, listed.Name)
				imports[path].MarkComplete()
			}
		}
	}
	return imports, nil
}

func (l *loader) addImport(p *pkg, imports importMap, path string, imported *pkg) error {
	if err := l.check(imported); err != nil {
		return err
	}
	if imports[path] = imported.Types; !slices.Contains(p.imports, imported) {
		p.imports = append(p.imports, imported)
	}
	return nil
}

func listErrors(p *pkg) string {
	var text string
	for _, err := range p.Errors {
		text += ": " + err.Msg
	}
	return text
}

func qualifiersOutsideBodies(f *ast.File) map[string]bool {
	names := map[string]bool{}
	ast.Inspect(f, func(n ast.Node) bool {
		if selector, ok := n.(*ast.SelectorExpr); ok {
			if id, ok := selector.X.(*ast.Ident); ok {
				names[id.Name] = true
			}
		}
		_, isBody := n.(*ast.BlockStmt)
		return !isBody
	})
	return names
}

type importMap map[string]*types.Package

func (m importMap) Import(path string) (*types.Package, error) {
	if m[path] == nil {
		return nil, errors.New("the go command did not list it")
	}
	return m[path], nil
}

func (l *loader) typeCheck(p *pkg, syntax []*ast.File, imports importMap, info *types.Info, bodies bool) (*types.Package, []error) {
	var errs []error
	config := types.Config{Importer: imports, Sizes: sizes, IgnoreFuncBodies: !bodies, Error: func(err error) { errs = append(errs, err) }}
	if p.Module != nil && p.Module.GoVersion != "" {
		config.GoVersion = "go" + p.Module.GoVersion
	}
	checked, _ := config.Check(p.PkgPath, l.fset, syntax, info) // config.Error has seen the error
	return checked, errs
}

// explain makes one error of the type checker's.
func (l *loader) explain(p *pkg, errs []error) error {
	const most = 10
	if len(errs) > most {
		errs = append(errs[:most], fmt.Errorf("and %d more errors", len(errs)-most))
	}
	if len(errs) > 0 && slices.ContainsFunc(p.IgnoredFiles, func(path string) bool { return strings.HasSuffix(path, ".go") }) {
		errs = append(errs, fmt.Errorf("weft generate reads %s as it builds for linux/amd64 without cgo, which leaves out some of its files", p.PkgPath))
	}
	return errors.Join(errs...)
}

// addBodies makes the next check include the bodies of these packages. Their types are then new
// objects, so whatever imports them is checked again too.
func (l *loader) addBodies(more map[*pkg]bool) {
	for p := range more {
		p.bodies = true
	}
	for _, p := range closure(slices.Collect(maps.Values(l.pkgs))...) {
		if more[p] || slices.ContainsFunc(p.imports, func(q *pkg) bool { return q.Types == nil }) {
			p.Types, p.imports = nil, nil
		}
	}
}

// closure returns the roots and all that they were checked against, each after its imports.
func closure(roots ...*pkg) []*pkg {
	var order []*pkg
	seen := map[*pkg]bool{}
	var visit func(*pkg)
	visit = func(p *pkg) {
		if !seen[p] {
			seen[p] = true
			for _, imported := range p.imports {
				visit(imported)
			}
			order = append(order, p)
		}
	}
	for _, p := range roots {
		visit(p)
	}
	return order
}
