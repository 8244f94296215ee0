package randkernel

import "fmt"

const maxDepth = 5

func (g *generator) statements(n int) {
	for range n {
		g.removable(g.statement)
		if g.budget--; g.budget <= 0 {
			return
		}
	}
}

func (g *generator) statement() {
	type choice struct {
		weight  int
		allowed bool
		write   func()
	}
	nests := g.depth < maxDepth && g.budget > 0
	cooperates := g.shared != nil && g.level > divergent
	choices := []choice{
		{10, true, g.declaration},
		{16, true, g.assignment},
		{4, true, g.indexVariable},
		{3, true, g.gather},
		{4, true, g.run},
		{3, true, g.subslice},
		{2, true, g.bulk},
		{3, true, g.pointer},
		{3, g.result == nil, g.atomic},
		{2, true, g.exit},
		{12, len(g.targets) > 0, g.jump},
		{8, len(g.calls) > 0, g.callAgain},
		{7, nests, g.branch},
		{5, nests, g.guard},
		{2, nests, g.switchStatement},
		{16, nests, g.loop},
		{2, nests && g.result == nil, g.helper},
		{2, nests, g.closure},
		{14, cooperates, g.warpOperation},
		{18, cooperates && g.level == blockWide, g.barrier},
	}
	for {
		if c := pick(g, choices...); c.allowed && g.IntN(18) < c.weight {
			c.write()
			return
		}
	}
}

func (g *generator) declare(t *typ, value string) {
	g.places = append(g.places, place{text: g.define("v", value), typ: t})
}

func (g *generator) declaration() {
	t := pick(g, numbers...)
	if g.chance(35) {
		t = pick(g, recordType, quadType, nestType, arrayOf(g.element(), g.between(1, 6)), arrayOf(pick(g, g.inputs...).elem, 4))
	}
	g.declare(t, g.value(t, 3))
	if v := g.places[len(g.places)-1]; t == recordType && g.chance(50) {
		g.mix(g.define("e", fmt.Sprintf("%s.advance(%s)", v.text, g.atom(int64Type))), int64Type)
	}
}

func (g *generator) indexVariable() {
	x := g.index(pick(g, divergent, g.level))
	g.indices = append(g.indices, x.written("%s", g.define("j", x.text)))
}

// test returns a condition for a branch, and the level within that branch.
func (g *generator) test() (string, level) {
	if g.shared != nil && g.level > divergent && g.chance(50) {
		l := min(g.level, pick(g, warpWide, blockWide, blockWide))
		return bare(g.agreed(l)), l
	}
	return bare(g.condition(2)), divergent
}

func (g *generator) branch() {
	condition, l := g.test()
	enter := func() { g.level = l }
	g.emit("if %s {", condition)
	g.block(enter)
	if g.chance(40) {
		g.lines[len(g.lines)-1].text = "} else {"
		g.block(enter)
	}
}

// guard writes a branch whose condition keeps an index in range, or very nearly does.
func (g *generator) guard() {
	if g.chance(50) {
		x, lo, limit := g.variable(divergent), fixed(-1<<20), g.variable(divergent)
		if g.chance(40) {
			lo = fixed(g.between(0, 3))
			g.emit("if %s >= %s && %[1]s < %[3]s {", x, lo, limit)
		} else {
			g.emit("if %s < %s {", x, limit)
		}
		g.block(func() {
			g.level = min(g.level, x.level, limit.level)
			g.narrow(x, lo, limit)
		})
		return
	}
	s, x := pick(g, g.inputs...), g.index(divergent)
	forms := []string{"%[1]s >= 0 && %[1]s < len(%[2]s)", "uint(%[1]s) < uint(len(%[2]s))", "%[1]s > 0 && %[1]s <= len(%[2]s)-1"}
	if x.whole().lo >= 0 {
		forms = append(forms, "%[1]s < len(%[2]s)", "%[1]s+1 <= len(%[2]s)")
	}
	if g.chance(6) {
		forms = []string{"%[1]s >= 0 && %[1]s <= len(%[2]s)", "uint32(%[1]s) < uint32(len(%[2]s))", "%[1]s >= -1 && %[1]s < len(%[2]s)"}
	}
	g.emit("if "+pick(g, forms...)+" {", x, s.name)
	g.block(func() {
		g.level = divergent
		g.declare(s.elem, fmt.Sprintf("%s[%s]", s.name, bare(x.text)))
	})
}

func (g *generator) switchStatement() {
	x := g.index(pick(g, divergent, g.level))
	label := g.label()
	g.emit("switch %s %% 5 {", x)
	for i, head := range []string{"case 0", pick(g, "case 1, -1", "case 2, 3"), "default"} {
		g.emit("%s:", head)
		g.nested(func() {
			g.level = min(g.level, x.level)
			g.targets = append(g.targets, target{label: label, level: g.level})
			g.statements(1)
		})
		if i < 2 && g.chance(25) {
			g.emit("\tfallthrough")
		}
	}
	g.emit("}")
}

// exit leaves the function early, by a return or a panic.
func (g *generator) exit() {
	if g.chance(50) {
		g.emit("if %s {", pick(g, "i == z", "i == z", "i <= z && h&3 == 0", "h%4093 == 77"))
		g.emit("\tpanic(%s)", pick(g, fmt.Sprintf(`"stop %d"`, g.names), g.atom(pick(g, integers...))))
		g.emit("}")
		return
	}
	g.emit("if %s && %s {", g.condition(1), g.agreed(divergent))
	g.depth++
	g.leave()
	g.depth--
	g.emit("}")
}

// leave returns from the function that is being written.
func (g *generator) leave() {
	if g.result != nil {
		g.emit("return %s, h", bare(g.value(g.result, 1)))
		return
	}
	g.saveHash()
	g.emit("return")
}

func (g *generator) saveHash() {
	g.removable(func() { g.emit("%s = h", g.at(g.hashes, g.lookup("i")).text) })
}
