// Package weft runs Go functions as GPU kernels.
//
// A kernel is a function marked //weft:kernel, written with package
// [github.com/weft-gpu/weft/kernel]. "go generate" gives each one a typed launcher:
//
//	//go:generate go tool weft generate
//
//	//weft:kernel
//	func saxpy(t kernel.Thread, a float32, x, y []float32) {
//		i := t.Global()
//		y[i] += a * x[i]
//	}
//
// A program opens a [Device], and queues copies and launches on a [Stream]:
//
//	s := dev.NewStream()
//	x := weft.Upload(s, []float32{1, 2, 3})
//	y := weft.Upload(s, []float32{10, 20, 30})
//	launchSaxpy(s, weft.Over(y.Len()), 2, x, y)
//	got, err := weft.Download(s, y)
//
// Calls that queue work return nothing to check. The first failure sticks to the stream, with the
// Go line of its cause, and every wait returns it. Any goroutine may call anything.
package weft
