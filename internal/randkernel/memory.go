package randkernel

import (
	"fmt"
	"slices"
)

// A place is a variable, or memory that no other thread writes.
type place struct {
	text string
	*typ
	readOnly bool
	fallible bool // whether naming it may panic
}

// A slice is a slice parameter.
type slice struct {
	name string
	elem *typ
	need [numLaunches]int // the length that keeps every access in range

	// The rest is for slices that threads own parts of.
	layout
	readOnly bool
	twin     *slice // has the same layout, so the two may be passed the same memory
}

// A layout gives each thread width cells. Those of different threads differ, whatever k is.
type layout struct {
	kind          layoutKind
	width, stride int
	offset        bool // by k
}

type layoutKind int

const (
	rows layoutKind = iota
	pitched
	// These need i < n.
	reversed
	columns
)

// cell returns the index of the thread's cell j.
func (g *generator) cell(s *slice, j index) index {
	i, n := g.lookup("i"), g.lookup("n")
	var at index
	switch s.kind {
	case rows:
		at = i.times(fixed(s.stride)).plus(j)
	case pitched:
		at = i.times(g.lookup("w")).plus(j)
	case reversed:
		at = n.minus(fixed(1)).minus(i).times(fixed(s.stride)).plus(j)
	case columns:
		at = i.plus(n.times(j))
	}
	if s.offset {
		return at.plus(g.lookup("k"))
	}
	return at
}

// reach makes s long enough for the index at.
func (g *generator) reach(s *slice, at index) {
	for launch, r := range at.span {
		if g.runs[launch] > 0 {
			s.need[launch] = max(s.need[launch], r.hi+1)
		}
	}
}

func (g *generator) at(s *slice, at index) place {
	g.reach(s, at)
	text := bare(at.text)
	if g.chance(6) {
		text = fmt.Sprintf("%s(%s)", pick(g, "int32", "uint32", "uint", "int64"), text)
		if s.width > 0 {
			text = fmt.Sprintf("uint(%s)", bare(at.text)) // narrowing could reach another thread's cell
		}
	}
	return place{text: s.name + "[" + text + "]", typ: s.elem, readOnly: s.width == 0 || s.readOnly, fallible: true}
}

// column picks one of a thread's cells in s.
func (g *generator) column(s *slice) index {
	j := g.below(s.width)
	if j.wild || j.stray {
		return fixed(g.IntN(s.width))
	}
	return j
}

// anyPlace picks a place to read, or one to write.
func (g *generator) anyPlace(write bool) place {
	for {
		var p place
		switch choice := g.IntN(10); {
		case choice < 3 && !write:
			p = g.input(pick(g, g.inputs...))
		case choice < 4 || choice < 6 && write:
			s := pick(g, g.owned...)
			if write && s.readOnly {
				continue
			}
			p = g.at(s, g.cell(s, g.column(s)))
		case choice == 6 && g.shared != nil && g.result == nil:
			p = g.sharedPlace()
		default:
			p = pick(g, g.places...)
		}
		if !write || !p.readOnly {
			return p
		}
	}
}

func (g *generator) input(s *slice) place {
	if g.elementwise && g.chance(85) {
		return g.at(s, g.lookup("i").plus(pick(g, fixed(0), fixed(0), fixed(0), fixed(0), fixed(1), g.lookup("k"))))
	}
	return g.at(s, g.natural(divergent))
}

// descend returns a field or an element of p.
func (g *generator) descend(p place) place {
	if p.fields != nil {
		f := pick(g, p.fields...)
		p.text, p.typ = p.text+"."+f.name, f.typ
		return p
	}
	at, fallible := g.subscript(p.len)
	p.text, p.typ, p.fallible = p.text+"["+at+"]", p.elem, p.fallible || fallible
	return p
}

// leaf returns a number in p.
func (g *generator) leaf(p place) place {
	for !p.isNumber() {
		p = g.descend(p)
	}
	return p
}

// find looks for a place of type t.
func (g *generator) find(t *typ, write bool) (place, bool) {
	for range 8 {
		// A place that is not used must not lengthen its slice.
		needs := make([][numLaunches]int, len(g.params))
		for i, s := range g.params {
			needs[i] = s.need
		}
		p := g.anyPlace(write)
		for p.name != t.name && !p.isNumber() {
			p = g.descend(p)
		}
		if p.name == t.name {
			return p, true
		}
		for i, s := range g.params {
			s.need = needs[i]
		}
	}
	return place{}, false
}

// use returns the text of p for the line being written.
func (g *generator) use(p place) string {
	if p.fallible {
		return g.fallible(p.text)
	}
	return p.text
}

// assign stores a random value in p.
func (g *generator) assign(p place) {
	g.risked = p.fallible
	op := "="
	if p.float && g.chance(40) {
		op = pick(g, "+=", "-=")
	} else if p.isNumber() && !p.float && g.chance(40) {
		op = pick(g, "+=", "+=", "-=", "*=", "^=", "|=", "&^=")
	}
	g.emit("%s %s %s", p.text, op, bare(g.value(p.typ, 2)))
}

func (g *generator) assignment() {
	p := g.anyPlace(true)
	for p.view || !p.isNumber() && g.chance(75) {
		p = g.descend(p)
	}
	if q, found := g.find(p.typ, true); found && !p.fallible && !q.fallible && g.chance(25) {
		g.emit("%s, %s = %[2]s, %[1]s", p.text, q.text)
		return
	}
	g.assign(p)
}

// observe makes the hash depend on places, so that nothing about them is dead code.
func (g *generator) observe(places []place) {
	for _, p := range places {
		g.removable(func() {
			p = g.leaf(p)
			g.mix(p.text, p.typ)
		})
	}
}

func (g *generator) mix(text string, t *typ) {
	if t.float {
		g.emit("h = h*31 + floatBits(%s)", convert(text, t, float64Type))
	} else {
		g.emit("h = h*31 + %s", convert(text, t, uint64Type))
	}
}

// run reads consecutive elements and writes consecutive cells, which can become vectors.
func (g *generator) run() {
	from, to := pick(g, g.inputs...), pick(g, g.owned...)
	n := pick(g, 2, 4, 4, 3, 8)
	start := g.variable(divergent)
	if start.whole().lo < 0 || start.whole().hi > 1000 {
		start = g.lookup("i")
	}
	start = start.times(fixed(n)).plus(pick(g, fixed(0), fixed(0), fixed(1), fixed(n), g.lookup("k")))
	order := pick(g, []int{0, 1, 2, 3, 4, 5, 6, 7}[:n], g.Perm(n))
	interleaved := g.chance(30)
	var stores []func()
	for _, j := range order {
		v := place{text: g.define("v", g.at(from, start.plus(fixed(j))).text), typ: from.elem}
		stores = append(stores, func() {
			if j >= to.width || to.readOnly {
				g.observe([]place{v})
			} else if cell := g.at(to, g.cell(to, fixed(j))); v.typ == cell.typ {
				g.emit("%s = %s", cell.text, v.text)
			} else {
				cell, v = g.leaf(cell), g.leaf(v)
				g.risked = true
				g.emit("%s += %s", cell.text, convert(g.use(v), v.typ, cell.typ))
			}
		})
		if interleaved {
			stores[0]()
			stores = nil
		}
	}
	for _, store := range stores {
		store()
	}
}

// subslice declares a view of part of an input, or of the thread's own cells.
func (g *generator) subslice() {
	s, n := pick(g, g.inputs...), g.between(1, 5)
	start, readOnly := g.natural(divergent), true
	if own := pick(g, g.owned...); own.kind != columns && g.chance(40) {
		s, n, start, readOnly = own, own.width, g.cell(own, fixed(0)), own.readOnly
	}
	end := start.plus(fixed(n))
	g.reach(s, end.shifted(-1))
	form := pick(g, "%[1]s[%[2]s:%[3]s]", "%[1]s[%[2]s:%[3]s]", "%[1]s[%[2]s:%[3]s:%[3]s]", "%[1]s[%[2]s:][:%[4]d]", "(*[%[4]d]%[5]s)(%[1]s[%[2]s:])")
	name := g.define("s", fmt.Sprintf(form, s.name, bare(start.text), bare(end.text), n, s.elem))
	g.places = append(g.places, place{text: name, typ: viewOf(s.elem, n), readOnly: readOnly})
}

// bulk copies or clears part of an array or a view.
func (g *generator) bulk() {
	i := slices.IndexFunc(g.places, func(p place) bool { return p.elem != nil && !p.readOnly && g.chance(60) })
	if i < 0 {
		g.subslice()
		return
	}
	p := g.places[i]
	tail := func() string { return fmt.Sprintf("%s[%s:]", p.text, g.below(p.len+1)) }
	to, from := g.fallible(tail()), pick(g, g.inputs...)
	switch {
	case g.chance(20):
		g.emit("clear(%s)", to)
	case from.elem == p.elem:
		start := g.natural(divergent)
		g.reach(from, start.shifted(-1))
		g.emit("h += uint64(copy(%s, %s))", to, g.fallible(fmt.Sprintf("%s[%s:]", from.name, bare(start.text))))
	default:
		g.emit("copy(%s, %s)", to, g.fallible(tail()))
	}
}

// pointer declares a pointer whose target, and so whose address space, depends on the data.
func (g *generator) pointer() {
	// A pointer would carry shared memory past the barriers that order its use.
	shared := g.shared
	g.shared = nil
	first := g.anyPlace(true)
	for first.view || !first.isNumber() && g.chance(50) {
		first = g.descend(first)
	}
	second, found := g.find(first.typ, true)
	g.shared = shared

	name := g.define("r", "&"+first.text)
	switch {
	case found && g.chance(40):
		both := g.define("e", fmt.Sprintf("[2]*%s{%s, &%s}", first.typ, name, second.text))
		g.emit("%s = %s[%s&1]", name, both, g.atom(intType))
	case found:
		g.emit("if %s {", bare(g.condition(1)))
		g.emit("\t%s = &%s", name, second.text)
		g.emit("}")
	case g.chance(40):
		g.emit("%s = choose(i == z, nil, %[1]s)", name)
		g.define("e", "*"+name) // the only use that can find it nil
	}
	g.places = append(g.places, place{text: "(*" + name + ")", typ: first.typ})
}

// gather declares an index that comes from memory.
func (g *generator) gather() {
	x := g.loaded(g.natural(divergent))
	g.indices = append(g.indices, x.written("%s", g.define("j", x.text)))
}

func (g *generator) loaded(at index) index {
	x := ranging("int("+g.at(g.lookupTable, at).text+")", at.level, 0, MaxIndex)
	x.stray = true
	return x
}
