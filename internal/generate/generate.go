// Package generate finds the kernels of Go packages and writes their launchers and their IR.
package generate

import (
	"errors"
	"fmt"
	"go/types"
	"path/filepath"
	"slices"

	"golang.org/x/tools/go/packages"

	"github.com/weft-gpu/weft/internal/device"
)

// Request names packages as the go command does. Without patterns it names the one in Dir.
type Request struct {
	Dir      string // empty for the current directory
	Patterns []string
}

// Plan returns the changes that bring the packages' generated files up to date, and makes none.
// With noSource, the files embed no source, and so cannot tell when they are stale.
func Plan(request Request, noSource bool) ([]Change, error) {
	prog, units, err := compile(request, true, func(l *loader, u *unit) {
		u.noSource = noSource || l.asksForNoSource(u.target)
	})
	if err != nil {
		return nil, err
	}
	for _, t := range prog.targets {
		if !t.inMainModule() {
			return nil, fmt.Errorf("%s is outside the main module: generate it in the module that holds it", t.dir)
		}
	}
	return plan(prog.targets, units)
}

func plan(targets []*target, units []*unit) (_ []Change, err error) {
	wanted := map[string][]byte{} // nil for a file that should not exist
	for _, t := range targets {
		for _, name := range unitFiles {
			wanted[filepath.Join(t.dir, name)] = nil
		}
	}
	for _, u := range units {
		if len(u.lowered)+len(u.defined) > 0 {
			if wanted[u.path()], err = render(u); err != nil {
				return nil, err
			}
		}
	}
	if err := planLending(targets, wanted); err != nil {
		return nil, err
	}
	return compare(wanted)
}

// Package is the kernels that a package defines or instantiates.
type Package struct {
	Path    string
	Kernels []*device.Kernel
	Types   map[*device.Kernel][]types.Type // as in a [TypedKernel]
}

// Kernels compiles the packages from their source as it is now, whatever has been generated. With
// tests, a directory gives up to three packages.
func Kernels(request Request, tests bool) ([]Package, error) {
	_, units, err := compile(request, tests, func(_ *loader, u *unit) {
		u.noSource, u.selfContained = true, u.variant == plain
	})
	if err != nil {
		return nil, err
	}
	var found []Package
	for _, u := range units {
		p := Package{Path: u.pkg.PkgPath, Types: map[*device.Kernel][]types.Type{}}
		for _, low := range u.lowered {
			k := &device.Kernel{Name: low.name, IR: low.ir, Sources: map[string]device.Source{}}
			for _, d := range low.decls {
				if key := u.keys[d]; key != "" {
					k.Sources[key] = device.Source{File: filepath.ToSlash(d.file.path), Lines: d.Lines}
				}
			}
			if p.Types[k], err = paramTypes(low); err != nil {
				return nil, err
			}
			p.Kernels = append(p.Kernels, k)
		}
		if p.Kernels != nil {
			found = append(found, p)
		}
	}
	return found, nil
}

func compile(request Request, tests bool, configure func(*loader, *unit)) (*program, []*unit, error) {
	listed, err := list(request.Dir, request.Patterns)
	if err != nil {
		return nil, nil, err
	}
	return newLoader(listed).compile(tests, configure)
}

// compile returns a program unless an error keeps every unit from being lowered.
func (l *loader) compile(tests bool, configure func(*loader, *unit)) (*program, []*unit, error) {
	var units []*unit
	var errs errorList
	for _, t := range l.targets {
		more, err := l.units(t, tests)
		units = append(units, more...)
		errs.add(err)
	}
	if errs != nil {
		return nil, nil, errs.join()
	}
	for _, u := range units {
		configure(l, u)
	}
	prog, err := l.load(units)
	if err != nil {
		return nil, nil, err
	}
	for _, u := range units {
		u.err = prog.lower(u)
		errs.add(u.err)
	}
	return prog, units, errs.join()
}

// asksForNoSource lets a package's go:generate line speak for runs that do not come from it.
func (l *loader) asksForNoSource(t *target) bool {
	return slices.ContainsFunc(t.variants[:], func(listed *packages.Package) bool {
		return listed != nil && slices.ContainsFunc(l.sources(l.scan(listed)), (*file).asksForNoSource)
	})
}

// errorList drops repeats, which come from a package that is checked with and without its tests.
type errorList []error

func (list *errorList) add(err error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			list.add(part)
		}
	} else if err != nil && !slices.ContainsFunc(*list, func(known error) bool { return known.Error() == err.Error() }) {
		*list = append(*list, err)
	}
}

func (list errorList) join() error { return errors.Join(list...) }
