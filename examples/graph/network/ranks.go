package network

import (
	"math"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/par"
	"github.com/weft-gpu/weft/sparse"
)

// A Walk finds PageRank: how often a walker is at each node, who follows an edge with the probability
// damping, and otherwise jumps to any node. From a node with no way out it always jumps.
type Walk struct {
	Ranks weft.Slice[float64] // they add up to 1

	damping float64
	chances weft.Slice[float64]  // the entries of moves
	moves   *sparse.CSR[float64] // row v has the chance that a walker who follows an edge from u comes to v
	// The columns of moves have the nodes in this order, the busiest first, so that the ranks that a step reads most share cache lines.
	order   weft.Slice[int32]
	columns weft.Slice[int32]
	ordered weft.Slice[float64]
	next    weft.Slice[float64]
	total   weft.Slice[float64]
}

// NewWalk starts with equal ranks.
func (g *Graph) NewWalk(s *weft.Stream, damping float64) *Walk {
	n := g.Nodes
	w := &Walk{Ranks: weft.MakeUninit[float64](s, n), next: weft.MakeUninit[float64](s, n), total: weft.Make[float64](s, 1), damping: damping}
	w.Restart(s)

	leaving := weft.MakeUninit[float64](s, n)
	defer leaving.Free()
	if g.out.weights.Len() > 0 {
		par.SegmentedReduce(s, leaving, g.out.weights, g.out.offsets, 0, par.Plus[float64]{})
	} else {
		launchDegrees(s, weft.Over(n), leaving, g.out)
	}
	w.chances = weft.MakeUninit[float64](s, g.in.to.Len())
	launchShare(s, weft.Over(w.chances.Len()), w.chances, g.in, leaving)

	w.order, w.columns, w.ordered = weft.MakeUninit[int32](s, n), weft.MakeUninit[int32](s, g.in.to.Len()), weft.MakeUninit[float64](s, n)
	numbers, places := weft.MakeUninit[int32](s, n), weft.MakeUninit[int32](s, n)
	defer free(numbers, places)
	launchNumber(s, weft.Over(n), numbers)
	weft.Copy(s, w.order, numbers)
	launchDegrees(s, weft.Over(n), leaving, g.out)
	par.SortPairsDescending(s, leaving, w.order)
	par.Scatter(s, places, numbers, w.order)
	par.Gather(s, w.columns, places, g.in.to)
	w.moves = sparse.NewCSR(s, n, n, g.in.offsets, w.columns, w.chances)
	return w
}

// Restart makes the ranks equal.
func (w *Walk) Restart(s *weft.Stream) { par.Fill(s, w.Ranks, 1/float64(w.Ranks.Len())) }

// Step queues one step of the power method.
func (w *Walk) Step(s *weft.Stream) {
	par.Gather(s, w.ordered, w.Ranks, w.order)
	sparse.MulVec(s, w.next, w.damping, w.moves, w.ordered, 0)
	par.Sum(s, w.total, w.next)
	launchJump(s, weft.Over(w.Ranks.Len()), w.Ranks, w.next, w.total)
}

// Change returns how far the last step moved the ranks, all together.
func (w *Walk) Change(s *weft.Stream) (float64, error) {
	par.Sum(s, w.total, w.next)
	return first(s, w.total)
}

// Free frees the walk's memory, with its ranks.
func (w *Walk) Free() {
	free(w.moves, w.Ranks, w.next, w.total, w.chances, w.order, w.columns, w.ordered)
}

//weft:kernel
func number(t kernel.Thread, numbers []int32) { numbers[t.Global()] = int32(t.Global()) }

//weft:kernel
func degrees(t kernel.Thread, leaving []float64, out arcs) {
	leaving[t.Global()] = float64(out.degree(int32(t.Global())))
}

//weft:kernel
func share(t kernel.Thread, chances []float64, in arcs, leaving []float64) {
	i, chance := t.Global(), 1.0
	if len(in.weights) > 0 {
		chance = in.weights[i]
	}
	if chance > 0 {
		chance /= leaving[in.to[i]]
	}
	chances[i] = chance
}

// jump spreads the walkers that followed no edge over all nodes, and leaves each rank's change in next.
//
//weft:kernel
func jump(t kernel.Thread, ranks, next, followed []float64) {
	v := t.Global()
	rank := next[v] + (1-followed[0])/float64(len(ranks))
	ranks[v], next[v] = rank, math.Abs(rank-ranks[v])
}
