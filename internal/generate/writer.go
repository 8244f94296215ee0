package generate

import (
	"fmt"
	"go/format"
	"go/types"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
)

// scope is a set of identifiers that are taken.
type scope map[string]bool

// fresh takes the first free one of the choices, or else the last with a number.
func (s scope) fresh(choices ...string) string {
	for i := 0; ; i++ {
		name := choices[min(i, len(choices)-1)]
		if i >= len(choices) {
			name += strconv.Itoa(i - len(choices) + 2)
		}
		if !s[name] {
			s[name] = true
			return name
		}
	}
}

// writer composes a Go file whose names collide with none of its package's.
type writer struct {
	pkg       *types.Package
	body      strings.Builder
	taken     scope
	names     map[string]string         // for import paths, and for the handles of kernels
	packages  map[string]*types.Package // imported ones by path; nil for Weft's
	usesEmbed bool
}

func newWriter(pkg *types.Package) *writer {
	w := &writer{pkg: pkg, taken: scope{}, names: map[string]string{}, packages: map[string]*types.Package{}}
	for _, name := range slices.Concat(pkg.Scope().Names(), types.Universe.Names()) {
		w.taken[name] = true
	}
	return w
}

func (w *writer) printf(format string, args ...any) { fmt.Fprintf(&w.body, format, args...) }

func (w *writer) name(key, choice string) string {
	if w.names[key] == "" {
		w.names[key] = w.taken.fresh(choice)
	}
	return w.names[key]
}

// nameOf returns what one of Weft's packages is called in the file, if it is imported.
func (w *writer) nameOf(importPath string) string { return w.name(importPath, path.Base(importPath)) }

// use imports one of Weft's packages.
func (w *writer) use(importPath string) string {
	if _, imported := w.packages[importPath]; !imported {
		w.packages[importPath] = nil
	}
	return w.nameOf(importPath)
}

// handle names the variable through which a launcher finds its kernel.
func (w *writer) handle(k *kernel) string { return w.name(" "+k.options.Name, "weft_"+k.options.Name) }

func (w *writer) qualify(p *types.Package) string {
	if p == w.pkg {
		return ""
	}
	w.packages[p.Path()] = p
	return w.name(p.Path(), p.Name())
}

func (w *writer) typeName(t types.Type) string { return types.TypeString(t, w.qualify) }

// typeParams writes the declaration of a list that may be empty.
func (w *writer) typeParams(list *types.TypeParamList) string {
	names := typeParamNames(list)
	for i := range names {
		names[i] += " " + w.typeName(list.At(i).Constraint())
	}
	return brackets(names)
}

func typeParamNames(list *types.TypeParamList) []string {
	var names []string
	for param := range list.TypeParams() {
		name := param.Obj().Name()
		if name == "_" {
			name += strconv.Itoa(param.Index())
		}
		names = append(names, name)
	}
	return names
}

func brackets(list []string) string {
	if len(list) == 0 {
		return ""
	}
	return "[" + strings.Join(list, ", ") + "]"
}

// file returns all that was written, under the header and the imports.
func (w *writer) file() string {
	var standard, others string
	if w.usesEmbed {
		standard = "_ \"embed\"\n"
	}
	for _, importPath := range slices.Sorted(maps.Keys(w.packages)) {
		line := strconv.Quote(importPath) + "\n"
		if name, p := w.names[importPath], w.packages[importPath]; name != path.Base(importPath) || p != nil && name != p.Name() {
			line = name + " " + line
		}
		if first, _, _ := strings.Cut(importPath, "/"); strings.Contains(first, ".") {
			others += line
		} else {
			standard += line
		}
	}
	return fmt.Sprintf("%s\n\npackage %s\n\nimport (\n%s\n%s)\n\n%s", header, w.pkg.Name(), standard, others, &w.body)
}

func formatted(text string) ([]byte, error) {
	out, err := format.Source([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("internal error: a generated file is not Go: %w", err)
	}
	return out, nil
}

func embedDirective(names []string) string {
	text := "//go:embed"
	for _, name := range names {
		if strings.Contains(name, " ") {
			name = strconv.Quote(name)
		}
		text += " " + name
	}
	return text
}
