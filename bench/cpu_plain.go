package main

import (
	"fmt"
	"time"

	"github.com/weft-gpu/weft/bench/data"
	"github.com/weft-gpu/weft/bench/plain"
)

// plainCases make a case's inputs and output in Go's own memory, and return the work to be timed.
var plainCases = map[string]func(n int) (out []float32, work func()){
	"go/nbody": func(n int) ([]float32, func()) {
		pull, bodies := make([]float32, 3*n), tabulate(n, data.Body)
		return pull, func() { plain.NBody(pull, bodies) }
	},
	"go/black-scholes": func(n int) ([]float32, func()) {
		uniform := func(seed uint32, base float32) []float32 {
			return tabulate(n, func(i int) float32 { return data.Uniform(seed, i, base) })
		}
		out, price, strike, years := make([]float32, 2*n), uniform(1, 1), uniform(2, 1), uniform(3, 0.25)
		return out, func() { plain.BlackScholes(out[:n], out[n:], price, strike, years, rate, volatility) }
	},
	"go/gelu": func(n int) ([]float32, func()) {
		dst, src := make([]float32, n), tabulate(n, data.Activation)
		return dst, func() { plain.GELU(dst, src) }
	},
}

func tabulate[T any](n int, at func(i int) T) []T {
	x := make([]T, n)
	plain.Split(n, func(from, to int) {
		for i := from; i < to; i++ {
			x[i] = at(i)
		}
	})
	return x
}

// measurePlain is measure for plain Go's side.
func measurePlain(name string, size int) (r reply, err error) {
	prepare, ok := plainCases[name]
	if !ok {
		return r, fmt.Errorf("plain Go has no case named %s", name)
	}
	out, work := prepare(size)
	r.Seconds, err = briefly(func() (float64, error) {
		start := time.Now()
		work()
		return time.Since(start).Seconds(), nil
	})
	samples := reference{len(out), func(i int) float64 { return float64(out[i]) }}.samples()
	sums := make([]float64, len(samples))
	for start := 0; start < len(out); start += len(sums) {
		for lane, x := range out[start:min(start+len(sums), len(out))] {
			sums[lane] += float64(x)
		}
	}
	r.Samples, r.Sums = toBits(samples), toBits(sums)
	return r, err
}
