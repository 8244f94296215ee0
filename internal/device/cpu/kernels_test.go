package cpu_test

import "github.com/weft-gpu/weft/kernel"

//go:generate go tool weft generate

//weft:kernel
func churn(t kernel.Thread, turns int, out []uint32) {
	x := uint32(t.Global())
	for range turns {
		x = x*x + 1
	}
	out[t.Global()] = x
}

//weft:kernel
func churnTogether(t kernel.Thread, turns int, out []uint32) {
	for range turns {
		t.Sync()
	}
	out[t.Global()] = 1
}

type number interface {
	uint8 | int16 | float32 | int64
}

// touch reads and writes in every pattern that has its own code.
//
//weft:kernel
func touch[T number](t kernel.Thread, x, y []T) {
	i, n := t.Global()-5, len(x)
	if i < 0 || i >= n {
		return
	}
	sum := x[i] + x[n-1-i] + x[i*i%n]
	if 2*i < n {
		sum += x[2*i]
	}
	if i == 0 || x[i-1] != 100 {
		y[i] = sum
	}
}

//weft:kernel
func overrun[T number](t kernel.Thread, x []T) { x[t.Global()]++ }
