package randkernel

import (
	"fmt"
	"go/token"
	"slices"
	"strconv"
)

// An interval holds both its ends.
type interval struct{ lo, hi int }

// An index is an int expression whose range is known for each launch, as planned. That lets slices
// be exactly as long as they need to be, where an optimiser's error by one shows.
type index struct {
	text  string
	span  [numLaunches]interval
	level level
	// Spoiling a launch can take a stray index a little out of its range, and a wild one anywhere.
	stray, wild bool
}

func (x index) String() string { return x.text }

func fixed(n int) index { return ranging(strconv.Itoa(n), blockWide, 0, 0).shifted(n) }

func ranging(text string, l level, lo, hi int) index {
	x := index{text: text, level: l}
	for s := range x.span {
		x.span[s] = interval{lo, hi}
	}
	return x
}

// written returns x with another text for the same value.
func (x index) written(format string, args ...any) index {
	x.text = fmt.Sprintf(format, args...)
	return x
}

// shifted returns x with its range moved by n.
func (x index) shifted(n int) index {
	for s, r := range x.span {
		x.span[s] = interval{r.lo + n, r.hi + n}
	}
	return x
}

// whole returns the range of x over all launches.
func (x index) whole() interval {
	all := x.span[0]
	for _, r := range x.span {
		all = interval{min(all.lo, r.lo), max(all.hi, r.hi)}
	}
	return all
}

// combine applies an operation that is monotonic in each operand.
func combine(format string, x, y index, op func(a, b int) int) index {
	z := index{text: fmt.Sprintf(format, x, y), level: min(x.level, y.level), stray: x.stray || y.stray, wild: x.wild || y.wild}
	for s, a := range x.span {
		b := y.span[s]
		corners := []int{op(a.lo, b.lo), op(a.lo, b.hi), op(a.hi, b.lo), op(a.hi, b.hi)}
		z.span[s] = interval{slices.Min(corners), slices.Max(corners)}
	}
	return z
}

func (x index) plus(y index) index {
	if y.text == "0" {
		return x
	}
	return combine("(%s + %s)", x, y, func(a, b int) int { return a + b })
}

func (x index) minus(y index) index {
	return combine("(%s - %s)", x, y, func(a, b int) int { return a - b })
}

func (x index) times(y index) index {
	if y.text == "1" {
		return x
	}
	return combine("(%s * %s)", x, y, func(a, b int) int { return a * b })
}

func (x index) over(y index) index {
	return combine("(%s / %s)", x, y, func(a, b int) int { return a / b })
}

func (x index) modulo(y index) index {
	return combine("(%s %% %s)", x, y, func(a, b int) int {
		most := max(b, -b) - 1
		return max(-most, min(a, most))
	}).including(0)
}

func (x index) including(n int) index {
	for s, r := range x.span {
		x.span[s] = interval{min(r.lo, n), max(r.hi, n)}
	}
	return x
}

func least(x, y index) index {
	return combine("min(%s, %s)", x, y, func(a, b int) int { return min(a, b) })
}

func greatest(x, y index) index {
	return combine("max(%s, %s)", x, y, func(a, b int) int { return max(a, b) })
}

// lookup returns the variable with this name, as the enclosing conditions have narrowed it.
func (g *generator) lookup(name string) index {
	for _, x := range slices.Backward(g.indices) {
		if x.text == name {
			return x
		}
	}
	panic("randkernel: no index " + name)
}

// variable picks an index variable on which the threads of level l agree, and favours inner ones.
func (g *generator) variable(l level) index {
	for {
		x := g.indices[max(g.IntN(len(g.indices)), g.IntN(len(g.indices)))]
		if l == divergent && g.chance(25) {
			return g.lookup("i")
		} else if x.level >= l {
			return g.lookup(x.text)
		}
	}
}

// index returns an expression that is mostly affine, is not constant and cannot panic.
func (g *generator) index(l level) index {
	x := g.variable(l)
	for range pick(g, 0, 1, 1, 1, 2, 2, 3) {
		const limit = 4000
		if y := g.transform(x, l); y.whole().lo > -limit && y.whole().hi < limit {
			x = y
		}
	}
	return x
}

func (g *generator) transform(x index, l level) index {
	small := fixed(pick(g, 1, 1, 2, 3, 4, 4, 8, 32))
	divisor := pick(g, fixed(2), fixed(3), fixed(4), fixed(7), fixed(32), fixed(-4), fixed(-5), g.lookup("w"))
	switch g.IntN(22) {
	case 0, 1, 2:
		return x.plus(small)
	case 3, 4, 5, 6:
		return x.plus(g.variable(l))
	case 7:
		return x.minus(pick(g, small, g.variable(l)))
	case 8, 9:
		return x.times(small)
	case 10, 11:
		return x.times(g.lookup(pick(g, "m", "w"))).plus(g.variable(l))
	case 12:
		return g.lookup("n").minus(fixed(1)).minus(x)
	case 13:
		return pick(g, x, x.minus(fixed(64))).over(divisor)
	case 14:
		return pick(g, x, x.minus(small)).modulo(divisor)
	case 15:
		return pick(g, least, greatest)(x, pick(g, small, g.variable(l)))
	case 16:
		return combine("(%s >> %s)", x, fixed(g.between(1, 3)), func(a, b int) int { return a >> b })
	case 17:
		mask := pick(g, 1, 3, 7, 31)
		return ranging("", x.level, 0, mask).written("(%s & %d)", x, mask)
	case 18:
		return ranging("", x.level, 0, 255).written("int(uint8(%s + p))", x)
	case 19:
		return ranging("", x.level, -6, 6).written(pick(g, "((%s + p) %% 7)", "(%s * p %% 7)", "int((int32(%s) + int32(q)) %% 7)"), x)
	}
	// p and q are vast and close together, so these overflow on the way to a small result.
	y := x.plus(g.gap)
	return y.written(pick(g, "(%s + q - p)", "(q + %s - p)", "int(int32(%s) + int32(q) - int32(p))", "int(int32(%s+q) - int32(p))"), x)
}

// natural returns an index that is not negative.
func (g *generator) natural(l level) index {
	x := g.index(l)
	switch lo := x.whole().lo; {
	case lo >= 0:
		return x
	case g.chance(20):
		return greatest(x, fixed(0))
	default:
		return x.plus(fixed(-lo))
	}
}

// below returns an index in [0, n). If it is a plain variable, a spoiled launch may break that.
func (g *generator) below(n int) index {
	if g.chance(30) || n == 1 {
		return fixed(g.IntN(n))
	}
	for range 4 {
		if x := g.variable(divergent); x.whole().lo >= 0 && x.whole().hi < n {
			return x
		}
	}
	x := ranging("", divergent, 0, n-1)
	if g.chance(40) {
		return x.written("int(%s %% %d)", g.atom(pick(g, unsigned...)), n)
	}
	return x.written("int(uint(%s) %% %d)", bare(g.index(divergent).text), n)
}

// subscript returns an index into an array of length n, and whether it may be out of range.
func (g *generator) subscript(n int) (text string, fallible bool) {
	if g.chance(12) {
		return fmt.Sprintf("%s%%%d", pick(g, g.natural(divergent).text, "(i - z)"), n), true
	}
	x := g.below(n)
	return x.text, token.IsIdentifier(x.text)
}

// narrow tells the scope that the variable x is at least lo and less than limit.
func (g *generator) narrow(x, lo, limit index) {
	for s, r := range x.span {
		if r = (interval{max(r.lo, lo.span[s].lo), min(r.hi, limit.span[s].hi-1)}); r.hi < r.lo {
			r.hi, g.runs[s] = r.lo, 0
		}
		x.span[s] = r
	}
	x.stray, x.wild = x.stray || limit.stray, x.wild || limit.wild
	g.indices = append(g.indices, x)
}
