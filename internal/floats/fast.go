package floats

import "math"

// Skew lets a test stand in for the worst hardware that the IR allows. If it is not nil,
// each Fast function errs as far as it may: upward if Skew returns 1 for its name, downward for -1.
var Skew func(name string) float64

// FastExp2 is the value that the hardware's 2ˣ approximates.
func FastExp2(x float32) float32 { return exp2.at(x) }

// FastLog2 is the value that the hardware's base-2 logarithm approximates.
func FastLog2(x float32) float32 { return log2.at(x) }

// FastSin is the value that the hardware's sine approximates.
func FastSin(x float32) float32 { return sin.at(x) }

// FastCos is the value that the hardware's cosine approximates.
func FastCos(x float32) float32 { return cos.at(x) }

// FastRsqrt is the value that the hardware's 1/√x approximates.
func FastRsqrt(x float32) float32 { return rsqrt.at(x) }

// FastRcp is the value that the hardware's 1/x approximates.
func FastRcp(x float32) float32 { return rcp.at(x) }

// An approximation may miss the exact result by the greatest of its three errors.
type approximation struct {
	name                     string
	exact                    func(float64) float64
	ulps, relative, absolute float64
}

var (
	exp2  = approximation{name: "exp2", exact: math.Exp2, ulps: 2.5}
	log2  = approximation{name: "log2", exact: math.Log2, relative: 0x1p-22, absolute: 0x1p-22}
	sin   = approximation{name: "sin", exact: math.Sin, absolute: 0x1p-21 * math.Sqrt2}
	cos   = approximation{name: "cos", exact: math.Cos, absolute: 0x1p-21 * math.Sqrt2}
	rsqrt = approximation{name: "rsqrt", exact: func(x float64) float64 { return 1 / math.Sqrt(x) }, relative: 1.072 * 0x1p-23}
	rcp   = approximation{name: "rcp", exact: func(x float64) float64 { return 1 / x }, ulps: 1.5}
)

func (a *approximation) at(x float32) float32 {
	exact := a.exact(float64(flush(x)))
	y := flush(float32(exact))
	if Skew == nil || y == 0 || math.IsInf(float64(y), 0) {
		return y
	}
	return a.skewed(exact, Skew(a.name))
}

func (a *approximation) skewed(exact, direction float64) float32 {
	_, exponent := math.Frexp(exact)
	slack := max(math.Ldexp(a.ulps, exponent-24), a.relative*math.Abs(exact), a.absolute)
	y := float32(exact + direction*slack)
	if math.Abs(float64(y)-exact) > slack {
		y = math.Nextafter32(y, float32(-direction*math.MaxFloat32))
	}
	return y
}

func flush(x float32) float32 {
	if bits := math.Float32bits(x); bits&0x7f800000 == 0 {
		return math.Float32frombits(bits & (1 << 31))
	}
	return x
}
