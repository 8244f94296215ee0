//go:build (amd64 || arm64) && !purego

package debug

// These are in assembly because every barrier and atomic needs one, and package runtime takes a
// hundred times as long to answer. stack_portable.go shows the same in Go.

// currentGoroutine returns a number that no other live goroutine has.
func currentGoroutine() uint64

// callPath returns a hash of all the return addresses on the stack.
//
// The whole chain identifies a static path of calls, whatever was inlined: inlining drops an address
// from the chain, but gives each copy of the callee addresses of its own. Unlike files and lines, it
// also tells apart two calls on one line.
func callPath() uint64
