package randkernel

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
)

// A level tells which threads agree, on a value or on the path through the kernel.
type level int

const (
	divergent level = iota
	warpWide
	blockWide
)

// A scope is what the statement being written may use. Leaving a block restores it.
type scope struct {
	places  []place
	indices []index
	inputs  []*slice // that no thread writes
	owned   []*slice // of which each thread has its own cells
	calls   []callable
	targets []target

	level level
	// runs bounds how often the statement runs in each launch, over all threads.
	runs [numLaunches]int
	// reading tells that the block is between two barriers, where shared memory is only read.
	reading bool
	// result is the type that the enclosing helper or closure returns, and nil in the kernel itself.
	result *typ
	inLoop bool
	depth  int
	parts  []int
}

type generator struct {
	*rand.Rand
	scope
	plan

	lines, helpers []line
	names          int
	budget         int // statements left
	// risked tells that the line being written already has an operation that may panic. Go leaves the
	// order of two open.
	risked bool
}

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) chance(percent int) bool { return g.IntN(100) < percent }

func (g *generator) between(lo, hi int) int { return lo + g.IntN(hi-lo+1) }

// name returns a new identifier, of the form that Kernel.Without looks for.
func (g *generator) name(letter string) string {
	g.names++
	return letter + strconv.Itoa(g.names)
}

func (g *generator) emit(format string, args ...any) {
	g.lines = append(g.lines, line{text: fmt.Sprintf(format, args...), depth: g.depth, parts: g.parts})
	g.risked = false
}

// declared notes the names that the latest line declares.
func (g *generator) declared(names ...string) { g.lines[len(g.lines)-1].declares = names }

// define declares a variable, which nothing else will pick unless the caller adds it to the scope.
func (g *generator) define(letter, value string) string {
	name := g.name(letter)
	g.emit("%s := %s", name, bare(value))
	g.declared(name)
	return name
}

// fallible returns an expression that may panic, or a variable that holds it if the line has another.
func (g *generator) fallible(text string) string {
	if g.risked {
		text = g.define("e", text)
	}
	g.risked = true
	return text
}

// removable makes what write emits one part.
func (g *generator) removable(write func()) {
	outer := g.parts
	g.names++
	g.parts = append(slices.Clip(outer), g.names)
	write()
	g.parts = outer
}

// nested runs write in an inner scope, and then mixes that scope's variables into the hash.
func (g *generator) nested(write func()) {
	outer := g.scope
	g.depth++
	write()
	if len(g.places) > len(outer.places) {
		g.observe(g.places[len(outer.places):])
	}
	g.scope = outer
}

// block writes some statements in an inner scope that enter sets up, and the closing brace.
func (g *generator) block(enter func()) {
	g.nested(func() {
		enter()
		g.statements(g.between(1, 3))
	})
	g.emit("}")
}

// bare strips the parentheses around a whole expression.
func bare(text string) string {
	open := 0
	for i, c := range []byte(text) {
		switch c {
		case '(':
			open++
		case ')':
			open--
		}
		if open == 0 {
			if i > 0 && i == len(text)-1 {
				return text[1:i]
			}
			break
		}
	}
	return text
}
