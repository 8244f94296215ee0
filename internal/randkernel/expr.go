package randkernel

import (
	"fmt"
	"strings"
)

// atom returns a number of type t that is not constant, and reads only variables.
func (g *generator) atom(t *typ) string {
	switch p := pick(g, g.places...); {
	case p.isNumber() && g.chance(70):
		return convert(p.text, p.typ, t)
	case !g.elementwise && g.chance(25):
		return convert("h", uint64Type, t)
	case g.chance(30):
		return convert(pick(g, "p", "q", "d"), intType, t)
	}
	return convert(g.variable(divergent).text, intType, t)
}

// value returns an expression of type t that is not constant and has no effect, but may panic.
func (g *generator) value(t *typ, depth int) string {
	switch {
	case !t.isNumber():
		return g.composite(t, depth)
	case depth <= 0 || g.chance(12):
		return g.operand(t)
	case g.chance(12):
		from := pick(g, numbers...)
		return convert(g.value(from, depth-1), from, t)
	case g.chance(6):
		return fmt.Sprintf("choose(%s, %s, %s)", bare(g.condition(depth-1)), bare(g.value(t, depth-1)), bare(g.right(t, depth-1)))
	case g.chance(8):
		return fmt.Sprintf("%s(%s, %s)", pick(g, "min", "max"), bare(g.value(t, depth-1)), bare(g.right(t, depth-1)))
	case t.float:
		return g.floating(t, depth-1)
	}
	return g.integer(t, depth-1)
}

// right returns a second operand, which may be constant.
func (g *generator) right(t *typ, depth int) string {
	if g.chance(35) {
		return g.constant(t, false)
	}
	return g.value(t, depth)
}

func (g *generator) operand(t *typ) string {
	switch choice := g.IntN(20); {
	case g.elementwise && choice < 14:
		p := g.leaf(g.input(pick(g, g.inputs...)))
		return convert(g.use(p), p.typ, t)
	case choice < 12:
		p := g.leaf(g.anyPlace(false))
		return convert(g.use(p), p.typ, t)
	case choice < 14:
		return convert(g.index(divergent).text, intType, t)
	case choice == 14:
		return convert(fmt.Sprintf("table[%s&7]", g.atom(intType)), int32Type, t)
	case choice == 15 && g.chance(40):
		return convert(fmt.Sprintf("text[%s%%15]", g.atom(uint32Type)), uint8Type, t)
	case choice == 15:
		return convert("len("+pick(g, g.inputs...).name+")", intType, t)
	}
	return g.atom(t)
}

func (g *generator) composite(t *typ, depth int) string {
	if p, found := g.find(t, false); found && g.chance(70) {
		if t == quadType && g.chance(30) {
			return g.use(p) + ".turned()"
		}
		return g.use(p)
	}
	var parts []string
	for _, f := range t.fields {
		if g.chance(65) {
			parts = append(parts, f.name+": "+bare(g.value(f.typ, depth-2)))
		}
	}
	for range min(t.len, g.IntN(4)) {
		parts = append(parts, bare(g.value(t.elem, depth-2)))
	}
	return fmt.Sprintf("(%s{%s})", t, strings.Join(parts, ", "))
}

func (g *generator) floating(t *typ, depth int) string {
	x := g.value(t, depth)
	switch g.IntN(10) {
	case 0, 1, 2:
		return fmt.Sprintf("%s(%s * %s)", t, x, g.right(t, depth)) // the conversion forbids fusing
	case 3:
		if g.chance(50) {
			return fmt.Sprintf("%s(%s / %s)", t, x, g.constant(t, true))
		}
		return fmt.Sprintf("%s(%s / %s)", t, x, g.value(t, depth))
	case 4:
		function := pick(g, "Sqrt", "Abs", "Floor", "Ceil", "Trunc", "RoundToEven")
		return convert(fmt.Sprintf("math.%s(%s)", function, convert(x, t, float64Type)), float64Type, t)
	case 5:
		if t == float64Type && g.chance(50) {
			return fmt.Sprintf("math.FMA(%s, %s, %s)", x, g.right(t, 0), g.right(t, 0))
		}
		return "(-" + x + ")"
	}
	return fmt.Sprintf("(%s %s %s)", x, pick(g, "+", "+", "-"), g.right(t, depth))
}

func (g *generator) integer(t *typ, depth int) string {
	switch g.IntN(16) {
	case 0, 1, 2:
		return g.division(t, depth)
	case 3, 4:
		return g.shift(t, depth)
	case 5:
		return "(" + pick(g, "-", "^") + g.value(t, depth) + ")"
	case 6:
		of := pick(g, unsigned...)
		x := bare(g.value(of, depth))
		if g.chance(60) {
			return convert(fmt.Sprintf("bits.%s%d(%s)", pick(g, "OnesCount", "LeadingZeros", "TrailingZeros", "Len"), of.bits, x), intType, t)
		} else if g.chance(50) {
			return convert(fmt.Sprintf("bits.Reverse%d(%s)", of.bits, x), of, t)
		}
		return convert(fmt.Sprintf("bits.RotateLeft%d(%s, %s)", of.bits, x, g.atom(intType)), of, t)
	}
	return fmt.Sprintf("(%s %s %s)", g.value(t, depth), pick(g, "+", "+", "-", "-", "*", "*", "&", "|", "^", "&^"), g.right(t, depth))
}

func (g *generator) division(t *typ, depth int) string {
	x, op := g.value(t, depth), pick(g, "/", "%")
	switch choice := g.IntN(20); {
	case choice < 8:
		return fmt.Sprintf("(%s %s %s)", x, op, g.constant(t, true))
	case choice < 13:
		return g.fallible(fmt.Sprintf("(%s %s %s)", x, op, convert(pick(g, "d", "d", "w"), intType, t)))
	case choice == 13 && t.bits >= 16:
		return g.fallible(fmt.Sprintf("(%s %s %s)", x, op, convert("(i - z)", intType, t)))
	case choice < 16:
		return fmt.Sprintf("(%s %s (%s | 1))", x, op, convert(pick(g, "p", "q"), intType, t))
	}
	return fmt.Sprintf("(%s %s (%s | 1))", x, op, g.value(t, depth))
}

func (g *generator) shift(t *typ, depth int) string {
	x, op := g.value(t, depth), pick(g, "<<", ">>")
	switch choice := g.IntN(20); {
	case choice < 9:
		return fmt.Sprintf("(%s %s %d)", x, op, pick(g, 1, 2, g.IntN(t.bits), t.bits-1, t.bits, t.bits+1))
	case choice < 11:
		return g.fallible(fmt.Sprintf("(%s %s %s)", x, op, pick(g, "(i - z)", "m", "k")))
	case choice < 14:
		return fmt.Sprintf("(%s %s %s)", x, op, g.value(pick(g, unsigned...), depth))
	}
	return fmt.Sprintf("(%s %s (%s & %d))", x, op, g.value(pick(g, integers...), depth), pick(g, 7, t.bits-1, 2*t.bits-1))
}

func (g *generator) comparison() string { return pick(g, "<", "<", "<=", ">", ">=", "==", "!=") }

// agreed returns a condition that cannot panic, and on which the threads of level l agree.
func (g *generator) agreed(l level) string {
	x := g.index(l)
	switch g.IntN(6) {
	case 0:
		return fmt.Sprintf("(%s%%%d == 0)", x, g.between(2, 5))
	case 1:
		return fmt.Sprintf("(%s+p %s q)", x, g.comparison())
	case 2:
		r := x.span[g.IntN(numLaunches)]
		return fmt.Sprintf("(%s %s %d)", x, g.comparison(), pick(g, r.lo, r.hi, g.between(r.lo, r.hi)))
	case 3:
		return fmt.Sprintf("(%s(%s) %s %[1]s(%[4]s))", pick(g, "uint", "uint32", "int8"), bare(x.text), g.comparison(), g.variable(l))
	}
	return fmt.Sprintf("(%s %s %s)", x, g.comparison(), g.variable(l))
}

// condition returns a bool that has no effect, but may panic.
func (g *generator) condition(depth int) string {
	switch choice := g.IntN(12); {
	case choice < 2 && depth > 0:
		return fmt.Sprintf("(%s %s %s)", g.condition(depth-1), pick(g, "&&", "||", "!="), g.condition(depth-1))
	case choice == 2 && depth > 0:
		return "(!" + g.condition(depth-1) + ")"
	case choice == 3:
		return g.shortCircuit()
	case choice < 7:
		return g.agreed(divergent)
	}
	t := pick(g, numbers...)
	return fmt.Sprintf("(%s %s %s)", g.value(t, depth), g.comparison(), g.right(t, 0))
}

// shortCircuit returns a condition whose first half is all that keeps its load in range.
func (g *generator) shortCircuit() string {
	s, x := pick(g, g.inputs...), g.natural(divergent)
	guard, at := fmt.Sprintf("%s < len(%s) &&", x, s.name), x
	if g.chance(50) {
		guard, at = fmt.Sprintf("%s == 0 ||", x), x.minus(fixed(1))
		g.reach(s, at)
	}
	p := g.leaf(place{text: fmt.Sprintf("%s[%s]", s.name, bare(at.text)), typ: s.elem})
	return g.fallible(fmt.Sprintf("(%s %s %s %s)", guard, p.text, g.comparison(), g.atom(p.typ)))
}
