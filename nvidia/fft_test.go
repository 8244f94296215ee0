package nvidia_test

import (
	"fmt"
	"math"
	"math/cmplx"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/nvidia"
)

type (
	signal interface {
		float32 | float64 | complex64 | complex128
	}
	spectrum interface{ complex64 | complex128 }
)

func toComplex[T signal](x T) complex128 {
	v := reflect.ValueOf(x)
	if v.CanComplex() {
		return v.Complex()
	}
	return complex(v.Float(), 0)
}

// dft transforms x, which is any number of signals, along each axis in turn.
func dft(x []complex128, shape []int) []complex128 {
	step := 1
	for _, n := range slices.Backward(shape) {
		roots, out := make([]complex128, n), make([]complex128, len(x))
		for j := range roots {
			roots[j] = cmplx.Rect(1, -2*math.Pi*float64(j)/float64(n))
		}
		for i := range out {
			k := i / step % n
			for j := range n {
				out[i] += x[i+(j-k)*step] * roots[j*k%n]
			}
		}
		x, step = out, step*n
	}
	return x
}

func compareComplex[T signal](t *testing.T, what string, s *weft.Stream, x weft.Slice[T], want []complex128, scale, bound float64) {
	t.Helper()
	got, err := weft.Download(s, x)
	if s.Reset(); err != nil {
		t.Errorf("%s: %v", what, err)
		return
	}
	for i, w := range want {
		if g := toComplex(got[i]) / complex(scale, 0); !(cmplx.Abs(g-w) <= bound) {
			t.Errorf("%s: element %d is %v, want %v within %v", what, i, g, w, bound)
			return
		}
	}
}

// checkFFT uses one plan in every way.
func checkFFT[S signal, C spectrum](t *testing.T, dev *weft.Device, epsilon float64, batch int, shape ...int) {
	t.Run(fmt.Sprintf("%T %d×%v", *new(S), batch, shape), func(t *testing.T) {
		plan, err := nvidia.NewFFT[S, C](dev, batch, shape...)
		must(t, err)
		defer plan.Close()
		size, last := 1, shape[len(shape)-1]
		for _, n := range shape {
			size *= n
		}
		isReal := reflect.ValueOf(*new(S)).CanFloat()
		eachWay(t, dev, func(t *testing.T, s *weft.Stream, run mode) {
			values, exact := make([]S, batch*size), make([]complex128, batch*size)
			r := rand.New(rand.NewPCG(1, 2))
			for i := range values {
				if v := reflect.ValueOf(&values[i]).Elem(); isReal {
					v.SetFloat(r.NormFloat64())
				} else {
					v.SetComplex(complex(r.NormFloat64(), r.NormFloat64()))
				}
				exact[i] = toComplex(values[i])
			}
			var want []complex128
			for i, v := range dft(exact, shape) {
				if !isReal || i%last <= last/2 {
					want = append(want, v)
				}
			}
			x, y, back := weft.Upload(s, values), weft.Make[C](s, len(want)), weft.Make[S](s, len(values))
			run(t, s, func(s *weft.Stream) {
				plan.Forward(s, y, x)
				plan.Inverse(s, back, y)
			})
			bound := epsilon * math.Sqrt(float64(size))
			compareComplex(t, "the signal afterwards", s, x, exact, 1, 0)
			compareComplex(t, "the spectrum", s, y, want, 1, bound)
			compareComplex(t, "the inverse", s, back, exact, float64(size), epsilon)
			if same, ok := any(x).(weft.Slice[C]); ok {
				run(t, s, func(s *weft.Stream) { plan.Forward(s, same, x) })
				compareComplex(t, "the spectrum in place", s, x, want, 1, bound)
			}
		})
	})
}

func TestFFT(t *testing.T) {
	dev := openGPU(t, "cuFFT")
	for _, c := range [][]int{{1, 64}, {2, 131}, {2, 6, 15}, {2, 3, 4, 10}} { // primes above 127 take another algorithm
		checkFFT[complex64, complex64](t, dev, 2e-5, c[0], c[1:]...)
		checkFFT[complex128, complex128](t, dev, 1e-12, c[0], c[1:]...)
		checkFFT[float32, complex64](t, dev, 2e-5, c[0], c[1:]...)
		checkFFT[float64, complex128](t, dev, 1e-12, c[0], c[1:]...)
	}
}

func TestFFTRefusesBadUse(t *testing.T) {
	dev := openGPU(t, "cuFFT")
	s := dev.NewStream()
	plan, err := nvidia.NewFFT[float32, complex64](dev, 1, 8)
	must(t, err)
	x, y := weft.Make[float32](s, 9), weft.Make[complex64](s, 5)
	plan.Forward(s, y, x)
	wantFailure(t, s, "src has 9 elements, and the plan needs 8")
	plan.Forward(s, y, x.Slice(1, 9))
	wantFailure(t, s, "at an even index")
	other := openGPU(t).NewStream()
	plan.Forward(other, y, x.Slice(0, 8))
	wantFailure(t, other, "the FFT belongs to another device")
	plan.Close()
	plan.Close()
	plan.Forward(s, y, x.Slice(0, 8))
	wantFailure(t, s, "the FFT is closed")
}

func TestNewFFTChecksSizes(t *testing.T) {
	dev := openCPU(t)
	for want, c := range map[string][]int{
		"1 to 3 sizes, not 0": {8}, "not 4": {1, 2, 2, 2, 2}, "must be positive": {1, 4, 0}, "the batch -1": {-1, 4}, "overflow": {1 << 31, 1 << 31},
	} {
		_, err := nvidia.NewFFT[float32, complex64](dev, c[0], c[1:]...)
		wantError(t, err, want)
	}
	_, err := nvidia.NewFFT[float64, complex64](dev, 1, 8)
	wantError(t, err, "differ in precision")
}
