package narrowgemm

import (
	"math"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/internal/lib"
)

type kind uint8

const (
	hopperKernel kind = iota
	thinKernel
	tileKernel
	cpuKernel // the tile kernel, where any strides will do
)

// A plan is a way to compute a product.
type plan struct {
	kind       kind
	transposed bool // it computes the transpose, so that the thin side is N
	rows, cols int  // of a tile
	splits     int  // of K

	cluster, band, processors int // for the Hopper kernel
	warps                     int // for the thin kernel
	depth                     int // for the tile kernel
}

type machine struct {
	capability, processors int
	driver                 int  // its version of CUDA, or 0 without one
	vulkan                 bool // whether it is a GPU behind Vulkan, whose tiles may have cooperative matrices
	sharedBytes            int
}

func machineOf(s *weft.Stream) machine {
	p := s.Device().Properties()
	return machine{lib.Capability(s), p.Multiprocessors, p.DriverVersion, lib.OnVulkan(s) && !p.Software, p.SharedMemoryPerBlock}
}

// hasMMA reports whether mma.sync takes f. Drivers know it for 8-bit floats only from CUDA 12.4 on.
func (m machine) hasMMA(f format) bool {
	if f.isFloat8() {
		return m.capability >= 89 && (m.driver == 0 || m.driver >= 12040)
	}
	return m.capability >= 80
}

// A problem is what a plan is chosen by.
type problem struct {
	product.Shape
	factors format
	// These tell whether the larger factor is K-major, and whether the thin kernel can read it as it is.
	kMajor, streams bool
	// straddles is set if a factor's rows, or columns, do not all start a cache line.
	straddles bool
}

func (j *job[S]) problem() problem {
	larger := pick(j.M < j.N, &j.b, &j.a)
	return problem{
		Shape: j.Shape, factors: j.a.format, kMajor: larger.kMajor(), straddles: j.a.straddles() || j.b.straddles(),
		streams: min(j.M, j.N) <= thinCols && larger.suits(thinKernel, max(j.M, j.N), j.K),
	}
}

// streamsByTMA reports whether the Hopper kernel is the faster for a thin product. It takes longer to start.
func (p problem) streamsByTMA() bool {
	return min(p.M, p.N) > 16 || p.factors.size() == 2 && max(p.M, p.N) >= 4096 && p.K >= 2048
}

func choose(m machine, p problem) plan {
	switch streams := p.streams && m.hasMMA(p.factors); {
	case m.capability == 0:
		return chooseOnCPU(m, p)
	case m.capability == 90 && (!streams || p.streamsByTMA()):
		return chooseHopper(m, p)
	case streams:
		return chooseThin(m, p)
	}
	return chooseTiles(m, p)
}

// evenly returns the fewest parts that are no longer than those of a cut into so many, and so none that is empty.
func evenly(steps, parts int) int {
	return lib.CeilDiv(steps, lib.CeilDiv(steps, max(min(parts, steps), 1)))
}

// powerOfTwo returns the least from lo on that covers n, or hi.
func powerOfTwo(n, lo, hi int) int {
	for lo < min(n, hi) {
		lo *= 2
	}
	return lo
}

func chooseThin(m machine, p problem) plan {
	long, short := max(p.M, p.N), min(p.M, p.N)
	best := plan{kind: thinKernel, transposed: p.M < p.N, rows: 16, cols: powerOfTwo(short, 8, thinCols)}
	if short > 8 && p.Batch*long >= 2*m.processors*thinRows {
		best.rows = thinRows // which halves the reads of the thin factor
	}
	steps := lib.CeilDiv(p.K*p.factors.size(), 4*vectorBytes*aheadFor(best.rows, best.cols))
	best.warps = powerOfTwo(steps, 2, 8)
	// A split costs a second launch, so each warp must keep several steps.
	blocks := p.Batch * lib.CeilDiv(long, best.rows)
	best.splits = evenly(steps, min(2*m.processors/blocks, steps/(4*best.warps)))
	return best
}

// hopperTiles lists the tiles from the most efficient, with the microseconds that a step along K takes when all
// multiprocessors work, and that an epilogue takes.
var hopperTiles = [...]struct {
	rows, cols, cluster int
	step, epilogue      float64
}{
	{128, 256, 2, 0.65, 1.0},
	{128, 256, 1, 0.66, 1.0},
	{128, 192, 1, 0.50, 0.8},
	{128, 128, 1, 0.345, 0.6},
	{64, 128, 1, 0.19, 0.5},
	{64, 64, 1, 0.14, 0.4},
	{64, 32, 1, 0.125, 0.3},
	{64, 16, 1, 0.12, 0.3},
}

const (
	// What a split adds, in microseconds: for the second launch, and for each sum that is written and read again.
	splitCost, partialSumCost = 3.0, 1.5e-6
	// pairCost is for a cluster's start and end.
	pairCost = 0.9
	// straddling slows the steps of blocks that share no loads, since the L2 cache then limits them.
	straddling = 1.2
	// bandwidth is the memory's, in bytes a microsecond.
	bandwidth = 3.3e6
	// bandRows is the height of a walk's band.
	bandRows = 2048
)

func chooseHopper(m machine, p problem) (best plan) {
	transposed := p.M < p.N && p.M < consumerRows
	if transposed {
		p.M, p.N = p.N, p.M
	}
	if steps := lib.CeilDiv(p.K*p.factors.size(), 2*panel); p.N <= thinCols {
		// Half of the multiprocessors are enough to keep the memory busy.
		tiles := p.Batch * lib.CeilDiv(p.M, consumerRows)
		best = plan{rows: consumerRows, cols: powerOfTwo(p.N, 16, thinCols), cluster: 1, splits: 1}
		if steps > 32 {
			best.splits = evenly(steps, min(m.processors/2/tiles, steps/8))
		}
	} else {
		best = fastestTile(m, p, steps)
	}
	best.kind, best.transposed, best.processors, best.band = hopperKernel, transposed, m.processors, bandRows/(best.rows*best.cluster)
	return best
}

// fastestTile returns the tile and the split with the least estimated time.
func fastestTile(m machine, p problem, steps int) (best plan) {
	least, reading := math.Inf(1), float64(p.Batch*(p.M+p.N))*float64(p.K*p.factors.size())/bandwidth
	for _, t := range hopperTiles[:] {
		if p.factors.isFloat8() && t.cols > 128 { // it has two sets of sums
			continue
		}
		if p.straddles && t.cluster == 1 {
			t.step *= straddling
		}
		tiles, slots := p.Batch*lib.CeilDiv(p.M, t.rows*t.cluster)*lib.CeilDiv(p.N, t.cols), max(m.processors/t.cluster, 1)
		if float64(tiles)*float64(steps)*t.step >= least*float64(slots) { // not even perfect balance would do
			continue
		}
		// Each number of turns has one split that is worth a look: the greatest that fits.
		for turns := range 4 {
			splits := 1
			if turns > 0 {
				if splits = evenly(steps, min(turns*slots/tiles, steps/2)); splits == 1 {
					continue
				}
			}
			working := float64(lib.CeilDiv(tiles*splits, slots)) * (float64(lib.CeilDiv(steps, splits))*t.step + t.epilogue)
			time := math.Sqrt(working*working+reading*reading) + float64(t.cluster-1)*pairCost // they overlap, but not fully
			if splits > 1 {
				time += splitCost + partialSumCost*float64(splits*p.Batch*p.M*p.N)
			}
			if time < least {
				least, best = time, plan{rows: t.rows, cols: t.cols, cluster: t.cluster, splits: splits}
			}
		}
	}
	return best
}

func chooseTiles(m machine, p problem) plan {
	best := plan{kind: tileKernel, rows: powerOfTwo(p.M, 16, 128), cols: powerOfTwo(p.N, 16, 128), depth: 64}
	blocks := func() int { return p.Batch * lib.CeilDiv(p.M, best.rows) * lib.CeilDiv(p.N, best.cols) }
	if blocks() < m.processors {
		best.rows, best.cols = min(best.rows, 64), min(best.cols, 64)
	}
	switch matrices := m.vulkan && p.factors != bfloat16; {
	case matrices && m.sharedBytes < 48<<10:
		best.depth = 32
	case !matrices && m.capability < 80: // without tensor cores, a thread holds the factors too
		best.depth = 16
	}
	steps := lib.CeilDiv(p.K, best.depth)
	best.splits = evenly(steps, min(2*m.processors/blocks(), p.K/512))
	return best
}

// snug returns a power of two, from 32 to hi, whose multiples cover n with little to spare.
func snug(n, hi int) int {
	for hi > 32 && lib.CeilDiv(n, hi)*hi > n+n/8 {
		hi /= 2
	}
	return hi
}

func chooseOnCPU(m machine, p problem) plan {
	best := plan{kind: cpuKernel, depth: powerOfTwo(p.K, 32, 128), splits: 1}
	// A thin product's time goes in reading its larger factor, which must lie by rows or be gathered.
	if best.transposed = min(p.M, p.N) <= thinCols && p.kMajor == (p.M < p.N); best.transposed {
		p.M, p.N = p.N, p.M
	}
	// Dot packs its operands, which a few vectors do not repay.
	switch {
	case p.kMajor && p.N <= 4:
		best.rows, best.cols, best.depth = 1, 1, snug(p.K, 4096)
		return best
	case !p.kMajor && p.M == 1:
		best.rows, best.cols, best.depth = 1, snug(p.N, powerOfTwo(p.N/m.processors, 32, 4096)), 4
		return best
	}
	best.rows, best.cols = powerOfTwo(p.M, 4, 256), powerOfTwo(p.N, 16, 256)
	for best.rows > 32 && p.Batch*lib.CeilDiv(p.M, best.rows)*lib.CeilDiv(p.N, best.cols) < m.processors {
		best.rows /= 2
	}
	return best
}
