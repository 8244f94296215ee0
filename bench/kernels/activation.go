package kernels

import "github.com/weft-gpu/weft/kernel"

// GELU applies the Gaussian error linear unit, in its usual form with tanh.
//
//weft:kernel
func GELU(t kernel.Thread, dst, src []float32) {
	i := t.Global()
	x := src[i]
	dst[i] = 0.5 * x * (1 + kernel.Tanh(0.7978846*(x+0.044715*x*x*x)))
}
