package weftimpl

import (
	"fmt"
	"hash/fnv"
	"io"
	"net/url"
	"reflect"
	"strings"
	"sync"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/device"
)

// Instance is an instantiation of a generic kernel, which may be another package's.
//
// It spells out its type arguments, because the package that instantiates a kernel cannot always
// name them in Go: they may be local to a function, or unexported in a library.
type Instance struct {
	Generic    string // the kernel: its package's import path, a dot and its name
	Definition uint64 // as given to [Unit.Generic] when the instance was generated
	Types      string // the type arguments as typeNames gives them
	Shape      uint64 // the FNV-1a hash of writeShape's text for each of them
	Name       string // in the IR
	Decls      []int  // the elements of Unit.Decls that it depends on
}

type registration struct {
	*Instance
	unit *Unit
}

var registry struct {
	sync.Mutex
	instances map[string][]registration // by Instance.Generic
}

func (u *Unit) registerInstances() {
	registry.Lock()
	defer registry.Unlock()
	if registry.instances == nil {
		registry.instances = map[string][]registration{}
	}
	for i := range u.Instances {
		in := &u.Instances[i]
		registry.instances[in.Generic] = append(registry.instances[in.Generic], registration{in, u})
	}
}

// Generic is a generic kernel.
type Generic struct {
	unit       *Unit
	name       string
	definition uint64
	fresh      func() error
	found      sync.Map // reflect.Type → *Kernel
}

// Generic returns the unit's generic kernel of that name, which depends on the given elements of
// u.Decls. Definition is a hash of its source. It keeps an instantiation that another module made
// from running with a later version of the launcher.
func (u *Unit) Generic(name string, definition uint64, decls ...int) *Generic {
	return &Generic{unit: u, name: name, definition: definition, fresh: sync.OnceValue(func() error {
		_, err := u.sources(name, decls)
		return err
	})}
}

// Instantiated returns the instantiation of g for the parameter types of the function type F.
// If there is none, launching the result fails.
func Instantiated[F any](g *Generic) *Kernel {
	args := reflect.TypeFor[F]()
	if k, ok := g.found.Load(args); ok {
		return k.(*Kernel)
	}
	return g.find(args)
}

func (g *Generic) find(args reflect.Type) *Kernel {
	if err := g.fresh(); err != nil {
		return failed(err)
	}
	registry.Lock()
	candidates := registry.instances[g.unit.Path+"."+g.name]
	registry.Unlock()

	shape := fnv.New64a()
	var shown []string
	for t := range args.Ins() {
		writeShape(shape, t, true)
		shown = append(shown, t.String())
	}
	failure := fmt.Errorf("%w: kernel %s was not generated for [%s]: run go generate on the package that chooses these types",
		weft.ErrStale, g.name, strings.Join(shown, ", "))
	// Several packages may hold the same instantiation. Any that is up to date will do.
	for _, c := range candidates {
		if c.Shape != shape.Sum64() || c.Types != typeNames(args, c.unit) {
			continue
		}
		if c.Definition != g.definition {
			failure = fmt.Errorf("%w: kernel %s was generated from another version of %s: run go generate on %s, or on your package that imports it",
				weft.ErrStale, c.Name, c.Generic, c.unit.Path)
			continue
		}
		k := c.unit.Kernel(c.Name, c.Decls...)
		if _, failure = k.resolve(); failure == nil {
			first, _ := g.found.LoadOrStore(args, k)
			return first.(*Kernel)
		}
	}
	// A failure is not kept: a package that is initialised later may still register the types.
	return failed(failure)
}

func failed(err error) *Kernel { return &Kernel{func() (*device.Kernel, error) { return nil, err }} }

// typeNames writes the parameter types of args as Go does, with import paths for package names,
// also before unexported fields, and with a bare comma between type arguments.
func typeNames(args reflect.Type, u *Unit) string {
	var names []string
	for t := range args.Ins() {
		names = append(names, typeName(t))
	}
	// Within type arguments the compiler escapes import paths and numbers local types, and it calls
	// a command's package main except in its tests.
	var out strings.Builder
	for rest := strings.Join(names, ","); rest != ""; {
		end := strings.IndexAny(rest+" ", "[]*,; ")
		word, _, _ := strings.Cut(rest[:end], "·")
		if unescaped, err := url.PathUnescape(word); err == nil {
			word = unescaped
		}
		if name, ok := strings.CutPrefix(word, "main."); ok && u.Main {
			word = u.Path + "." + name
		}
		next := min(end+1, len(rest))
		out.WriteString(word + rest[end:next])
		rest = rest[next:]
	}
	return out.String()
}

func typeName(t reflect.Type) string {
	switch {
	case t.PkgPath() != "":
		return t.PkgPath() + "." + t.Name()
	case t.Kind() == reflect.Pointer:
		return "*" + typeName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "[]" + typeName(t.Elem())
	case t.Kind() == reflect.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), typeName(t.Elem()))
	case t.Kind() == reflect.Struct && t.NumField() > 0:
		var fields []string
		for f := range t.Fields() {
			fields = append(fields, strings.TrimPrefix(f.PkgPath+"."+f.Name, ".")+" "+typeName(f.Type))
		}
		return "struct { " + strings.Join(fields, "; ") + " }"
	}
	return t.String()
}

// writeShape describes what t is made of. It tells apart local types of one name, and a type of
// another module from its earlier versions. It stays shallow behind pointers, where types recur.
func writeShape(w io.Writer, t reflect.Type, deep bool) {
	if t.PkgPath() != "" {
		name, _, _ := strings.Cut(t.Name(), "[")
		fmt.Fprint(w, name, "=")
	}
	switch kind := t.Kind(); {
	case !deep:
	case kind == reflect.Pointer || kind == reflect.Slice:
		fmt.Fprint(w, "*")
		writeShape(w, t.Elem(), false)
	case kind == reflect.Array:
		fmt.Fprintf(w, "[%d]", t.Len())
		writeShape(w, t.Elem(), true)
	case kind == reflect.Struct:
		fmt.Fprint(w, "{")
		for f := range t.Fields() {
			fmt.Fprintf(w, "%s %t ", f.Name, f.Anonymous)
			writeShape(w, f.Type, true)
		}
		fmt.Fprint(w, "}")
	case kind <= reflect.Complex128 || kind == reflect.String:
		fmt.Fprint(w, kind)
	}
	fmt.Fprint(w, ";")
}
