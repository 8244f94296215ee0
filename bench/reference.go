package main

import (
	"math"

	"github.com/weft-gpu/weft/bench/data"
	"github.com/weft-gpu/weft/bench/kernels"
	"github.com/weft-gpu/weft/internal/demo/plain"
)

// As in peers/main.cu and peers/cpu/main.c.
const (
	rate, volatility = 0.02, 0.3
	stepLimit        = 256
)

// A reference is a case's output as plain Go computes it in float64, an element at a time.
type reference struct {
	length int
	at     func(i int) float64
}

func (r reference) samples() []float64 {
	samples := make([]float64, min(r.length, data.Lanes))
	for lane := range samples {
		samples[lane] = r.at(data.Position(lane, len(samples), r.length))
	}
	return samples
}

func input(seed uint32, i int) float64 { return float64(data.Uniform(seed, i, 0)) }

func uniforms(n int, seed uint32) []float32 {
	x := make([]float32, n)
	for i := range x {
		x[i] = data.Uniform(seed, i, 0)
	}
	return x
}

func sumOf(from, to int, term func(int) float64) (sum float64) {
	for i := from; i < to; i++ {
		sum += term(i)
	}
	return sum
}

func wantScaledSum(scale float64) func(int) reference {
	return func(n int) reference {
		return reference{n, func(i int) float64 { return float64(float32(input(1, i) + scale*input(2, i))) }}
	}
}

func wantSum(n int) reference {
	return reference{1, func(int) float64 { return sumOf(0, n, func(i int) float64 { return input(1, i) }) }}
}

func wantDot(n int) reference {
	return reference{1, func(int) float64 { return sumOf(0, n, func(i int) float64 { return input(1, i) * input(2, i) }) }}
}

func wantMatmul(n int) reference {
	return reference{n * n, func(i int) float64 {
		row, col := i/n, i%n
		return sumOf(0, n, func(k int) float64 { return input(1, row*n+k) * input(2, k*n+col) })
	}}
}

func wantTranspose(n int) reference {
	return reference{n * n, func(i int) float64 { return input(1, i%n*n+i/n) }}
}

func wantHistogram(n int) reference {
	var counts [kernels.Bins]int
	for i := range n {
		counts[uint8(data.Bits(1, i))]++
	}
	return reference{len(counts), func(bin int) float64 { return float64(counts[bin]) }}
}

func wantStencil(dimensions int, centre, neighbour float64) func(int) reference {
	return func(n int) reference {
		points := power(n, dimensions)
		return reference{points, func(i int) float64 {
			sum := centre * input(1, i)
			for stride := 1; stride < points; stride *= n {
				if along := i / stride % n; along == 0 || along == n-1 {
					return input(1, i)
				}
				sum += neighbour * (input(1, i-stride) + input(1, i+stride))
			}
			return sum
		}}
	}
}

func wantSparse(n int) reference {
	return reference{n, func(row int) float64 {
		return sumOf(data.RowStart(row), data.RowStart(row+1), func(k int) float64 {
			return input(1, k) * input(2, data.Column(k, n))
		})
	}}
}

func wantNBody(n int) reference {
	type body struct {
		at   [3]float64
		mass float64
	}
	bodies := make([]body, n)
	for i := range bodies {
		b := data.Body(i)
		bodies[i] = body{[3]float64{float64(b.X), float64(b.Y), float64(b.Z)}, float64(b.Mass)}
	}
	return reference{3 * n, func(i int) (pull float64) {
		me, axis := &bodies[i/3].at, i%3
		for j := range bodies {
			other := &bodies[j]
			dx, dy, dz := other.at[0]-me[0], other.at[1]-me[1], other.at[2]-me[2]
			squared := dx*dx + dy*dy + dz*dz + kernels.Softening
			pull += other.mass * (other.at[axis] - me[axis]) / (squared * math.Sqrt(squared))
		}
		return pull
	}}
}

func wantBlackScholes(n int) reference {
	normal := func(d float64) float64 { return math.Erfc(-d/math.Sqrt2) / 2 }
	return reference{2 * n, func(i int) float64 {
		price, strike, years := 1+input(1, i%n), 1+input(2, i%n), 0.25+input(3, i%n)
		discounted, spread := strike*math.Exp(-rate*years), volatility*math.Sqrt(years)
		d := math.Log(price/discounted)/spread + spread/2
		call := price*normal(d) - discounted*normal(d-spread)
		if i < n {
			return call
		}
		return call - price + discounted // put-call parity
	}}
}

func wantGELU(n int) reference {
	return reference{n, func(i int) float64 {
		x := float64(data.Activation(i))
		return x / (1 + math.Exp(-2*math.Sqrt(2/math.Pi)*(x+0.044715*x*x*x)))
	}}
}

func wantMandelbrot(n int) reference {
	return reference{n * n, func(i int) float64 {
		c := complex(2.5*float64(i%n)/float64(n)-2, 2.5*float64(i/n)/float64(n)-1.25)
		step := 0
		for z := 0i; step < stepLimit && real(z)*real(z)+imag(z)*imag(z) <= 4; step++ {
			z = z*z + c
		}
		return float64(step)
	}}
}

// wantFilter filters just the part of the photo that a pixel depends on.
func wantFilter(n int) reference {
	const reach = 3
	return reference{n * n, func(i int) float64 {
		x, y := i%n, i/n
		left, top := max(x-reach, 0), max(y-reach, 0)
		part := plain.Picture{Width: min(x+reach+1, n) - left, Height: min(y+reach+1, n) - top}
		part = part.Map(func(x, y int) uint32 { return data.Bits(1, (top+y)*n+left+x) })
		return float64(part.Map(part.Blurred).Outlined(x-left, y-top))
	}}
}
