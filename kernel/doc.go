// Package kernel is what device code calls: a thread's coordinates, shared memory, barriers, warp
// operations, atomics, float32 mathematics and 16-bit floats.
//
// A kernel is a function marked //weft:kernel whose first parameter is a [Thread]:
//
//	//weft:kernel
//	func saxpy(t kernel.Thread, a float32, x, y []float32) {
//		i := t.Global()
//		y[i] += a * x[i]
//	}
//
// Everything here has a Go body, which the debug device runs and every other device agrees with.
// What takes no Thread may also be called from host code.
//
// # Threads that work together
//
// A launch is a grid of blocks, and a block is divided into warps of 32 lanes. Every live thread of
// a block must reach the same call of [Thread.Sync], and every live lane of a warp the same warp
// operation. A thread that has returned counts as arrived, and contributes zero.
//
// # Mathematics
//
// Each float32 function states its greatest error in ULP: the distance from the exact result, in
// units of the spacing of float32 values there. The bounds hold on every device and for every
// argument, but the last bits may differ between devices. Special values are treated as in package
// math. For float64, use package math itself.
package kernel

// The front end calls these Go bodies, so they must be loaded with every kernel.
import _ "github.com/weft-gpu/weft/internal/goruntime"
