package randkernel

import (
	"math"
	"slices"
)

// finishLaunch gives launch s its slices, now that the body has told how long they must be.
func (g *generator) finishLaunch(s int) Launch {
	l := g.launches[s]
	aligned := g.chance(55)
	for i, p := range g.params {
		part := Slice{Buffer: i, Len: p.need[s] + pick(g, 0, 0, 0, 1, 5), Indices: p == g.lookupTable}
		if !aligned {
			part.Offset = g.IntN(4)
		}
		for j, other := range g.params[:i] {
			if shift, may := g.overlap(&l, p, other); may && g.chance(50) {
				part.Buffer, part.Offset = l.Slices[j].Buffer, l.Slices[j].Offset+shift
			}
		}
		l.Slices = append(l.Slices, part)
	}
	if s > 0 && g.chance(60) {
		g.spoil(&l)
	}
	return l
}

// overlap tells whether s may start shift elements into other, with no race between threads.
func (g *generator) overlap(l *Launch, s, other *slice) (shift int, may bool) {
	switch {
	case s.elem != other.elem || s == g.lookupTable || other == g.lookupTable:
		return 0, false
	case l.threads() == 1, slices.Contains(g.inputs, s):
		return g.IntN(4), true
	case s.kind == rows || s.kind == reversed:
		shift = g.IntN(s.stride - s.width + 1)
	}
	return shift, s.twin == other
}

// spoil changes one argument so that some threads are likely to panic. Nothing that it changes
// decides which thread owns a cell, or can make a loop long.
func (g *generator) spoil(l *Launch) {
	switch choice := g.IntN(12); {
	case choice < 5:
		for range 4 {
			if s := &l.Slices[g.IntN(len(l.Slices))]; s.Len > 0 {
				s.Len = max(0, s.Len-pick(g, 1, 1, 1, 2, 6, s.Len/2, s.Len))
				return
			}
		}
	case choice < 7:
		l.Ints[paramZ] = g.IntN(l.threads())
	case choice < 9:
		l.Ints[paramK] = pick(g, -1, -2, 1<<32, -1<<32, 1<<61, math.MaxInt32, math.MaxInt64, g.boundary())
	case choice == 9:
		l.Ints[paramD] = pick(g, 0, 0, 1<<32, math.MinInt64)
	case choice == 10:
		l.Ints[paramQ] += pick(g, 1<<32, 1<<31, math.MinInt64, -7)
	default:
		l.Slices[slices.Index(g.params, g.lookupTable)].Stray = pick(g, -1, -3, MaxIndex+1, 40)
	}
}
