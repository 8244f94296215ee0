package nearest

import (
	"math"
	"math/bits"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/tile"
)

// K-means asks for the one nearest of a few short vectors, and storing every bound would take most of its time.
// So a tile kernel keeps only the two least of each run of vectors.

const run = 128 // vectors in a tile, and queries too

// suitsClosest tells whether a warp has a lane for each run, and a block has room for three tiles.
func suitsClosest(s *weft.Stream, vectors Vectors) bool {
	return run/2 <= vectors.Len() && vectors.Len() <= 32*run && vectors.Dim <= 128 && s.Device().Properties().SharedMemoryPerBlock >= 99<<10
}

// leaders has, for each run and query, the least bound, whose it is, and the next.
type leaders struct {
	least, second []float32
	ids           []int32
}

// closest is [Exact] for one neighbour.
func closest(s *weft.Stream, found weft.Slice[Neighbour], queries, vectors Vectors) {
	n, depth := queries.Len()*((vectors.Len()+run-1)/run), max(16, 1<<bits.Len(uint(vectors.Dim-1)))
	origin := weft.MakeUninit[float32](s, vectors.Dim)
	launchFindMiddle(s, weft.Over(vectors.Dim), origin, vectors.Data)
	q, x := newPolar(s, queries, origin, depth), newPolar(s, vectors, origin, depth)
	l := leadersArgs{weft.MakeUninit[float32](s, n), weft.MakeUninit[float32](s, n), weft.MakeUninit[int32](s, n)}
	defer free(origin, q, x, l.least, l.second, l.ids)
	launchFindLeaders(s, weft.Blocks((queries.Len()+run-1)/run), l, q, x, depth)
	launchMeasureLeaders(s, warpEach(queries.Len()), found, l, q.norms, queries.Data, vectors.Data, vectors.Dim)
}

// findMiddle averages a sample. Bounds are the tighter the shorter the vectors are, so these are taken from there.
//
//weft:kernel
func findMiddle(t kernel.Thread, middle, vectors []float32) {
	const samples = 32
	n, sum := len(vectors)/len(middle), float32(0)
	for i := range samples {
		sum += vectors[i*n/samples*len(middle)+t.Global()]
	}
	middle[t.Global()] = sum / samples
}

// polar has vectors as directions and lengths. A direction suits Float16, which is as precise as TF32 and faster.
type polar struct {
	directions     []kernel.Float16 // with zeros up to a power of two
	lengths, norms []float32
}

func newPolar(s *weft.Stream, v Vectors, origin weft.Slice[float32], depth int) polarArgs {
	n := v.Len()
	p := polarArgs{weft.MakeUninit[kernel.Float16](s, n*depth), weft.MakeUninit[float32](s, n), weft.MakeUninit[float32](s, n)}
	launchToPolar(s, warpEach(n), p, v.Data, origin, v.Dim, depth)
	return p
}

func (p polarArgs) Free() { free(p.directions, p.lengths, p.norms) }

//weft:kernel const=dim,depth
func toPolar(t kernel.Thread, p polar, vectors, origin []float32, dim, depth int) {
	v := t.Global() / 32
	if v >= len(p.norms) {
		return
	}
	x := vectors[v*dim:][:dim]
	norm := shrink(squaredDistance(t, x, origin[:dim]), dim)
	length := kernel.Sqrt(max(norm, 0x1p-120))
	for i, scale := t.Lane(), 1/length; i < depth; i += 32 {
		var element float32
		if i < dim {
			element = (x[i] - origin[i]) * scale
		}
		p.directions[v*depth+i] = kernel.ToFloat16(element)
	}
	if t.Lane() == 0 {
		p.lengths[v], p.norms[v] = length, norm
	}
}

type lead struct {
	least, second float32
	id            int32
}

func (a lead) with(b lead) lead {
	id := a.id
	if b.least < a.least {
		id = b.id
	}
	return lead{min(a.least, b.least), min(a.second, b.second, max(a.least, b.least)), id}
}

//weft:kernel const=depth
func findLeaders(block tile.Block, l leaders, q, x polar, depth int) {
	top, count, n := block.Index().X*run, len(q.norms), len(x.norms)
	queries := tile.View(q.directions, count, depth).Load(top, 0, run, depth)
	factors := tile.Map(tile.View(q.lengths, count, 1).Load(top, 0, run, 1), func(length float32) float32 { return -2 * length })
	vectors, lengths, norms := tile.View(x.directions, n, depth), tile.View(x.lengths, 1, n), tile.View(x.norms, 1, n)
	runs := (n + run - 1) / run
	least, second, ids := tile.View(l.least, runs, count).T(), tile.View(l.second, runs, count).T(), tile.View(l.ids, runs, count).T()
	for i := range runs {
		cosines := tile.Dot(queries, vectors.Load(i*run, 0, run, depth).T(), tile.Full[float32](run, run, 0))
		bounds := tile.Map3(tile.Mul(cosines, lengths.Load(0, i*run, 1, run)), factors, norms.LoadOr(0, i*run, 1, run, float32(infinity)),
			func(along, factor, norm float32) float32 { return along*factor + norm })
		places := tile.Of(1, run, func(_, j int) int32 { return int32(i*run + j) })
		best := tile.Reduce(tile.Map2(bounds, places, func(bound float32, id int32) lead { return lead{bound, float32(infinity), id} }), 1, lead.with)
		least.Store(top, i, tile.Map(best, func(b lead) float32 { return b.least }))
		second.Store(top, i, tile.Map(best, func(b lead) float32 { return b.second }))
		ids.Store(top, i, tile.Map(best, func(b lead) int32 { return b.id }))
	}
}

// measureLeaders gives a warp to each query. It measures a run's leader if the bound does not rule that out, and the
// whole run if the second's does not either.
//
//weft:kernel const=dim
func measureLeaders(t kernel.Thread, found []Neighbour, l leaders, norms, queries, vectors []float32, dim int) {
	q := t.Global() / 32
	if q >= len(found) {
		return
	}
	query, mine := queries[q*dim:][:dim], lead{least: float32(infinity)}
	if i := t.Lane()*len(found) + q; i < len(l.ids) {
		mine = lead{l.least[i], l.second[i], l.ids[i]}
	}
	norm, best := norms[q], uint64(math.MaxUint64)
	measure := func(id int32) { best = min(best, key(squaredDistance(t, query, vectors[int(id)*dim:][:dim]), id)) }
	mayWin := func(bound float32) bool { return bound+norm <= neighbour(best).Squared }

	likeliest := kernel.Shuffle(t, mine.id, bits.TrailingZeros32(kernel.Ballot(t, mine.least == kernel.WarpMin(t, mine.least))))
	measure(likeliest)
	for lanes := kernel.Ballot(t, mayWin(mine.least)); lanes != 0; lanes &= lanes - 1 {
		lane := bits.TrailingZeros32(lanes)
		if id := kernel.Shuffle(t, mine.id, lane); mayWin(kernel.Shuffle(t, mine.second, lane)) {
			for id := lane * run; id < min((lane+1)*run, len(vectors)/dim); id++ {
				measure(int32(id))
			}
		} else if id != likeliest {
			measure(id)
		}
	}
	if t.Lane() == 0 {
		found[q] = neighbour(best)
	}
}
