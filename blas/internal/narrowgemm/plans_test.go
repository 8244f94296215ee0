package narrowgemm

import (
	"fmt"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/blas/internal/product/producttest"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/kernel/sm"
	"github.com/weft-gpu/weft/wefttest"
)

type (
	bf16   = kernel.BFloat16
	f16    = kernel.Float16
	layout = producttest.Layout
)

// A trial forces a plan on a product, which is small enough for the debug and sim devices.
type trial struct {
	name string
	run  func(*testing.T, *weft.Stream, producttest.Case, plan)
	plan plan
	producttest.Case
}

func as[S Sum, C product.Result, E product.Factor](t *testing.T, s *weft.Stream, c producttest.Case, p plan) {
	x := producttest.New[C, E](s, c)
	j := newJob[S](&x.Product)
	run(s, &j, p)
	x.Check(t, s)
}

func onHopper(rows, cols, cluster, splits int) plan {
	return plan{kind: hopperKernel, rows: rows, cols: cols, cluster: cluster, splits: splits, band: 2, processors: 2}
}

func thinly(rows, cols, splits int) plan {
	return plan{kind: thinKernel, rows: rows, cols: cols, splits: splits, warps: 2}
}

func inTiles(rows, cols, depth, splits int) plan {
	return plan{kind: tileKernel, rows: rows, cols: cols, depth: depth, splits: splits}
}

func byVectors(rows, cols, depth int) plan {
	return plan{kind: cpuKernel, rows: rows, cols: cols, depth: depth, splits: 1}
}

func (p plan) turned() plan {
	p.transposed = true
	return p
}

func shape(batch, m, n, k int) product.Shape { return product.Shape{Batch: batch, M: m, N: n, K: k} }

func trials() []trial {
	type c = producttest.Case
	cols, odd, sparse := layout{ByColumns: true}, layout{Unaligned: true}, layout{Sparse: true}
	return []trial{
		{"pairs", as[float32, bf16, bf16], onHopper(128, 256, 2, 1), c{Shape: shape(1, 130, 264, 65), Alpha: 1}},
		{"split pairs", as[float32, bf16, f16], onHopper(128, 256, 2, 2), c{Shape: shape(1, 129, 72, 65), B: cols, Alpha: 1, Beta: 1}},
		{"three strips", as[float32, f16, f16], onHopper(128, 192, 1, 1), c{Shape: shape(2, 70, 184, 20), A: cols, B: cols, Alpha: 0.125, Bias: true, Activation: product.GELU}},
		{"many laps", as[float32, float32, bf16], onHopper(128, 128, 1, 1), c{Shape: shape(1, 65, 33, 500), A: cols, Alpha: 2, Beta: -1}},
		{"bands", as[float32, bf16, f16], onHopper(64, 32, 1, 1), c{Shape: shape(2, 150, 40, 9), C: odd, A: odd, B: layout{Sparse: true, Repeated: true}, Alpha: 1, Beta: 0.5, Bias: true}},
		{"split", as[float32, bf16, bf16], onHopper(64, 128, 1, 3), c{Shape: shape(1, 66, 100, 300), B: cols, Alpha: 1, Beta: 1, Bias: true, Activation: product.ReLU}},
		{"turned", as[float32, f16, bf16], onHopper(64, 16, 1, 1).turned(), c{Shape: shape(1, 5, 130, 70), Alpha: 0.25, Bias: true, Activation: product.SiLU}},
		{"e4m3", as[float32, bf16, sm.E4M3], onHopper(128, 128, 1, 1), c{Shape: shape(1, 70, 72, 131), Alpha: 1}},
		{"e5m2", as[float32, float32, sm.E5M2], onHopper(64, 64, 1, 1), c{Shape: shape(2, 20, 70, 130), C: sparse, B: cols, Alpha: 1}},
		{"int8", as[int32, int32, int8], onHopper(64, 256, 1, 1), c{Shape: shape(1, 30, 250, 130), A: cols, B: cols, Alpha: 3, Beta: 2, Bias: true, Activation: product.ReLU}},

		{"thin", as[float32, bf16, bf16], thinly(16, 8, 1).turned(), c{Shape: shape(1, 1, 35, 584), B: cols, Alpha: 0.125, Bias: true, Activation: product.GELUTanh}},
		{"thin split", as[float32, float32, f16], thinly(32, 32, 2), c{Shape: shape(2, 40, 27, 200), Alpha: 1, Beta: 1}},
		{"thin e4m3", as[float32, f16, sm.E4M3], thinly(16, 16, 1), c{Shape: shape(1, 17, 9, 144), B: odd, Alpha: 1}},
		{"thin e5m2", as[float32, f16, sm.E5M2], thinly(16, 8, 1), c{Shape: shape(1, 17, 3, 16), B: cols, Alpha: 1}},
		{"thin int8", as[int32, int32, int8], thinly(32, 8, 1), c{Shape: shape(2, 33, 8, 48), A: layout{Repeated: true}, B: cols, Alpha: -1, Bias: true}},

		{"tiles", as[float32, bf16, bf16], inTiles(32, 32, 32, 1), c{Shape: shape(2, 33, 40, 70), A: cols, B: odd, Alpha: 0.5, Beta: 2, Bias: true, Activation: product.GELU}},
		{"tiles split", as[float32, f16, sm.E4M3], inTiles(16, 16, 32, 2), c{Shape: shape(1, 140, 20, 70), B: cols, Alpha: 1, Bias: true}},
		{"tiles e5m2", as[float32, float32, sm.E5M2], inTiles(16, 16, 32, 1).turned(), c{Shape: shape(1, 20, 20, 33), Alpha: 1, Bias: true}},
		{"by rows", as[float32, bf16, bf16], byVectors(1, 1, 32).turned(), c{Shape: shape(2, 3, 11, 70), B: cols, Alpha: 0.5, Beta: 2, Bias: true}},
		{"by columns", as[int32, int32, int8], byVectors(1, 32, 4), c{Shape: shape(2, 1, 40, 9), A: sparse, Alpha: 2, Bias: true}},
		{"tiles int8", as[int32, int32, int8], inTiles(32, 32, 64, 1), c{Shape: shape(1, 33, 20, 70), Alpha: 2, Beta: -1, Activation: product.ReLU}},
	}
}

func (p plan) runsOn(capability int) bool {
	if p.kind == cpuKernel {
		return capability == 0
	}
	return p.kind == tileKernel || p.kind == thinKernel && capability >= 89 || capability == 90
}

func TestEachKindOfPlan(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		for _, c := range trials() {
			if s := dev.NewStream(); c.plan.runsOn(lib.Capability(s)) {
				t.Run(c.name, func(t *testing.T) {
					t.Parallel()
					c.run(t, s, c.Case, c.plan)
				})
			}
		}
	})
}

func TestOldDriversGetNoMMAOfFloat8(t *testing.T) {
	for m, want := range map[machine]kind{
		{90, 132, 12020, false, 48 << 10}: hopperKernel, {89, 128, 12020, false, 48 << 10}: tileKernel,
		{90, 132, 12040, false, 48 << 10}: thinKernel, {89, 128, 13000, false, 48 << 10}: thinKernel, {90, 2, 0, false, 48 << 10}: thinKernel,
	} {
		if got := choose(m, problem{Shape: shape(1, 4096, 1, 4096), factors: e4m3, kMajor: true, streams: true}); got.kind != want {
			t.Errorf("%+v gets kernel %d, want %d", m, got.kind, want)
		}
	}
}

// A GPU also gets every tile in every layout, with enough work for each ring to go round many times.
func TestEachHopperTile(t *testing.T) {
	dev, err := weft.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { dev.Close() })
	if s := dev.NewStream(); !lib.OnGPU(s) || lib.Capability(s) != 90 {
		t.Skip("it needs a Hopper GPU")
	}
	for _, tile := range hopperTiles {
		for i := range 4 {
			c := producttest.Case{Shape: shape(2, 700, 904+i/3, 1001), A: layout{ByColumns: i&1 != 0}, B: layout{ByColumns: i&2 != 0}, Alpha: 1}
			p := onHopper(tile.rows, tile.cols, tile.cluster, 1)
			p.processors = 8
			t.Run(fmt.Sprintf("%d×%d in clusters of %d, layout %d", p.rows, p.cols, p.cluster, i), func(t *testing.T) {
				t.Parallel()
				as[float32, bf16, bf16](t, dev.NewStream(), c, p)
			})
		}
	}
}
