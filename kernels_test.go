package weft_test

import "github.com/weft-gpu/weft/kernel"

//go:generate go run ./cmd/weft generate

//weft:kernel
func saxpy(t kernel.Thread, a float32, x, y []float32) {
	i := t.Global()
	y[i] += a * x[i] // saxpy's access
}

//weft:kernel
func sum(t kernel.Thread, in, out []float32) {
	part := kernel.Shared[[256]float32](t)
	me := t.Index().X
	part[me] = in[t.Global()] // sum's access
	for step := 128; step > 0; step /= 2 {
		t.Sync()
		if me < step {
			part[me] += part[me+step]
		}
	}
	if me == 0 {
		kernel.AtomicAdd(&out[0], part[0])
	}
}

//weft:kernel
func visit(t kernel.Thread, width, height int, visits []int32) {
	x, y, z := t.Global3()
	kernel.AtomicAdd(&visits[(z*height+y)*width+x], 1)
}

//weft:kernel
func shape(t kernel.Thread, out []kernel.Dim) {
	if x, y, z := t.Global3(); x+y+z == 0 {
		out[0], out[1] = t.GridDim(), t.BlockDim()
	}
}

//weft:kernel
func stage(t kernel.Thread, n int, out []int32) {
	words := kernel.SharedSlice[int32](t, n)
	words[t.Index().X] = 7
	t.Sync()
	out[0] = words[n-1] + words[0]
}

// A record has padding, and fields of many sizes.
type record struct {
	Flag  bool
	Big   int64
	Small [3]int16
	Real  float32
}

//weft:kernel
func gather(t kernel.Thread, flag bool, small [3]int16, out []record, big int64, f float32, whole record) {
	out[0], out[1] = record{flag, big, small, f}, whole
}

// await polls a flag so many times, and then adds one to done.
//
//weft:kernel
func await(t kernel.Thread, polls int, flag, done []int32) {
	for range polls {
		if kernel.AtomicAdd(&flag[0], 0) != 0 {
			break
		}
	}
	done[0]++
}

// awaitHost only loads, since a GPU's addition across the bus may undo the host's store.
//
//weft:kernel
func awaitHost(t kernel.Thread, polls int, flag []int32) {
	for range polls {
		if kernel.Atomic(&flag[0], kernel.Acquire, kernel.ScopeSystem).Load() != 0 {
			break
		}
	}
}

//weft:kernel
func raise(t kernel.Thread, flag []int32) { kernel.AtomicAdd(&flag[0], 1) }

//weft:kernel
func addTo(t kernel.Thread, x []int32, n int32) {
	x[t.Global()] += n // addTo's access
}

// follow trusts an index that an earlier kernel has written.
//
//weft:kernel unchecked
func follow(t kernel.Thread, index, x []int32) { x[index[0]]++ }

// churn keeps each thread busy for so many rounds.
//
//weft:kernel
func churn(t kernel.Thread, rounds int, out []uint32) {
	v := uint32(t.Global())
	for range rounds {
		v = v*v + 12345
	}
	if v == 1 {
		out[0] = v
	}
}
