package floatgemm_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas"
	"github.com/weft-gpu/weft/blas/internal/floatgemm"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/internal/lib/libtest"
	"github.com/weft-gpu/weft/wefttest"
)

// each runs a test of choices that are made on the host.
func each(t *testing.T, test func(t *testing.T, s *weft.Stream)) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		if dev.Name() == "sim" {
			t.Skip("TestEveryKernelAndShape covers it")
		}
		s := dev.NewStream()
		defer s.Close()
		test(t, s)
	})
}

func TestChosenKernels(t *testing.T) {
	each(t, func(t *testing.T, s *weft.Stream) {
		shapes := []product.Shape{shape(1, 1, 1, 1), shape(1, 1, 1, 1025), shape(1, 1, 65, 40), shape(1, 70, 3, 33), shape(3, 17, 19, 23)}
		if lib.OnCPU(s) {
			shapes = append(shapes, shape(1, 513, 257, 131), shape(1, 1, 1025, 40))
		}
		if lib.OnGPU(s) {
			shapes = append(shapes, shape(1, 1025, 513, 257), shape(1, 40, 24, 100003), shape(70001, 1, 2, 33))
		}
		for _, size := range shapes {
			t.Run(fmt.Sprint(size), func(t *testing.T) {
				q := problem{Shape: size, b: byColumns, beta: 2}
				check(t, s, q, func(p *product.Product[float64, float64]) { floatgemm.Float64(s, p) })
				check(t, s, q, func(p *product.Product[float32, float32]) { floatgemm.Float32(s, p) })
				check(t, s, q, func(p *product.Product[float32, float32]) {
					p.TF32 = true
					floatgemm.Float32(s, p)
				})
			})
		}
	})
}

// Both factors are large, ragged and along K, so both get aligned copies.
func TestAlignedCopies(t *testing.T) {
	each(t, func(t *testing.T, s *weft.Stream) {
		if !lib.OnGPU(s) {
			t.Skip("only a GPU makes them")
		}
		q := problem{Shape: shape(1, 2049, 2051, 257), a: storage{offset: 1}, b: byColumns, beta: 2}
		check(t, s, q, func(p *product.Product[float32, float32]) { floatgemm.Float32(s, p) })
	})
}

func normal[T float](seed uint64, n int) []T {
	random, x := rand.New(rand.NewPCG(seed, 0)), make([]T, n)
	for i := range x {
		x[i] = T(random.NormFloat64())
	}
	return x
}

// checkPrecision wants an error of at most unit times the sum of the terms' magnitudes, and the same bits from a graph.
func checkPrecision[T float](t *testing.T, s *weft.Stream, m, n, k int, unit float64, option blas.Option) {
	t.Helper()
	x, y := normal[T](1, m*k), normal[T](2, k*n)
	a, b, c := blas.View(weft.Upload(s, x), m, k), blas.View(weft.Upload(s, y), k, n), blas.View(weft.Make[T](s, m*n), m, n)
	multiply := func(s *weft.Stream) { blas.Gemm(s, c, 1, a, b, 0, option) }
	multiply(s)
	got := libtest.Download(t, s, c.Data)
	for i := 0; i < m*n; i += 1 + m*n/500 {
		var want, scale float64
		for j := range k {
			term := float64(x[i/n*k+j]) * float64(y[j*n+i%n])
			want, scale = want+term, scale+math.Abs(term)
		}
		if !(math.Abs(float64(got[i])-want) <= unit*scale) {
			t.Fatalf("%T, %d×%d×%d: element %d is %v, want %v", got[i], m, n, k, i, got[i], want)
		}
	}
	libtest.Replay(t, s, func() { weft.Clear(s, c.Data) }, multiply)
	if !slices.Equal(libtest.Download(t, s, c.Data), got) {
		t.Errorf("%T, %d×%d×%d: a graph gives other bits", got[0], m, n, k)
	}
}

func TestPrecisionAndReplay(t *testing.T) {
	each(t, func(t *testing.T, s *weft.Stream) {
		sizes := [][3]int{{36, 40, 64}, {4, 8, 520}}
		if lib.OnGPU(s) {
			sizes = append(sizes, [3]int{2048, 2048, 512}, [3]int{2047, 2049, 511})
		}
		for _, size := range sizes {
			m, n, k := size[0], size[1], size[2]
			checkPrecision[float64](t, s, m, n, k, 0x1p-49, blas.Option{})
			checkPrecision[float32](t, s, m, n, k, 0x1p-20, blas.Option{}) // TF32 would be far outside this
			checkPrecision[float32](t, s, m, n, k, 0x1p-9, blas.TF32())
		}
	})
}

// A kernel that filled the end of K with anything but zeros on both sides would turn an infinity into NaN.
func TestSpecialValuesStayInTheirRows(t *testing.T) {
	const m, n, k = 20, 24, 37
	each(t, func(t *testing.T, s *weft.Stream) {
		x, inf := slices.Repeat([]float32{1}, m*k), float32(math.Inf(1))
		x[k-1], x[k], x[m*k-1] = inf, float32(math.NaN()), -inf
		a, b := blas.View(weft.Upload(s, x), m, k), blas.View(weft.Upload(s, slices.Repeat([]float32{2}, k*n)), k, n)
		want := slices.Repeat([]float32{2 * k}, m)
		want[0], want[1], want[m-1] = inf, float32(math.NaN()), -inf
		for _, option := range []blas.Option{{}, blas.TF32()} {
			c := blas.View(weft.Make[float32](s, m*n), m, n)
			blas.Gemm(s, c, 1, a, b, 0, option)
			for i, got := range libtest.Download(t, s, c.Data) {
				if fmt.Sprint(got) != fmt.Sprint(want[i/n]) {
					t.Fatalf("element (%d, %d) is %v, want %v", i/n, i%n, got, want[i/n])
				}
			}
		}
	})
}

// Both a and c have more than 2³¹ elements, and only a's last row is not zero.
func TestHugeProduct(t *testing.T) {
	const m, side = 1<<24 + 3, 128
	each(t, func(t *testing.T, s *weft.Stream) {
		if !lib.OnGPU(s) {
			t.Skip("it needs 16 GiB")
		}
		a, c := weft.Make[float32](s, m*side), weft.Make[float32](s, m*side)
		defer a.Free()
		defer c.Free()
		ones := slices.Repeat([]float32{1}, side*side)
		weft.CopyIn(s, a.Slice((m-1)*side, m*side), ones[:side])
		b := blas.View(weft.Upload(s, ones), side, side)
		for i, option := range []blas.Option{{}, blas.TF32()} {
			blas.Gemm(s, blas.View(c, m, side), 1, blas.View(a, m, side), b, 1, option)
			want := append(make([]float32, side), slices.Repeat([]float32{float32((i + 1) * side)}, side)...)
			if got := libtest.Download(t, s, c.Slice((m-2)*side, m*side)); !slices.Equal(got, want) {
				t.Errorf("the last two rows are %v, want %v", got, want)
			}
		}
	})
}
