// This program scales and adds two vectors, then sums the result, on the best device present.
// After editing a kernel, run "go generate".
package main

import (
	"fmt"
	"log"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

//go:generate go tool weft generate

//weft:kernel
func saxpy(t kernel.Thread, a float32, x, y []float32) {
	i := t.Global()
	y[i] += a * x[i]
}

//weft:kernel
func sum(t kernel.Thread, in, out []float32) {
	part := kernel.Shared[[256]float32](t)
	me := t.Index().X
	if i := t.Global(); i < len(in) {
		part[me] = in[i]
	}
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

func run() error {
	dev, err := weft.Open()
	if err != nil {
		return err
	}
	defer dev.Close()

	s := dev.NewStream()
	x := weft.Upload(s, []float32{1, 2, 3})
	y := weft.Upload(s, []float32{10, 20, 30})
	total := weft.Make[float32](s, 1)
	launchSaxpy(s, weft.Over(y.Len()), 2, x, y)
	launchSum(s, weft.Grid(weft.Dim{X: 1}, weft.Dim{X: 256}), y, total)
	got, err := weft.Download(s, total) // waits, and reports the stream's first error
	fmt.Println(got)                    // [72]
	return err
}

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}
