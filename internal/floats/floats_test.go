package floats

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"
)

// Package kernel tests the conversions, and internal/conformance the approximations.

func TestFMARoundsOnce(t *testing.T) {
	wide := func(x float32) *big.Float { return big.NewFloat(float64(x)).SetPrec(600) }
	rng := rand.New(rand.NewPCG(1, 2))
	roundedTwice := 0
	for i := range 50_000 {
		// A product that is often a tie, and an addend that may be far too small for a float64 sum.
		scale := []int{0, -160, 102}[i%3]
		x := float32(math.Ldexp(float64(rng.IntN(1<<14)-1<<13), scale/2))
		y := float32(math.Ldexp(float64(rng.IntN(1<<13)), scale/2))
		z := float32(math.Ldexp(rng.Float64()-0.5, scale+30-rng.IntN(100)))
		exact := wide(x)
		want, _ := exact.Mul(exact, wide(y)).Add(exact, wide(z)).Float32()
		if got := FMA(x, y, z); math.Float32bits(got) != math.Float32bits(want) {
			t.Fatalf("FMA(%x, %x, %x) = %x, want %x", x, y, z, got, want)
		}
		if float32(float64(x)*float64(y)+float64(z)) != want {
			roundedTwice++
		}
	}
	if roundedTwice == 0 {
		t.Error("no case tells one rounding from two")
	}
}

func TestFMASpecialValues(t *testing.T) {
	inf := float32(math.Inf(1))
	if got := FMA(math.MaxFloat32, 2, -inf); got != -inf {
		t.Errorf("a product that would overflow gives %v, want -Inf", got)
	}
	if got := FMA(0, inf, 1); !math.IsNaN(float64(got)) {
		t.Errorf("0·Inf + 1 = %v", got)
	}
}
