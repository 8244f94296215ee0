package spirv_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan"
	"github.com/weft-gpu/weft/internal/devices"
	"github.com/weft-gpu/weft/internal/target/spirv"
	"github.com/weft-gpu/weft/kernel"
)

// The conformance suite runs what a driver's own features lead to. These tests pretend that it has others.

// absent skips a test that lacks a tool, except in CI.
func absent(t *testing.T, err error) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatal(err)
	}
	t.Skip(err)
}

func open(t *testing.T, name string) *weft.Stream {
	t.Helper()
	dev, err := weft.OpenNamed(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := dev.Close(); err != nil {
			t.Error(err)
		}
	})
	return dev.NewStream()
}

func adopt(t *testing.T, d device.Device) *weft.Stream {
	devices.ForTests[t.Name()] = func() (device.Device, error) { return d, nil }
	defer delete(devices.ForTests, t.Name())
	return open(t, t.Name())
}

func openAs(t *testing.T, change func(*spirv.Features)) *weft.Stream {
	t.Helper()
	adapters, err := vulkan.Adapters()
	if err != nil {
		absent(t, err)
	}
	d, err := adapters[0].OpenAs(change)
	if err != nil {
		t.Fatal(err)
	}
	return adopt(t, d)
}

func download[T any](t *testing.T, s *weft.Stream, x weft.Slice[T]) []T {
	t.Helper()
	host, err := weft.Download(s, x)
	if err != nil {
		t.Fatal(err)
	}
	return host
}

func line(blocks, threads int) weft.Config {
	return weft.Grid(weft.Dim{X: blocks}, weft.Dim{X: threads})
}

// exercises has special values, and numbers whose results are near ties: squares, products, and sums that cancel.
func exercises[T float32 | float64](fraction, reach int) (all []exercise[T]) {
	random := rand.New(rand.NewPCG(1, 2))
	number := func(bits, reach int) T {
		significand := random.Int64N(1<<bits) | 1<<bits
		if random.IntN(4) == 0 {
			significand = 2<<bits - 1 - random.Int64N(3)
		}
		return T(math.Ldexp(float64(significand*int64(2*random.IntN(2)-1)), random.IntN(2*reach+1)-reach-bits))
	}
	specials := []T{0, T(math.Copysign(0, -1)), 1, -3, T(math.Inf(1)), T(math.Inf(-1)), T(math.NaN()), T(math.Ldexp(1.5, reach))}
	for _, x := range specials {
		for _, y := range specials {
			for _, z := range specials {
				all = append(all, exercise[T]{x: x, y: y, z: z})
			}
		}
	}
	for i := range 20000 {
		far, short := []int{1, 20, reach}[i%3], []int{fraction, fraction / 2, 2}[i/3%3]
		e := exercise[T]{x: number(short, far), y: number(fraction, far), z: number(short, far)}
		switch i / 9 % 4 {
		case 1:
			e.z = -e.x * e.y
		case 2:
			e.x *= e.y
		case 3:
			e.x *= e.x
		}
		all = append(all, e)
	}
	return all
}

func checkRounding[T float32 | float64](t *testing.T, s *weft.Stream, all []exercise[T], leastNormal T, solve func(*exercise[T]),
	launch func(*weft.Stream, weft.Config, weft.Slice[exercise[T]]),
) {
	onDevice := weft.Upload(s, all)
	launch(s, weft.Over(len(all)), onDevice)
	isSubnormal := func(x T) bool { return x != 0 && max(x, -x) < leastNormal }
	for i, got := range download(t, s, onDevice) {
		want := all[i]
		solve(&want)
		if !slices.ContainsFunc([]T{want.x, want.z, want.quotient, want.fused}, isSubnormal) && fmt.Sprint(got) != fmt.Sprint(want) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	}
}

func TestRoundingWithoutTheHardware(t *testing.T) {
	for _, hasDoubles := range []bool{true, false} {
		t.Run(fmt.Sprint("float64 ", hasDoubles), func(t *testing.T) {
			s := openAs(t, func(f *spirv.Features) { f.ExactDivision, f.FusedFMA, f.Float64 = false, false, hasDoubles })
			checkRounding(t, s, exercises[float32](23, 120), 0x1p-126, solveSingle, launchSingles)
			if hasDoubles {
				checkRounding(t, s, exercises[float64](52, 1000), 0x1p-1022, solveDouble, launchDoubles)
			}
		})
	}
}

func TestAMissingFeatureNamesItsLine(t *testing.T) {
	s := openAs(t, func(f *spirv.Features) { f.Float64 = false })
	launchDoubles(s, weft.Over(1), weft.Make[exercise[float64]](s, 1))
	err := s.Sync()
	if !errors.Is(err, weft.ErrUnsupported) || !strings.Contains(err.Error(), "kernels_test.go:15: ") || !strings.Contains(err.Error(), "shaderFloat64") {
		t.Errorf("got %v, want ErrUnsupported with the feature and the line of the division", err)
	}
	s.Reset()
}

// cooperation has launches that fill 128 numbers.
var cooperation = map[string]func(s *weft.Stream, out weft.Slice[int32]){
	"thin": func(s *weft.Stream, out weft.Slice[int32]) {
		launchThin(s, line(2, 64), weft.Upload(s, []int32{3, 0}), out)
	},
	"guard":    func(s *weft.Stream, out weft.Slice[int32]) { launchGuard(s, line(2, 64), 50, out) },
	"part":     func(s *weft.Stream, out weft.Slice[int32]) { launchPart(s, line(1, 100), out) },
	"anywhere": func(s *weft.Stream, out weft.Slice[int32]) { launchAnywhere(s, line(2, 64), out) },
	// So few threads are one subgroup, to which every device is fair, and whose own operations serve for the warp's.
	"thin lanes": func(s *weft.Stream, out weft.Slice[int32]) {
		launchThin(s, line(2, 7), weft.Upload(s, []int32{3, 0}), out)
	},
	"part lanes": func(s *weft.Stream, out weft.Slice[int32]) { launchPart(s, line(1, 7), out) },
	"gather":     func(s *weft.Stream, out weft.Slice[int32]) { launchGather(s, line(1, 7), out) },
	"queue":      func(s *weft.Stream, out weft.Slice[int32]) { launchQueue(s, line(1, 4), out) },
}

func TestThreadsCooperate(t *testing.T) {
	run := func(t *testing.T, s *weft.Stream, name string) []int32 {
		out := weft.Make[int32](s, 128)
		cooperation[name](s, out)
		return download(t, s, out)
	}
	for kind, change := range map[string]func(*spirv.Features){
		"as it is": func(*spirv.Features) {},
		"fair and bare": func(f *spirv.Features) {
			f.FairSubgroups, f.ExplicitLayout, f.PushConstants = true, false, int(spirv.HeaderSize)+8
		},
	} {
		t.Run(kind, func(t *testing.T) {
			s, oracle := openAs(t, change), open(t, "debug")
			for name := range cooperation {
				if got, want := run(t, s, name), run(t, oracle, name); !slices.Equal(got, want) {
					t.Errorf("%s: got %v, want %v", name, got, want)
				}
			}
		})
	}
}

func TestAPanicEndsItsSubgroupsWait(t *testing.T) {
	s := openAs(t, func(f *spirv.Features) { f.FairSubgroups = true })
	launchAbandon(s, line(1, 4), 1, weft.Make[int32](s, 1))
	if _, ok := errors.AsType[*weft.KernelPanic](s.Sync()); !ok {
		t.Errorf("got %v, want a panic", s.Sync())
	}
	s.Reset()
}

// A GPU's products are unrolled, and a software driver's are not.
func TestUnrolledProductsOfMatrices(t *testing.T) {
	const n, side = 96, 32
	x, y, want := make([]kernel.Float16, n*n), make([]kernel.Float16, n*n), make([]float32, n*n)
	for i := range x {
		x[i], y[i] = kernel.ToFloat16(float32(i%7-3)), kernel.ToFloat16(float32(i%11-5))
	}
	for i := range want {
		for k := range n {
			want[i] += x[i/n*n+k].Float32() * y[k*n+i%n].Float32()
		}
	}
	s := openAs(t, func(f *spirv.Features) { f.Software = false })
	out := weft.Make[float32](s, n*n)
	launchMultiply(s, weft.Blocks(n/side, n/side), n, side, weft.Upload(s, x), weft.Upload(s, y), out)
	if got := download(t, s, out); !slices.Equal(got, want) {
		t.Errorf("the first row is %v, want %v", got[:n], want[:n])
	}
}

func TestNothingIsLoadedBehindAFailedCheck(t *testing.T) {
	s := openAs(t, func(*spirv.Features) {})
	for name, launch := range map[string]func(*weft.Stream, weft.Config, int, weft.Slice[int32]){
		"all": launchStray, "alone": launchStrayAlone, "after a vote": launchStrayAfterVote,
	} {
		for _, threads := range []int{1, 2, 64} {
			t.Run(fmt.Sprint(name, " of ", threads), func(t *testing.T) {
				launch(s, line(1, threads), 1<<50, weft.Make[int32](s, threads))
				if _, ok := errors.AsType[*weft.KernelPanic](s.Sync()); !ok {
					t.Errorf("got %v, want a panic", s.Sync())
				}
				s.Reset()
			})
		}
	}
}
