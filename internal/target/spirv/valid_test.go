package spirv_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/host"
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/jit"
	"github.com/weft-gpu/weft/internal/opt"
	"github.com/weft-gpu/weft/internal/target/spirv"
	"github.com/weft-gpu/weft/kernel"
)

// This file compiles for GPUs that the tests may not have.

// gpu returns the features of one with subgroups of so many lanes. cell numbers the elements of their matrices.
func gpu(t *testing.T, lanes int, cell func(lane, element int) int) spirv.Features {
	f := spirv.Portable()
	f.SubgroupSize, f.SharedMemory, f.Subnormals = lanes, 48<<10, [3]bool{true, lanes == 64, true}
	f.FusedFMA, f.FairSubgroups, f.MaskedLoads, f.TightBuiltins, f.MaximalReconvergence = true, true, true, lanes == 32, true
	f.Matrices = []spirv.Matrix{{M: 16, N: 16, K: 16, A: spirv.Float16, Sum: spirv.Float32}, {M: 16, N: 16, K: 32, A: spirv.Int8, Sum: spirv.Int32}}
	err := f.LearnMatrices(func(k *ir.Kernel, _ int, words []uint32) error {
		for i := range 256 {
			if words[i] = uint32(cell(i/(256/lanes), i%(256/lanes))); strings.Contains(k.Func.String(), "f16") {
				words[i] = math.Float32bits(float32(words[i]))
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// inPairs is the layout of NVIDIA's mma.sync, twice side by side.
func inPairs(lane, i int) int { return 16*(lane/4+i/2%2*8) + lane%4*2 + i%2 + i/4*8 }

func inColumns(lane, i int) int { return 16*(lane/16+4*i) + lane%16 }

// listing validates a module, and returns its text.
func listing(t *testing.T, m *spirv.Module) (string, error) {
	file := filepath.Join(t.TempDir(), "kernel.spv")
	if err := os.WriteFile(file, m.Bytes(), 0o666); err != nil {
		return "", err
	}
	if out, err := exec.Command("spirv-val", "--target-env", "vulkan1.2", file).CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	out, err := exec.Command("spirv-dis", file).Output()
	return string(out), err
}

// compileFor returns the text of the module for each launch of work, and checks it and its general form.
func compileFor(t *testing.T, f spirv.Features, work func(s *weft.Stream)) (text string) {
	if _, err := exec.LookPath("spirv-val"); err != nil {
		absent(t, err)
	}
	build := func(_ *device.Kernel, p *opt.Program) (string, error) {
		m, err := spirv.Compile(p, &f)
		if err != nil {
			return "", err
		}
		return listing(t, m)
	}
	s := adopt(t, host.New(device.Info{Name: "compiler", SharedMemory: f.SharedMemory}, func(_ context.Context, l *device.Launch) (err error) {
		if text, err = jit.NewCompiler(f.Target(), build).Prepare(l, new(jit.Call)); err != nil || l.Kernel.IR.Tiled {
			return err
		}
		flat, err := opt.Flatten(l.Kernel.IR, opt.Debug{})
		if err != nil {
			return err
		}
		general, err := opt.Optimize(flat, opt.Request{Target: f.Target(), Over: l.Over, General: true})
		if err == nil {
			_, err = build(l.Kernel, general)
		}
		return err
	}))
	work(s)
	if err := s.Sync(); err != nil {
		s.Reset()
		t.Fatal(err)
	}
	return text
}

func product[T kernel.Float16 | int8, S float32 | int32](s *weft.Stream) {
	const n = 256
	launchMultiply(s, weft.Blocks(2, 2), n, n/2, weft.Make[T](s, n*n), weft.Make[T](s, n*n), weft.Make[S](s, n*n))
}

func TestModulesForGPUs(t *testing.T) {
	const machine = "OpConstant %uint 2097152" // the weight of a busy thread in a block's state machine
	cooperate := func(name string) func(*weft.Stream) {
		return func(s *weft.Stream) { cooperation[name](s, weft.Make[int32](s, 128)) }
	}
	for _, f := range []spirv.Features{gpu(t, 32, inPairs), gpu(t, 64, inColumns)} {
		for name, c := range map[string]struct {
			work func(*weft.Stream)
			want map[string]int // how often each text occurs
		}{
			"thin":  {cooperate("thin"), map[string]int{"OpGroupNonUniformShuffle ": 1, "MaximallyReconverges": 1}},
			"guard": {cooperate("guard"), map[string]int{machine: 0}},
			"part":  {cooperate("part"), map[string]int{"OpGroupNonUniformShuffle ": 1, "OpControlBarrier": 2, machine: 1, "LocalSize 128 1 1": 1}},
			"queue": {cooperate("queue"), map[string]int{"OpControlBarrier": 1, "OpGroupNonUniformBallot": 1}},
			"array": {cooperate("anywhere"), map[string]int{"OpConstantNull": 2}},
			"doubles": {
				func(s *weft.Stream) { launchDoubles(s, weft.Over(9), weft.Make[exercise[float64]](s, 9)) },
				map[string]int{"OpFDiv": 1, "DenormPreserve 64": 1},
			},
			// Each of four warps has 4×4 matrices, which a wider subgroup doubles, and a turn is two steps and one barrier.
			"float16": {product[kernel.Float16, float32], map[string]int{"OpCooperativeMatrixMulAdd": f.SubgroupSize, "OpControlBarrier": 1}},
			"int8":    {product[int8, int32], map[string]int{"OpCooperativeMatrixMulAdd": f.SubgroupSize / 2, "OpControlBarrier": 1}},
		} {
			t.Run(fmt.Sprint(f.SubgroupSize, " lanes ", name), func(t *testing.T) {
				text := compileFor(t, f, c.work)
				for part, want := range c.want {
					if got := strings.Count(text, part); got != want {
						t.Errorf("%q occurs %d times, want %d", part, got, want)
					}
				}
			})
		}
	}
}

func TestMatrixLayoutsThatTilesCannotDescribe(t *testing.T) {
	want := [][2]int{{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}
	if f := gpu(t, 32, inPairs); !slices.Equal(f.Target().HalfMatrix.Lanes, want) {
		t.Errorf("got the lanes %v, want %v", f.Target().HalfMatrix.Lanes, want)
	}
	for name, cell := range map[string]func(lane, i int) int{
		"rotated":  func(lane, i int) int { return (inPairs(lane, i) + 1) % 256 },
		"repeated": func(lane, i int) int { return inPairs(lane, i&^1) },
		"swizzled": func(lane, i int) int { return inPairs(lane, i^lane/31) },
		"outside":  func(lane, i int) int { return inPairs(lane, i) + i/7*256 },
	} {
		if f := gpu(t, 32, cell); f.Target().HalfMatrix != nil || f.Target().ByteMatrix != nil {
			t.Errorf("a layout that is %s is used", name)
		}
	}
}

func TestADriverThatCutsLoopsShortIsRefused(t *testing.T) {
	err := spirv.CheckLoops(func(_ *ir.Kernel, _ int, words []uint32) error {
		words[0] = 65534
		return nil
	})
	if _, ok := errors.AsType[*opt.Lack](err); !ok || !strings.Contains(err.Error(), "65535 turns") {
		t.Errorf("got %v", err)
	}
}
