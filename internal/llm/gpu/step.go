package gpu

import (
	"math"
	"slices"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/internal/llm/network"
	"github.com/weft-gpu/weft/kernel"
)

// Step implements [network.Network].
func (n *net) Step(sequences []network.Sequence) weft.Slice[float32] {
	decodes := !slices.ContainsFunc(sequences, func(q network.Sequence) bool { return q.Len() > 1 || !q.Logits })
	spare := 0
	if decodes {
		spare = n.graphSize(len(sequences)) - len(sequences)
		sequences = slices.Clip(sequences)
		for i := range spare { // each has a place of its own on the last page, and looks at nothing that matters
			sequences = append(sequences, network.Sequence{Start: i, Tokens: []int32{0}, Pages: []int32{int32(n.limits.Pages)}, Logits: true})
		}
	}
	n.describe(sequences)
	b, err := n.courier.send(n.stream)
	if err == nil && decodes {
		err = n.replay(b)
	} else if err == nil {
		n.forward(n.stream, b)
	}
	lib.Failed(n.stream, "a language model's step", err)
	return n.logits.Slice(0, (len(n.courier.picks)-spare)*n.model.Vocab)
}

// graphSize rounds a number of sequences up, so that there are few graphs.
func (n *net) graphSize(sequences int) int {
	size := roundUp(sequences, min(powerOfTwo(sequences), 16))
	if size-sequences > n.limits.Context {
		return sequences
	}
	return min(size, n.limits.Sequences)
}

func (n *net) replay(b batch) (err error) {
	g := n.graphs[b.rows.Len()]
	if g == nil {
		if g, err = n.stream.Capture(func(s *weft.Stream) { n.forward(s, b) }); err != nil {
			return err
		}
		n.graphs[b.rows.Len()] = g
	}
	g.Launch(n.stream)
	return nil
}

// A pass is a batch on its way through the layers.
type pass struct {
	*net
	batch
	s     *weft.Stream
	count int // of the rows that are still wanted

	unadded *matrix             // whose result Gemm has left in sums, for the next norm to add
	norms   int                 // that have been started by a product
	started weft.Slice[float64] // the squares of the norm that the next product ends
}

// squaresEach is the room for one norm's sums of squares.
const squaresEach = 8 * codedGroups * squaresStride

func (n *net) forward(s *weft.Stream, b batch) {
	p := pass{net: n, batch: b, s: s, count: b.rows.Len()}
	weft.Clear(s, n.tallies)
	d := embedDesign{n.shape, n.tokens.layout, n.positions.layout, n.model.Vocab}
	launchEmbed(s, weft.Over(max(lib.CeilDiv(n.width, 4), n.headSize/2), p.count), n.residual, n.turns, n.tokens.data, n.positions.data,
		n.frequencies, b.rows, n.sampled, d)
	if n.share != nil {
		p.embedShared(d)
	}

	for i := range n.layers {
		l := &n.layers[i]
		next, nextNorm := &n.output, (*normWeightsArgs)(nil)
		if i+1 < len(n.layers) {
			next, nextNorm = &n.layers[i+1].project[0], &n.layers[i+1].attentionNorm
		}
		p.afterNorm(l.attentionNorm, l.project, outletArgs{to: n.queries, keys: l.keys, values: l.values, turns: n.turns, rows: b.rows}, nil)
		p.attention(l)
		p.addToResidual(&l.out, n.mixed, n.mixedStride, &l.feedNorm, &l.up[0])
		p.afterNorm(l.feedNorm, l.up, outletArgs{to: n.hidden}, &l.down)
		p.addToResidual(&l.down, n.hidden, n.hiddenStride, nextNorm, next)
	}
	if b.picks.Len() > 0 {
		p.normalise(n.finalNorm, b.picks)
		p.count = b.picks.Len()
		p.multiply(&n.output, n.normed, n.stride, outletArgs{floats: n.logits}, ending{}, nil)
	}
}

// afterNorm multiplies the residual's norm by each of parts. next is the matrix that is used after them.
func (p *pass) afterNorm(w normWeightsArgs, parts []matrix, o outletArgs, next *matrix) {
	o.squares, o.epsilon, p.started = p.started, w.epsilon, weft.Slice[float64]{}
	if o.squares.Len() == 0 {
		p.normalise(w, weft.Slice[int32]{})
	}
	for i := range parts {
		after := next
		if i+1 < len(parts) {
			after = &parts[i+1]
		}
		p.multiply(&parts[i], p.normed, p.stride, o, ending{endsNorm: o.squares.Len() > 0}, after)
	}
}

// addToResidual adds a product, and starts the norm that follows if it can.
func (p *pass) addToResidual(m *matrix, x weft.Slice[uint32], stride int, norm *normWeightsArgs, next *matrix) {
	if p.share != nil {
		p.addShared(m, x, stride, next)
		return
	}
	o := outletArgs{floats: p.residual}
	switch {
	case !p.isThin(m):
		p.unadded = m
	case norm != nil && p.rotary && p.precision == bf16: // a residual that is not yet divided may overflow Float16
		p.started = p.squares.Slice(p.norms*squaresEach, (p.norms+1)*squaresEach)
		p.norms++
		o.to, o.gains, o.squares = p.normed, norm.gains, p.started
	}
	p.multiply(m, x, stride, o, ending{startsNorm: o.squares.Len() > 0}, next)
}

// normalise takes the rows that picks lists, or all if it is empty.
func (p *pass) normalise(w normWeightsArgs, picks weft.Slice[int32]) {
	d := normDesign{shape: p.shape, centres: !p.rotary, picks: picks.Len() > 0}
	var bias weft.Slice[float32]
	if m := p.unadded; m != nil {
		d.adds, d.biased, d.sumsStride, bias, p.unadded = true, m.bias.Len() > 0, m.paddedRows(), m.bias, nil
	}
	blocks := p.count
	if d.picks {
		blocks = picks.Len()
	}
	launchNormalise(p.s, weft.Grid(weft.Dim{X: blocks}, weft.Dim{X: normThreads}), p.normed, p.residual, p.sums, bias, w, picks, p.count, d)
}

// Glances share out their keys among up to mostSplits blocks, until each multiprocessor has splitBlocks.
const splitBlocks, mostSplits = 3, 32

// spanRows returns the most in a span, which is what fits a block's registers.
func (n *net) spanRows() int {
	switch {
	case n.onVulkan: // its sums may take an eighth of shared memory
		return min(16, powerOfTwo(n.sharedMemory/8/(4*n.headStride)+1)/2)
	case !n.hasMMA():
		return 16
	case n.headStride == 128:
		return 128
	}
	return 64
}

func (p *pass) attention(l *layer) {
	scale := float32(math.Log2E / math.Sqrt(float64(p.headSize)))
	if sequences := p.glances.Len(); sequences > 0 {
		teams := p.keyHeads * p.crews()
		splits := max(min(splitBlocks*p.processors/(teams*sequences), mostSplits, lib.CeilDiv(p.limits.Context, glanceWarps*glanceKeys)), 1)
		launchGlance(p.s, weft.Grid(weft.Dim{X: splits, Y: teams, Z: sequences}, weft.Dim{X: 32 * glanceWarps}), p.mixed, p.queries,
			pagedCacheArgs{l.keys, l.values, p.pages(), p.tables, p.courier.tableStride}, p.glances, p.meeting, scale, p.shape)
	}
	if p.spans.Len() == 0 {
		return
	}
	switch p.precision {
	case fp32:
		attendIn[float32](p, l, scale)
	case fp16:
		attendIn[kernel.Float16](p, l, scale)
	default:
		attendIn[kernel.BFloat16](p, l, scale)
	}
}

func attendIn[E element](p *pass, l *layer, scale float32) {
	as := weft.Reinterpret[E, uint32]
	config, design := weft.Blocks(p.heads, p.spans.Len()), attendDesign{p.shape, p.spanRows()}
	if !p.onVulkan {
		launchAttend(p.s, config, as(p.mixed), as(p.queries), as(l.keys), as(l.values), p.spans, p.tables, scale, design)
		return
	}
	// The keys take at most a quarter of shared memory, and so do the values.
	step := min(pageSize, powerOfTwo(p.sharedMemory/4/(p.headStride*lib.SizeOf[E]())+1)/2)
	launchAttendInParts(p.s, config, as(p.mixed), as(p.queries), as(l.keys), as(l.values), p.spans, p.tables, scale, design, step)
}
