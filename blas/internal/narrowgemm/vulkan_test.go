package narrowgemm

import (
	"slices"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/internal/core"
	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/jit"
	"github.com/weft-gpu/weft/internal/opt"
	"github.com/weft-gpu/weft/internal/target/spirv"
	"github.com/weft-gpu/weft/kernel"
)

func TestVulkanMultipliesMatricesAndFetchesAhead(t *testing.T) {
	dev, err := weft.OpenNamed("debug")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	memory := weft.Make[byte](dev.NewStream(), 1<<27)
	square := dense[float32, kernel.Float16, kernel.Float16](shape(1, 4096, 4096, 4096), "NN", product.Epilogue{})
	launches, err := (*core.Device)(dev).Launches(func(s *core.Stream) {
		square((*weft.Stream)(s), machine{capability: 70, processors: 132, vulkan: true, sharedBytes: 48 << 10}, memory)
	})
	if err != nil || len(launches) != 1 {
		t.Fatalf("got %d launches and %v", len(launches), err)
	}
	features := spirv.Portable()
	features.SubgroupSize, features.SharedMemory, features.FusedFMA = 32, 48<<10, true
	target := features.Target()
	target.HalfMatrix = &opt.MatrixShape{ // as NVIDIA's tensor cores have it
		M: 16, N: 16, K: 16, Lanes: [][2]int{{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}},
		Elements: [][2]int{{0, 0}, {0, 1}, {8, 0}, {8, 1}, {0, 8}, {0, 9}, {8, 8}, {8, 9}},
	}
	var notes []string
	m, err := jit.NewCompiler(target, func(_ *device.Kernel, p *opt.Program) (*spirv.Module, error) {
		for _, note := range p.Notes {
			notes = append(notes, note.Text)
		}
		return spirv.Compile(p, &features)
	}).Prepare(&launches[0], new(jit.Call))
	if err != nil {
		t.Fatal(err)
	}
	const ahead = "a load is fetched ahead through registers"
	if want := []string{ahead, ahead, "Dot uses cooperative matrices"}; !slices.Equal(notes, want) || len(m.Sites) > 0 {
		t.Errorf("got the notes %q and %d checks, want %q and none", notes, len(m.Sites), want)
	}
}
