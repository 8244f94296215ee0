package randkernel

import "fmt"

// A callable is a helper or a closure. It takes a number of its own result type, and the hash.
type callable struct {
	call   string // up to those two arguments
	result *typ
	runs   [numLaunches]int // of the place where it was written
}

// function writes the rest of a helper or closure whose number parameter is v.
func (g *generator) function(v string, t *typ, enter func()) {
	outer := g.scope
	g.depth++
	// Threads return from it at different places, so it cannot hold a barrier.
	g.level, g.result, g.targets = divergent, t, nil
	enter()
	g.places = append(g.places, place{text: v, typ: t})
	first := len(g.places) - 1
	g.statements(g.between(1, 4))
	g.observe(g.places[first:])
	g.leave()
	g.scope = outer
	g.emit("}")
}

func (g *generator) closure() {
	name, v, t := g.name("f"), g.name("v"), pick(g, numbers...)
	g.emit("%s := func(%s %s, h uint64) (%[3]s, uint64) {", name, v, t)
	g.declared(name)
	g.function(v, t, func() {})
	g.calls = append(g.calls, callable{name + "(", t, g.runs})
	g.call(g.calls[len(g.calls)-1])
}

// helper writes a function that takes what it needs of the kernel's scope, under the same names.
func (g *generator) helper() {
	name, v, t := g.name("F"), g.name("v"), pick(g, numbers...)
	in, own, sum := pick(g, g.inputs...), pick(g, g.owned...), g.places[0]
	caller, outer := g.lines, g.scope
	g.lines, g.depth = nil, 0
	g.emit("")
	g.emit("func %s%s(i, %s int, idx []int32, %s []%s, %s []%s, sum *%s, %s %s, h uint64) (%[10]s, uint64) {",
		ownName, name, intParams, in.name, in.elem, own.name, own.elem, sum.typ, v, t)
	g.declared(name)
	g.function(v, t, func() {
		g.indices = []index{g.lookup("k"), g.lookup("w"), g.lookup("n"), g.lookup("m"), g.lookup("i")}
		g.inputs, g.owned, g.calls = []*slice{in}, []*slice{own}, nil
		g.places = []place{{text: "(*sum)", typ: sum.typ}}
	})
	g.helpers = append(g.helpers, g.lines...)
	g.lines, g.scope = caller, outer
	start := fmt.Sprintf("%s%s(i, %s, idx, %s, %s, &%s, ", ownName, name, intParams, in.name, own.name, sum.text)
	g.calls = append(g.calls, callable{start, t, g.runs})
	g.call(g.calls[len(g.calls)-1])
}

func (g *generator) call(c callable) {
	argument := bare(g.value(c.result, 1))
	v, hash := g.name("v"), g.name("e")
	g.emit("%s, %s := %s%s, h)", v, hash, c.call, argument)
	g.declared(v, hash)
	g.emit("h = %s", hash)
	g.places = append(g.places, place{text: v, typ: c.result})
}

func (g *generator) callAgain() {
	c := pick(g, g.calls...)
	for s, runs := range g.runs {
		if runs > 4*c.runs[s] {
			g.assignment()
			return
		}
	}
	g.call(c)
}
