package randkernel

import (
	"fmt"
	"math"
)

// A typ is a Go type: a number, a struct of the prelude, or an array.
type typ struct {
	name          string
	bits          int // of a number
	signed, float bool
	fields        []field
	elem          *typ
	len           int
	view          bool // a slice or a pointer that is indexed like an array, but is not one
}

type field struct {
	name string
	*typ
}

var (
	int8Type    = &typ{name: "int8", bits: 8, signed: true}
	int32Type   = &typ{name: "int32", bits: 32, signed: true}
	int64Type   = &typ{name: "int64", bits: 64, signed: true}
	intType     = &typ{name: "int", bits: 64, signed: true}
	uint8Type   = &typ{name: "uint8", bits: 8}
	uint16Type  = &typ{name: "uint16", bits: 16}
	uint32Type  = &typ{name: "uint32", bits: 32}
	uint64Type  = &typ{name: "uint64", bits: 64}
	float32Type = &typ{name: "float32", bits: 32, float: true}
	float64Type = &typ{name: "float64", bits: 64, float: true}

	unsigned = []*typ{uint8Type, uint16Type, uint32Type, uint64Type}
	integers = append([]*typ{int8Type, {name: "int16", bits: 16, signed: true}, int32Type, int64Type, intType, {name: "uint", bits: 64}}, unsigned...)
	numbers  = append([]*typ{float32Type, float32Type, float64Type, int32Type, intType}, integers...)
	atomics  = []*typ{int32Type, uint32Type, int64Type, uint64Type, intType}

	recordType = &typ{name: "record", fields: []field{{"A", int8Type}, {"B", float32Type}, {"C", arrayOf(uint16Type, 3)}, {"D", int64Type}}}
	quadType   = &typ{name: "quad", fields: []field{{"X", float32Type}, {"Y", float32Type}, {"Z", float32Type}, {"W", float32Type}}}
	nestType   = &typ{name: "nest", fields: []field{{"N", uint32Type}, {"R", arrayOf(recordType, 2)}, {"G", arrayOf(arrayOf(int32Type, 4), 2)}}}
)

func arrayOf(elem *typ, n int) *typ {
	return &typ{name: fmt.Sprintf("[%d]%s", n, elem), elem: elem, len: n}
}

func viewOf(elem *typ, n int) *typ { return &typ{elem: elem, len: n, view: true} }

func (t *typ) String() string { return t.name }

func (t *typ) isNumber() bool { return t.bits > 0 }

// element picks the type of a slice's elements.
func (g *generator) element() *typ {
	if g.chance(15) {
		return pick(g, recordType, quadType)
	}
	return pick(g, numbers...)
}

// boundary returns a number near a place where some width overflows.
func (g *generator) boundary() int {
	return pick(g, 1<<31, 1<<31, -1<<31, 1<<32, math.MinInt64, math.MinInt64, 1<<62, 1<<15, 1<<7, 0) + g.between(-6, 3)
}

// constant returns a constant of the number type t, which is not zero if it is to be a divisor.
func (g *generator) constant(t *typ, divisor bool) string {
	if t.float {
		if !divisor && g.chance(10) {
			return t.name + "(0)"
		}
		return fmt.Sprintf("%s(%v)", t, pick(g, 1, -1, 2, 0.5, 3, 0.1, -7.25, 1e-20, 1e20))
	}
	n := pick(g, g.between(-3, 10), g.between(-3, 10), 1<<g.IntN(t.bits), 1<<g.IntN(t.bits)-1, -1<<g.IntN(t.bits), g.boundary(), int(g.Uint64()))
	spare := 64 - t.bits
	if n<<spare == 0 && divisor {
		n = 7
	}
	if t.signed {
		return fmt.Sprintf("%s(%d)", t, n<<spare>>spare)
	}
	return fmt.Sprintf("%s(%d)", t, uint(n)<<spare>>spare)
}

// convert turns a number of one type into another.
func convert(text string, from, to *typ) string {
	switch {
	case from == to:
		return text
	case !from.float || to.float:
		return fmt.Sprintf("%s(%s)", to, bare(text))
	case to.signed:
		return fmt.Sprintf("toInt[%s](%s, -1<<%d, 1<<%[3]d)", to, bare(text), to.bits-1)
	}
	return fmt.Sprintf("toInt[%s](%s, -1, 1<<%d)", to, bare(text), to.bits)
}
