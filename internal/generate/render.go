package generate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-gpu/weft/internal/ir"
)

// unitWriter writes a unit's file: the launchers, then what weftimpl needs to know, then the IR.
type unitWriter struct {
	*writer
	*unit
	prefix string // of the file's own variables
	decls  []decl
}

func render(u *unit) ([]byte, error) {
	// The scope without the stubs is the one that the launchers' types belong to.
	all := u.pkg.launchers
	if all == nil {
		all = &launchers{pkg: u.pkg.Types}
	}
	w := &unitWriter{writer: newWriter(all.pkg), unit: u, prefix: "weft"}
	tests := u.variant != plain
	if tests {
		w.prefix = "weftTest"
	}
	for _, low := range u.lowered {
		w.decls = append(w.decls, low.decls...)
	}
	for _, def := range u.defined {
		w.decls = append(w.decls, w.compared(def.decls)...)
	}
	w.decls = w.recorded(w.decls)
	slices.SortFunc(w.decls, decl.compare)
	w.decls = slices.Compact(w.decls)

	for _, a := range all.argTypes {
		if a.test == tests {
			w.argType(a)
		}
	}
	for _, l := range all.list {
		if l.file.isTest() == tests {
			w.launcher(l)
		}
	}
	w.handles()
	w.registration()
	w.code()
	return formatted(w.file())
}

// compared returns the declarations that a launch compares with the source.
func (w *unitWriter) compared(decls []decl) []decl {
	return slices.DeleteFunc(slices.Clone(decls), func(d decl) bool { return !w.embeds(d) })
}

// recorded returns those, and the ones whose lines the IR refers to.
func (w *unitWriter) recorded(decls []decl) []decl {
	return slices.DeleteFunc(slices.Clone(decls), func(d decl) bool { return !w.embeds(d) && w.keys[d] == "" })
}

func (w *unitWriter) variable(role string) string {
	return w.name(" "+w.prefix+role+" ", w.prefix+role)
}

// indices returns where the declarations stand in the unit's table.
func (w *unitWriter) indices(decls []decl) []int {
	var list []int
	for _, d := range decls {
		i, _ := slices.BinarySearchFunc(w.decls, d, decl.compare)
		list = append(list, i)
	}
	return list
}

func numbers(list []int) string {
	words := make([]string, len(list))
	for i, n := range list {
		words[i] = strconv.Itoa(n)
	}
	return strings.Join(words, ", ")
}

func (w *unitWriter) handles() {
	if len(w.kernels()) == 0 {
		return
	}
	w.printf("var (\n")
	for _, low := range w.lowered {
		if !low.kernel.generic() {
			w.printf("%s = %s.Kernel(%q, %s)\n", w.handle(low.kernel), w.variable("Unit"), low.name, numbers(w.indices(w.recorded(low.decls))))
		}
	}
	for _, def := range w.defined {
		w.printf("%s = %s.Generic(%q, %#016x, %s)\n", w.handle(def.kernel), w.variable("Unit"), def.kernel.options.Name, def.hash, numbers(w.indices(w.compared(def.decls))))
	}
	w.printf(")\n\n")
}

func (w *unitWriter) registration() {
	impl := w.use(implPath)
	var own []string
	for _, d := range w.compared(w.decls) {
		if filepath.Dir(d.file.path) == w.target.dir {
			own = append(own, filepath.Base(d.file.path))
		}
	}
	if slices.Sort(own); own != nil {
		w.usesEmbed = true
		w.printf("// A kernel refuses to run if what it uses of these files has changed since it was generated.\n//\n")
		w.printf("%s\nvar %s %s.Files\n\n", embedDirective(slices.Compact(own)), w.variable("Files"), impl)
	}

	w.printf("var %s = %s.Register(&%[2]s.Unit{\nVersion: %[2]s.Version1,\nPath: %q,\n", w.variable("Unit"), impl, w.unit.pkg.PkgPath)
	if w.writer.pkg.Name() == "main" {
		w.printf("Main: true,\n")
	}
	if len(w.lowered) > 0 {
		w.printf("IR: %s,\n", w.variable("IR"))
	}
	if own != nil {
		w.printf("Files: %s,\n", w.variable("Files"))
	}
	w.table("Decl", mapSlice(w.decls, w.declRow))
	instances := slices.DeleteFunc(slices.Clone(w.lowered), func(low *lowered) bool { return !low.kernel.generic() })
	w.table("Instance", mapSlice(instances, w.instanceRow))
	w.printf("})\n\n")
}

func (w *unitWriter) table(element string, rows []string) {
	if len(rows) > 0 {
		w.printf("%ss: []%s.%[1]s{\n{%[3]s},\n},\n", element, w.use(implPath), strings.Join(rows, "},\n{"))
	}
}

func mapSlice[T any](list []T, f func(T) string) []string {
	out := make([]string, len(list))
	for i, element := range list {
		out[i] = f(element)
	}
	return out
}

func (w *unitWriter) declRow(d decl) (row string) {
	if filepath.Dir(d.file.path) != w.target.dir {
		row = fmt.Sprintf("Package: %q, ", d.pkg.PkgPath)
	}
	row += fmt.Sprintf("File: %q, Name: %q, ", filepath.Base(d.file.path), d.Names[0])
	if key := w.keys[d]; key != "" {
		row += fmt.Sprintf("Key: %q, ", key)
	}
	if w.embeds(d) {
		return row + fmt.Sprintf("Hash: %#016x", d.Hash)
	}
	return row + "Lines: []int{" + numbers(d.Lines) + "}"
}

func (w *unitWriter) instanceRow(low *lowered) string {
	return fmt.Sprintf("Name: %q, %s, Decls: []int{%s}", low.name, low.key.fields(low.definition), numbers(w.indices(w.recorded(low.decls))))
}

// code writes the IR into the Go file itself, so that the two cannot part.
func (w *unitWriter) code() {
	if len(w.lowered) == 0 {
		return
	}
	kernels := make([]*ir.Kernel, len(w.lowered))
	for i, low := range w.lowered {
		kernels[i] = low.ir
	}
	// A backquote occurs only within the IR's quoted strings, where an escape means the same.
	w.printf("const %s = `%s`\n", w.variable("IR"), strings.ReplaceAll(ir.PrintFile(kernels), "`", `\x60`))
}
