package accepted

import (
	"cmp"
	"fmt"
	"math"
	"math/bits"
	"math/cmplx"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/weft-gpu/weft/internal/frontend/testdata/other"
	"github.com/weft-gpu/weft/kernel"
)

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// digits keeps as much of x as does not depend on fusing.
func digits(x float64) int {
	if math.IsNaN(x) || math.Abs(x) > 1e9 {
		return 7 + bit(x > 0) - bit(x < 0)
	}
	return int(math.Round(x * 1e6))
}

//weft:kernel
func Numbers(t kernel.Thread, n int, out []int) {
	small, u := int8(n*25), uint16(n*9000)
	out[0] = int(small*3/2) + int(u>>3) + int(small>>u) + int(-small%7) + int(^u&^0x0f0f)
	out[1] = (n - 64) / 32 << uint8(n*8)
	out[2] = min(n, 3, int(small)) + int(max(u, 20000))
	f := float32(n) / 3
	out[3] = int(*(*uint32)(unsafe.Pointer(&f))) + int(f) + bit(f >= 1) + int(float64(uint64(n))/(1<<60))
	z := complex(f, 2) * complex64(complex(1, float64(n)))
	w := -complex128(z) / complex(float64(n), 0)
	out[4], out[5], out[6] = int(real(z)*100), digits(imag(w)/1e3), bit(z == z+1)+bit(w != w)
}

//weft:kernel
func Aggregates(t kernel.Thread, n int, out []int) {
	var long, twin [20]point
	long[n&15].x = n
	type padded struct {
		a int8
		_ int
		s string
	}
	out[0] = bit(long == twin) + 2*bit(padded{a: 1, s: "x"} == padded{a: int8(n), s: "x"}) + 4*bit([2]int{n} != [2]int{2})
	for i, p := range long {
		long[19].y = 5
		out[1] += i*p.x + p.y
	}
	s := make([]int, 8)
	for i := range s {
		s[i] = i + n
	}
	out[2] = copy(s[2:], s) + copy(s, s[5:])
	clear(s[n&3 : 4])
	copy(out[3:], s)
	tail := s[2:4:7]
	out[11] = len(tail)*10 + cap(tail) + (*[2]int)(tail)[1] + bit(tail == nil)
	var r other.Ring[int8]
	for i := range n {
		r.Push(int8(i))
	}
	out[12] = int(r.Items[1]) + *new(n)
}

//weft:kernel
func Strings(t kernel.Thread, n int, out []int) {
	const text = "aé世\U0001F600\xff\xc0\x80\xed\xa0\x80z\xe4\xb8"
	s := text[n&7:]
	for i, r := range s {
		out[0] += i * int(r)
	}
	switch text[:n&3] {
	case "":
		out[1] = 1
	case "a", "aé":
		out[1] = 2
	}
	var buffer [4]byte
	out[2] = copy(buffer[:], s) + int(buffer[3]) + int(s[1])
	out[3] = bit(s < "b") + 2*bit(s >= text) + 4*bit(s != text) + 8*len(min(s, "é")) + 256*len(max(s, "é"))
}

type unit struct {
	name   string
	scale  float32
	digits []uint8
	next   *point
}

var (
	sparse  = [...]point{2: {y: 5}, {1, 2}, 7: {x: -3}}
	weights = []float32{0.25, 0.5, 1e-50}
	units   = []unit{{"metre", 1, []uint8{1, 2}, &point{3, 4}}, {name: "inch", scale: 0.0254, digits: []uint8{9}}}
	turn    = complex64(2i)
	chosen  = shape(square(3))
)

func pick(n int) *point { return &sparse[n&7] }

// ShowTables uses the tables on the host, without writing to them.
func ShowTables() {
	fmt.Println(weights, &sparse, pick(1).x, slices.Equal(weights, weights[1:]))
	own := slices.Clone(weights)
	own[0]++
	copied := sparse
	copied[0].x++
}

//weft:kernel
func Tables(t kernel.Thread, n int, out []int) {
	out[0] = pick(n).sum() + int(other.Primes[n&3]) + int(imag(turn))
	for _, w := range weights {
		out[1] += int(w * 100)
	}
	for i, p := range sparse {
		out[2] += i * p.x
	}
	u := &units[n&1]
	out[3] = len(u.name) + int(u.scale*1e3) + int(u.digits[0]) + bit(u.next != nil && u.next.y == 4)
}

//weft:kernel
func Math(t kernel.Thread, n int, out []int) {
	x := float64(n)*0.37 - 0.2
	whole, fraction := math.Modf(x)
	gamma, _ := math.Lgamma(x)
	sin, _ := math.Sincos(x)
	for i, y := range [...]float64{
		math.Pow(x, 2.5) + math.Pow10(n&3), math.Pow(math.Inf(-1), float64(n)), 1 / math.Pow(math.Inf(-1), float64(-n)),
		math.Exp(x) + math.Exp2(x) + math.Expm1(x), math.Log(x) + math.Log2(x) + math.Log10(x) + math.Log1p(x),
		sin + math.Cos(x*1e12) + math.Tan(x), math.Asin(x/9) + math.Acos(x/9) + math.Atan2(x, -1),
		math.Sinh(x) + math.Cosh(x) + math.Tanh(x), math.Asinh(x) + math.Acosh(x+2) + math.Atanh(x/9),
		math.Hypot(x, 1) + math.Cbrt(x) + math.Sqrt(x), math.Max(x, 1) + math.Min(x, 1) + math.Dim(x, 1),
		math.Floor(x) + math.Ceil(x) + math.RoundToEven(x) + whole*fraction + math.FMA(x, x, 1),
		math.Mod(x, 0.3) + math.Remainder(x, 0.3) + math.Logb(x) + math.Nextafter(x, 0),
		math.Erf(x) + math.Erfc(x) + math.Erfinv(x/9), math.Gamma(x) + gamma, math.Jn(n, x) + math.Yn(n&3, x),
	} {
		out[i] = digits(y)
	}
}

//weft:kernel
func ComplexMath(t kernel.Thread, n int, out []int) {
	z := complex(float64(n)*0.3, 0.7)
	for i, w := range [...]complex128{
		cmplx.Sqrt(z), cmplx.Pow(z, 1-z), cmplx.Exp(z) + cmplx.Log10(z), cmplx.Sin(z) + cmplx.Cos(z), cmplx.Tan(z) + cmplx.Cot(z),
		cmplx.Asinh(z) + cmplx.Acosh(z), cmplx.Atanh(z) + cmplx.Tanh(z), cmplx.Rect(cmplx.Polar(z)), z / cmplx.Inf(),
	} {
		out[i] = digits(real(w) + 3*imag(w))
	}
}

//weft:kernel
func Bits(t kernel.Thread, n int, out []int) {
	x := uint64(n) * 0x9e3779b97f4a7c15
	hi, lo := bits.Mul64(x, x)
	sum, carry := bits.Add64(hi, lo, 1)
	out[0] = bits.OnesCount64(x) + bits.Len8(uint8(x)) + bits.LeadingZeros16(uint16(n)) + bits.TrailingZeros32(uint32(n))
	out[1] = int(bits.Reverse8(uint8(x))) + int(bits.RotateLeft32(uint32(x), -n)) + int(bits.ReverseBytes64(sum+carry))
	quotient, rest := bits.Div64(uint64(n&7), lo, uint64(n%9))
	out[2] = int(quotient ^ rest)
}

//weft:kernel
func Helpers(t kernel.Thread, n int, out []int) {
	random := rand.NewPCG(uint64(n), 1)
	for i := range out {
		out[i] = int(random.Uint64() >> 56)
	}
	slices.SortStableFunc(out[:6], func(a, b int) int { return cmp.Compare(a&3, b&3) })
	first := out[0] + slices.Max(out) + slices.Index(out, out[3]) + cmp.Or(n, 4)
	slices.Sort(out[n&7:])
	at, found := slices.BinarySearch(out[8:], 200)
	slices.Reverse(out[:3])
	for i, v := range slices.Backward(out[:4]) {
		first += i * v
	}
	out[0] = first + at + bit(found)
}
