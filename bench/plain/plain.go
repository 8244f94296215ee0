// Package plain holds three of the benchmark's kernels as ordinary Go loops on all cores.
package plain

import (
	"math"
	"runtime"
	"sync"

	"github.com/weft-gpu/weft/bench/kernels"
)

// Split gives an equal share of the indices up to n to a goroutine for each core, and waits.
func Split(n int, work func(from, to int)) {
	var all sync.WaitGroup
	shares := runtime.GOMAXPROCS(0)
	for i := range shares {
		all.Go(func() { work(n*i/shares, n*(i+1)/shares) })
	}
	all.Wait()
}

// NBody is [kernels.NBody].
func NBody(pull []float32, bodies []kernels.Body) {
	Split(len(bodies), func(from, to int) {
		for i := from; i < to; i++ {
			me := bodies[i]
			var x, y, z float32
			for _, other := range bodies {
				dx, dy, dz := other.X-me.X, other.Y-me.Y, other.Z-me.Z
				inverse := 1 / sqrt(dx*dx+dy*dy+dz*dz+kernels.Softening)
				strength := other.Mass * inverse * inverse * inverse
				x += dx * strength
				y += dy * strength
				z += dz * strength
			}
			pull[3*i], pull[3*i+1], pull[3*i+2] = x, y, z
		}
	})
}

// BlackScholes is [kernels.BlackScholes].
func BlackScholes(call, put, price, strike, years []float32, rate, volatility float32) {
	Split(len(call), func(from, to int) {
		for i := from; i < to; i++ {
			s, k, y := price[i], strike[i], years[i]
			spread := volatility * sqrt(y)
			d := (float32(math.Log(float64(s/k))) + (rate+0.5*volatility*volatility)*y) / spread
			p, q := normal(d), normal(d-spread)
			discounted := k * exp(-rate*y)
			call[i] = s*p - discounted*q
			put[i] = discounted*(1-q) - s*(1-p)
		}
	})
}

func normal(d float32) float32 {
	k := 1 / (1 + 0.2316419*float32(math.Abs(float64(d))))
	series := k * (0.31938153 + k*(-0.356563782+k*(1.781477937+k*(-1.821255978+k*1.330274429))))
	tail := 0.39894228 * exp(-0.5*d*d) * series
	if d > 0 {
		return 1 - tail
	}
	return tail
}

// GELU is [kernels.GELU].
func GELU(dst, src []float32) {
	Split(len(src), func(from, to int) {
		for i := from; i < to; i++ {
			x := src[i]
			dst[i] = 0.5 * x * (1 + float32(math.Tanh(float64(0.7978846*(x+0.044715*x*x*x)))))
		}
	})
}

func sqrt(x float32) float32 { return float32(math.Sqrt(float64(x))) }

func exp(x float32) float32 { return float32(math.Exp(float64(x))) }
