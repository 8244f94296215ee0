package generate

import (
	"fmt"
	"go/types"
	"hash/fnv"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/ssa"
)

// This file describes a go/types type as weftimpl/generic.go describes its reflect.Type.

// runtimeNames writes types as weftimpl's typeNames does.
type runtimeNames struct {
	chain       []*ssa.Function // the functions that the types may be local to
	open        bool            // a type depends on a type parameter
	unsupported types.Type      // a type whose name at run time is not predictable
}

func (n *runtimeNames) list(list []types.Type) string {
	names := make([]string, len(list))
	for i, t := range list {
		names[i] = n.name(t)
	}
	return strings.Join(names, ",")
}

func (n *runtimeNames) name(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.TypeParam:
		n.open = true
	case *types.Basic:
		return types.Typ[t.Kind()].String()
	case *types.Named:
		return n.named(t)
	case *types.Pointer:
		return "*" + n.name(t.Elem())
	case *types.Slice:
		return "[]" + n.name(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), n.name(t.Elem()))
	case *types.Struct:
		return n.structure(t)
	default:
		n.unsupported = t
	}
	return ""
}

func (n *runtimeNames) named(t *types.Named) string {
	object := t.Obj()
	if object.Pkg() == nil {
		return object.Name()
	}
	var args []string
	// A type that is local to a generic function has that function's type arguments too.
	for _, fn := range slices.Backward(n.chain) {
		if node := fn.Syntax(); node != nil && node.Pos() <= object.Pos() && object.Pos() < node.End() && fn.TypeParams().Len() > 0 {
			n.open = n.open || len(fn.TypeArgs()) == 0
			args = append(args, n.list(fn.TypeArgs()))
			break
		}
	}
	if t.TypeArgs().Len() > 0 {
		args = append(args, n.list(slices.Collect(t.TypeArgs().Types())))
	}
	name := object.Pkg().Path() + "." + object.Name()
	if args != nil {
		name += "[" + strings.Join(args, ";") + "]"
	}
	return name
}

func (n *runtimeNames) structure(t *types.Struct) string {
	if t.NumFields() == 0 {
		return "struct {}"
	}
	fields := make([]string, t.NumFields())
	for i := range fields {
		field := t.Field(i)
		if field.Embedded() || t.Tag(i) != "" {
			n.unsupported = t
		}
		fields[i] = types.Id(field.Pkg(), field.Name()) + " " + n.name(field.Type())
	}
	return "struct { " + strings.Join(fields, "; ") + " }"
}

var importPathPrefix = regexp.MustCompile(`[^\s\[\]*,;]*/`)

// shortName writes t for people. Unlike go/types, it gives identical types one name.
func shortName(t types.Type) string {
	return importPathPrefix.ReplaceAllString(new(runtimeNames).name(t), "")
}

func shapeOf(list []types.Type) uint64 {
	hash := fnv.New64a()
	for _, t := range list {
		writeShape(hash, t, true)
	}
	return hash.Sum64()
}

func writeShape(w io.Writer, t types.Type, deep bool) {
	defer fmt.Fprint(w, ";")
	t = types.Unalias(t)
	if named, ok := t.(*types.Named); ok && named.Obj().Pkg() != nil {
		fmt.Fprint(w, named.Obj().Name(), "=")
	} else if t == types.Typ[types.UnsafePointer] {
		fmt.Fprint(w, "Pointer=")
	}
	if !deep {
		return
	}
	switch u := t.Underlying().(type) {
	case *types.Pointer, *types.Slice:
		fmt.Fprint(w, "*")
		writeShape(w, u.(interface{ Elem() types.Type }).Elem(), false)
	case *types.Array:
		fmt.Fprintf(w, "[%d]", u.Len())
		writeShape(w, u.Elem(), true)
	case *types.Struct:
		fmt.Fprint(w, "{")
		for field := range u.Fields() {
			fmt.Fprintf(w, "%s %t ", field.Name(), field.Embedded())
			writeShape(w, field.Type(), true)
		}
		fmt.Fprint(w, "}")
	case *types.Basic:
		if u.Kind() != types.UnsafePointer {
			fmt.Fprint(w, types.Typ[u.Kind()])
		}
	}
}
