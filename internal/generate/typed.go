package generate

import (
	"fmt"
	"go/types"
	"path"
	"path/filepath"
	"slices"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/frontend"
)

// TypedPackage is what another language needs in order to launch a package's kernels.
type TypedPackage struct {
	Path    string
	Kernels []TypedKernel
	// Uninstantiated names the generic kernels to which the package gives no type arguments.
	Uninstantiated []string
	// Texts holds the files that the kernels' Sources name.
	Texts map[string][]byte
}

// TypedKernel is a kernel whose Sources name files by import path, as -trimpath does.
type TypedKernel struct {
	*device.Kernel
	// Types holds the Go type of each of IR.Params, since the IR has neither signs nor field names.
	Types []types.Type
	Doc   string
	// File and Line are where it is declared.
	File string
	Line int
}

// Typed compiles the one package that request names from its source, without its tests.
func Typed(request Request) (*TypedPackage, error) { return typed(request, false) }

// TypedWithTests is Typed, and adds the kernels of the package's tests.
func TypedWithTests(request Request) (*TypedPackage, error) { return typed(request, true) }

func typed(request Request, tests bool) (*TypedPackage, error) {
	prog, units, err := compile(request, tests, func(_ *loader, u *unit) { u.noSource, u.selfContained = true, u.variant == plain })
	switch {
	case err != nil:
		return nil, err
	case len(prog.targets) != 1:
		return nil, fmt.Errorf("the pattern matches %d packages: name one", len(prog.targets))
	case len(units) == 0:
		return &TypedPackage{}, nil
	}
	p := &TypedPackage{Path: units[0].pkg.PkgPath, Texts: map[string][]byte{}}
	for _, u := range units {
		if err := p.add(u); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *TypedPackage) add(u *unit) error {
	for _, low := range u.lowered {
		k := TypedKernel{Kernel: &device.Kernel{Name: low.name, IR: low.ir, Sources: map[string]device.Source{}}, Doc: low.kernel.decl.Doc.Text()}
		at := low.fn.Prog.Fset.Position(low.kernel.decl.Pos())
		k.File, k.Line = path.Join(low.fn.Object().Pkg().Path(), filepath.Base(at.Filename)), at.Line
		for _, d := range low.decls {
			if key := u.keys[d]; key != "" {
				k.Sources[key] = device.Source{File: path.Join(d.pkg.PkgPath, filepath.Base(d.file.path)), Lines: d.Lines}
				p.Texts[k.Sources[key].File] = d.file.text
			}
		}
		var err error
		if k.Types, err = paramTypes(low); err != nil {
			return err
		}
		p.Kernels = append(p.Kernels, k)
	}
	for _, k := range u.generics() {
		if !slices.ContainsFunc(u.lowered, func(low *lowered) bool { return low.kernel == k }) {
			p.Uninstantiated = append(p.Uninstantiated, k.options.Name)
		}
	}
	return nil
}

// paramTypes returns the Go type of each of the IR's parameters.
func paramTypes(low *lowered) (all []types.Type, err error) {
	for _, param := range slices.Collect(low.fn.Signature.Params().Variables())[1:] {
		leaves, err := frontend.Flatten(param.Type())
		if err != nil {
			return nil, err
		}
		for _, leaf := range leaves {
			all = append(all, leaf.Type)
		}
	}
	return all, nil
}
