// Package v1 stands for a module that was generated with the first release and never again.
// Do not edit or regenerate it. A new form of generated files gets a new package beside this one.
package v1

import (
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/weftimpl/testdata/v1/shapes"
)

//weft:kernel const=a
func Saxpy(t kernel.Thread, a float32, x, y []float32) {
	i := t.Global()
	y[i] += a * x[i]
}

type Job struct {
	Rects []shapes.Rect
	Total []int32
	Bias  int32
}

var weights = [2]int32{1, 10}

//weft:kernel
func Areas(t kernel.Thread, job Job) {
	part := kernel.Shared[[4]int32](t)
	me := t.Index().X
	part[me] = job.Rects[me].Area()*weights[me%2] + job.Bias
	for step := 2; step > 0; step /= 2 {
		t.Sync()
		if me < step {
			part[me] += part[me+step]
		}
	}
	if me == 0 {
		kernel.AtomicAdd(&job.Total[0], part[0])
	}
}

//weft:kernel unchecked
func Fill[T any](t kernel.Thread, x []T, v T) { x[t.Global()] = v }

var _ = LaunchFill[[2]shapes.Rect]
