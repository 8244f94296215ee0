// Package randkernel makes random kernels, as Go source, and launches for them.
//
// A kernel's result does not depend on the order of its threads, on what fuses, or on the order in
// which Go evaluates operands, so every device must give the same bits. Package batch compiles
// kernels, package compare runs them, and the command in ./fuzz does both.
package randkernel

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"
)

// Prelude holds the declarations that kernels use. Like them, it needs the imports in Imports.
//
//go:embed prelude.txt
var Prelude string

// Imports follows the package clause of a file of kernels.
const Imports = `import (
	"math"
	"math/bits"

	"github.com/weft-gpu/weft/kernel"
)

const _ = math.Pi * bits.UintSize

var _ kernel.Dim
`

// The files that hold kernels and the prelude have these names, by which a panic's place is found.
const (
	KernelFile  = "kernels.go"
	PreludeFile = "prelude.go"
)

// The names of the parameters that Launch.Ints and Launch.Slices are for.
var (
	IntNames   = strings.Split(intParams+", width", ", ")
	SliceNames = []string{"a", "b", "x", "y", "idx", "out", "totals"}
)

// Kernel is a random kernel with its helper functions.
type Kernel struct {
	Seed     uint64
	Launches []Launch
	lines    []line
}

// Launch is one set of arguments.
type Launch struct {
	// Blocks is 0 for Over, and Threads is then the extent.
	Blocks  int
	Threads [2]int
	// Ints has the values of the leading int parameters. Any value will do for other scalars.
	Ints   []int
	Slices []Slice // for the slice parameters, in order
}

// Slice is a part of a buffer. Slices with the same Buffer have one element type, and may overlap.
type Slice struct {
	Buffer, Offset, Len int
	// Indices tells that the elements lie in [0, MaxIndex]. Stray then replaces one, unless it is 0.
	Indices bool
	Stray   int
}

// MaxIndex bounds the indices and loop limits that kernels read from memory.
const MaxIndex = 9

type line struct {
	text     string
	depth    int
	declares []string
	parts    []int // the statements that it belongs to and that may be removed, outermost first
}

// ownName stands for the kernel's name in its lines.
const ownName = "§"

var identifier = regexp.MustCompile(`\b[A-Za-z][0-9]+\b`)

// Source returns the declarations of the kernel and its helpers, whose names start with name.
func (k *Kernel) Source(name string) string {
	read := map[string]bool{}
	for _, l := range k.lines {
		text := l.text
		if _, right, assigns := strings.Cut(text, "= "); assigns {
			text = right
		} else if len(l.declares) > 0 {
			continue
		}
		for _, id := range identifier.FindAllString(text, -1) {
			read[id] = true
		}
	}
	var out strings.Builder
	for _, l := range k.lines {
		indent := strings.Repeat("\t", l.depth)
		if label, is := strings.CutSuffix(l.text, ":"); is && len(l.declares) > 0 && !read[label] {
			continue
		}
		out.WriteString(indent + strings.ReplaceAll(l.text, ownName, name) + "\n")
		if strings.HasSuffix(l.text, "{") {
			indent += "\t"
		}
		for _, id := range l.declares {
			if !read[id] && l.depth > 0 && !strings.Contains(l.text, "func(") {
				out.WriteString(indent + "_ = " + id + "\n")
			}
		}
	}
	return out.String()
}

// Size counts the kernel's lines.
func (k *Kernel) Size() int { return len(k.lines) }

// Parts lists the statements and helpers that Without can remove, each before those inside it.
func (k *Kernel) Parts() []int {
	var parts []int
	for _, l := range k.lines {
		for _, part := range l.parts {
			if !slices.Contains(parts, part) {
				parts = append(parts, part)
			}
		}
	}
	return parts
}

// Without returns k less some parts and those that use what they declare. The result is still free
// of races, and still ends. It is nil if the kernel cannot do without them.
func (k *Kernel) Without(parts ...int) *Kernel {
	smaller := &Kernel{Seed: k.Seed, Launches: k.Launches}
	gone := map[string]bool{}
	for _, l := range k.lines {
		if !slices.ContainsFunc(l.parts, func(part int) bool { return slices.Contains(parts, part) }) {
			smaller.lines = append(smaller.lines, l)
			continue
		}
		for _, id := range l.declares {
			gone[id] = true
		}
	}
	for _, l := range smaller.lines {
		if slices.ContainsFunc(identifier.FindAllString(l.text, -1), func(id string) bool { return gone[id] }) {
			if len(l.parts) == 0 {
				return nil
			}
			return k.Without(append(slices.Clip(parts), l.parts[len(l.parts)-1])...)
		}
	}
	return smaller
}
