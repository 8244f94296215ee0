package randkernel

import "fmt"

// maxRuns bounds how often a statement runs in a launch, which keeps interpreting it cheap.
const maxRuns = 4000

// A target is a loop or a switch that a break can leave.
type target struct {
	label  string
	isLoop bool
	level  level // of its body: only a jump that those threads agree on keeps it
}

func (g *generator) label() string {
	label := g.name("L")
	g.emit("%s:", label)
	g.declared(label)
	return label
}

func (g *generator) jump() {
	at := g.IntN(len(g.targets))
	to := g.targets[at]
	if g.level < to.level {
		g.assignment()
		return
	}
	if to.level > divergent {
		g.emit("if %s {", bare(g.agreed(to.level)))
	} else {
		g.emit("if %s {", bare(g.condition(1)))
	}
	g.nested(func() {
		if g.chance(50) {
			g.removable(g.assignment)
		}
	})
	text := "break"
	if to.isLoop && g.chance(60) {
		text = "continue"
	}
	if at < len(g.targets)-1 || g.chance(20) {
		text += " " + to.label
	}
	g.emit("\t%s", text)
	g.emit("}")
}

// count returns a number of iterations that is never vast, and that the launches can afford.
func (g *generator) count(l level) index {
	for range 6 {
		n := pick(g, g.lookup("m"), g.lookup("m"), g.lookup("w"), fixed(pick(g, 1, 2, 3, 4, 5, 8, 16)), g.index(l))
		if !n.wild && !n.stray && n.whole().lo >= 0 && g.affords(n) {
			return n
		}
	}
	return fixed(g.between(1, 2))
}

func (g *generator) affords(n index) bool {
	for s, r := range n.span {
		if r.hi > 100 || g.runs[s]*r.hi > maxRuns {
			return false
		}
	}
	return true
}

// A header is the first line of a loop.
type header struct {
	text  string
	count index
	// at is the index that the body sees. If it is not the loop's variable, the body declares it.
	at    index
	enter func()
}

func (g *generator) loop() {
	l := divergent
	if g.shared != nil && g.chance(60) {
		l = g.level
	}
	j := g.name("j")
	h := pick(g, g.countedLoop, g.countedLoop, g.countedLoop, g.offsetLoop, g.offsetLoop, g.overflowingLoop, g.memoryLoop)(j, l)
	label := g.label()
	g.emit("for %s {", h.text)
	g.declared(j)
	g.block(func() {
		g.level, g.inLoop = min(l, h.count.level, h.at.level), true
		g.targets = append(g.targets, target{label, true, g.level})
		for s, r := range h.count.span {
			g.runs[s] *= r.hi
		}
		if h.enter != nil {
			h.enter()
		}
		if h.at.text != j {
			h.at.text = g.define("j", h.at.text)
		}
		g.indices = append(g.indices, h.at)
		if g.chance(60) {
			g.removable(func() { g.stride(h.at) })
		}
	})
}

// stride reads an input at an index that is affine in the loop's, as loop versioning looks for.
func (g *generator) stride(j index) {
	i, s := g.lookup("i"), pick(g, g.inputs...)
	at := pick(g, j, i.plus(j), j.plus(g.lookup("k")), i.times(g.lookup("m")).plus(j), j.times(g.lookup("n")).plus(i), g.lookup("m").plus(i).minus(j))
	if at.whole().hi > 8000 {
		at = j
	}
	p := g.leaf(g.at(s, at.plus(fixed(max(0, -at.whole().lo)))))
	if sum := g.places[0]; g.chance(50) {
		g.emit("%s += %s", sum.text, convert(p.text, p.typ, sum.typ))
	} else {
		g.mix(p.text, p.typ)
	}
}

// upTo returns the range of a variable that counts n iterations from 0.
func upTo(j string, n index) index {
	for s, r := range n.span {
		n.span[s] = interval{0, max(r.hi-1, 0)}
	}
	return n.written("%s", j)
}

func (g *generator) countedLoop(j string, l level) header {
	n := g.count(l)
	h := header{count: n, at: upTo(j, n)}
	if g.chance(15) {
		narrow := pick(g, "int32", "uint32", "uint8", "uint")
		h.text, h.at.text = fmt.Sprintf("%s := %s(0); %[1]s < %[2]s(%[3]s); %[1]s++", j, narrow, n), "int("+j+")"
		return h
	}
	h.text = fmt.Sprintf(pick(g,
		"%[1]s := range %[2]s", "%[1]s := range %[2]s", "%[1]s := 0; %[1]s < %[2]s; %[1]s++",
		"%[1]s := 0; %[1]s != %[2]s; %[1]s++", "%[1]s := 0; %[1]s <= %[2]s-1; %[1]s += 2", "%[1]s := 0; %[1]s+1 < %[2]s; %[1]s += 3",
		"%[1]s := %[2]s - 1; %[1]s >= 0; %[1]s--", "%[1]s := %[2]s / 2; %[1]s > 0; %[1]s /= 2",
		"%[1]s := 1; %[1]s < %[2]s; %[1]s <<= 1", "%[1]s := range upTo(%[2]s)",
	), j, n)
	return h
}

func (g *generator) offsetLoop(j string, l level) header {
	n, start := g.count(l), g.index(l)
	forms := []string{"%[1]s := %[2]s; %[1]s < %[2]s+%[3]s; %[1]s++", "%[1]s := %[2]s + %[3]s - 1; %[1]s != %[2]s-1; %[1]s--"}
	if !start.wild {
		forms = append(forms, "%[1]s := %[2]s; %[1]s < %[2]s+%[3]s; %[1]s += w", "%[1]s := %[2]s + %[3]s - 1; %[1]s >= %[2]s; %[1]s -= 2")
	}
	return header{text: fmt.Sprintf(pick(g, forms...), j, start, n), count: n, at: start.plus(upTo(j, n)).written("%s", j)}
}

// overflowingLoop counts from p, where the variable or its limit may wrap.
func (g *generator) overflowingLoop(j string, l level) header {
	n, t := g.count(l), pick(g, "int", "int", "int32", "int32", "uint32", "uint64", "int8", "uint16")
	text := fmt.Sprintf("%[1]s := %[2]s(p); %[1]s %[4]s %[2]s(p)+%[2]s(%[3]s); %[1]s++", j, t, n, pick(g, "<", "!="))
	return header{text: text, count: n, at: upTo(j, n).written("int(%s - %s(p))", j, t)}
}

// memoryLoop takes its limits from memory, or ranges over a subslice.
func (g *generator) memoryLoop(j string, l level) header {
	start := g.natural(l)
	if most := fixed(MaxIndex); g.affords(most) && g.chance(60) {
		first := g.loaded(start)
		first.text = g.define("e", first.text)
		at := upTo(j, most)
		at.level, at.stray = first.level, true
		return header{text: fmt.Sprintf("%s := %s; %[1]s < %[3]s; %[1]s++", j, first, g.loaded(start.plus(fixed(1)))), count: most, at: at}
	}
	s, n, v := pick(g, g.inputs...), g.count(l), g.name("v")
	end := start.plus(n)
	g.reach(s, end.shifted(-1))
	return header{
		text:  fmt.Sprintf("%s, %s := range %s[%s:%s]", j, v, s.name, bare(start.text), bare(end.text)),
		count: n, at: upTo(j, n),
		enter: func() {
			g.declared(j, v)
			g.places = append(g.places, place{text: v, typ: s.elem})
		},
	}
}
