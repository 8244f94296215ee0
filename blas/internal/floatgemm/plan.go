package floatgemm

import (
	"math"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/internal/lib"
)

// A method names a kernel.
type method int

const (
	inThreads method = iota // multiplyAdd
	inWarps                 // multiplyWarps
	inGroups                // multiplyGroups
	onCores                 // multiplyTiles
)

// A plan is how to compute a product. It follows from the product and the machine alone, so that results repeat.
type plan struct {
	method method
	shape
	part   int          // how much of K a block takes: a multiple of the depth
	groups groupVariant // for inGroups, in place of those two
}

type machine struct {
	capability      int // 0 on cpu
	multiprocessors int
	sharedBytes     int
}

func machineOf(s *weft.Stream) machine {
	p := s.Device().Properties()
	return machine{lib.Capability(s), p.Multiprocessors, p.SharedMemoryPerBlock}
}

// A candidate is a shape with what it achieves on an H200. Only the ratios matter elsewhere.
type candidate struct {
	shape
	rate   float64 // the multiplications of a busy multiprocessor, in a nanosecond
	blocks int     // how many keep it busy
}

// The candidates of each kernel. The last one fits any GPU.
var (
	float32Shapes = []candidate{
		{shape{128, 128, 8, 128, 32, 4}, 185, 2},
		{shape{64, 64, 16, 32, 32, 3}, 165, 4},
		{shape{32, 32, 16, 32, 16, 4}, 130, 4},
	}
	float64Shapes = []candidate{
		{shape{128, 64, 16, 64, 32, 3}, 205, 2},
		{shape{64, 64, 16, 32, 32, 3}, 195, 2},
		{shape{16, 64, 16, 16, 16, 4}, 100, 4},
		{shape{32, 32, 16, 16, 16, 4}, 145, 4},
	}
	tf32Shapes = []candidate{
		{shape{128, 128, 16, 64, 64, 4}, 600, 2},
		{shape{64, 64, 32, 32, 32, 3}, 430, 2},
		{shape{16, 64, 32, 16, 16, 4}, 150, 4},
		{shape{32, 32, 32, 16, 16, 4}, 225, 4},
	}
	// Without cp.async, more stages would hide nothing.
	portableShapes = []candidate{
		{shape{64, 64, 8, 32, 32, 2}, 100, 4},
		{shape{32, 32, 8, 32, 16, 2}, 60, 8},
	}
)

// groupShapes are the candidates of multiplyGroups.
var groupShapes = []struct {
	sections int
	rate     float64
}{{2, 1500}, {1, 1300}}

// What a product pays besides its multiplications.
const (
	launchTime = 3000 // nanoseconds, for each further kernel
	bandwidth  = 2500 // bytes in a nanosecond
	extraDepth = 64   // starting and finishing a tile takes as long as this much of K
	leastPart  = 128
)

func choose[T float](p *product.Product[T, T], on machine) plan {
	if on.capability == 0 {
		return chooseForCores(p.Shape, on.multiprocessors)
	}
	best, least := plan{}, math.Inf(1)
	method, candidates := candidatesFor[T](p.TF32, on.capability)
	for _, c := range candidates {
		if c.sharedBytes(sizeOf[T]()) > on.sharedBytes {
			continue
		}
		tiles := (lib.CeilDiv(p.M, c.rows)*lib.CeilDiv(p.N, c.cols) - c.idleTiles(p.Shape, p.Part)) * p.Batch
		for _, parts := range [...]int{1, c.blocks * on.multiprocessors / tiles} {
			part := partOf(p.K, parts, leastPart, c.depth)
			parts = lib.CeilDiv(p.K, part)
			// A multiprocessor with too few blocks runs each faster, but not in proportion.
			turns := float64(lib.CeilDiv(tiles*parts, on.multiprocessors))
			time := max(turns, (turns+float64(c.blocks))/2) * float64(c.rows*c.cols*(part+extraDepth)) / c.rate
			if parts > 1 {
				time += launchTime + float64(2*parts*p.Batch*p.M*p.N*sizeOf[T]())/bandwidth
			}
			if time < least {
				best, least = plan{method: method, shape: c.shape, part: part}, time
			}
		}
	}
	if p, ok := any(p).(*product.Product[float32, float32]); ok && p.TF32 && on.capability == 90 {
		if v, time := chooseGroups(p, on); time < least {
			return plan{method: inGroups, groups: v}
		}
	}
	return best
}

func candidatesFor[T float](tf32 bool, capability int) (method, []candidate) {
	switch {
	case capability < 80:
		return inThreads, portableShapes
	case sizeOf[T]() == 8:
		return inWarps, float64Shapes
	case tf32:
		return inWarps, tf32Shapes
	}
	return inThreads, float32Shapes
}

// idleTiles returns about how many tiles lie outside a part.
func (s shape) idleTiles(p product.Shape, part product.Part) int {
	if part == product.Whole {
		return 0
	}
	side := max(min(p.M, p.N)-max(s.rows, s.cols), 0)
	return side * side / (2 * s.rows * s.cols)
}

// sharedBytes is the most that a block takes, in any layout.
func (s shape) sharedBytes(size int) int {
	return size * max(s.stages*(s.rows+s.cols)*(s.depth+4), s.rows*(s.cols+padding))
}

// partOf divides k in up to so many parts that are not shorter than least, and returns their length.
func partOf(k, parts, least, depth int) int {
	return lib.CeilDiv(k, max(min(parts, k/least), 1)*depth) * depth
}

// chooseGroups returns the best way to use wgmma, and its time.
func chooseGroups(p *product.Product[float32, float32], on machine) (best groupVariant, least float64) {
	x, y := factorsOf(p)
	transposed := isTransposed(x, y, p.K)
	if transposed {
		x, y = y, x
	}
	least = math.Inf(1)
	for _, c := range groupShapes {
		v := groupVariant{sections: c.sections, transposed: transposed}
		turns := lib.CeilDiv(v.tiles(p.M, p.N)*p.Batch, on.multiprocessors)
		if time := float64(turns) * float64(xLines*v.sections*section*(p.K+2*extraDepth)) / c.rate; time < least {
			best, least = v, time
		}
	}
	packing := func(x factorArgs[float32]) float64 { return launchTime + float64(2*4*x.lines*p.K*p.Batch)/bandwidth }
	if !loadable(y, p.K, true) {
		least += packing(y)
	}
	if !loadable(x, p.K, true) && !loadable(x, p.K, false) {
		least += packing(x)
	}
	return best, least
}
