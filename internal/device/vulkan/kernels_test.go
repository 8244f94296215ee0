package vulkan_test

import "github.com/weft-gpu/weft/kernel"

//go:generate go tool weft generate

//weft:kernel
func add(t kernel.Thread, x []byte, n byte) { x[t.Global()] += n }

//weft:kernel
func await(t kernel.Thread, flag []int32, turns int) {
	for i := 0; i < turns && kernel.AtomicLoad(&flag[0]) == 0; i++ {
	}
}

// spread has more arguments than push constants hold.
//
//weft:kernel
func spread(t kernel.Thread, out []int32, values [100]int32) { out[t.Global()] += values[t.Global()] }

//weft:kernel
func place(t kernel.Thread, out []kernel.Dim) {
	b, g := t.Block(), t.GridDim()
	out[(b.Z*g.Y+b.Y)*g.X+b.X] = b
}

//weft:kernel
func rotate(t kernel.Thread, x []int32) {
	next := x[(t.Global()+t.BlockDim().X)%len(x)]
	t.SyncGrid()
	x[t.Global()] = next
}

//weft:kernel
func square(t kernel.Thread, x []float64) {
	x[0] *= x[0]
}

//weft:kernel
func say(t kernel.Thread, launch, threads int) {
	if t.Global() < threads {
		println("launch", launch, t.Global())
	}
}
