// Package refused holds kernels that the front end must refuse, each for one reason.
package refused

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync/atomic"
	"unsafe"

	"github.com/weft-gpu/weft/kernel"
)

//weft:kernel
func makes(t kernel.Thread, n int, out []int) {
	out[0] = len(make([]int, n)) // want `make with a size that is not constant`
}

func grow(s []int) []int {
	return append(s, 1) // want `^language.go:20:15: append may .*\n\tlanguage.go:27:15: appends calls a function literal in appends\n\tlanguage.go:26:34: a function literal in appends calls grow\n\tremedy: keep a count`
}

//weft:kernel
func appends(t kernel.Thread, out []int) {

	size := func() int { return grow(out)[0] }
	out[0] = size()
}

//weft:kernel
func maps(t kernel.Thread, out []int) {
	seen := map[int]bool{} // want `cannot use maps`
	out[0] = len(seen)
}

//weft:kernel
func channels(t kernel.Thread, out []int) {
	var c chan int
	out[0] = <-c // want `cannot use channels`
}

//weft:kernel
func goroutines(t kernel.Thread) {
	go t.Sync() // want `cannot start goroutines`
}

//weft:kernel
func defers(t kernel.Thread) {
	defer t.Sync() // want `cannot use defer`
}

//weft:kernel
func recovers(t kernel.Thread) {
	_ = recover() // want `cannot use recover`
}

func even(n int) bool { return n == 0 || odd(n-1) }

func odd(n int) bool {
	return n != 0 && even(n-1) // want `even is recursive.*recurses calls even.*even calls odd`
}

//weft:kernel
func recurses(t kernel.Thread, out []bool) { out[0] = even(t.Global()) }

//weft:kernel
func irreducible(t kernel.Thread, n int) {
	if n > 0 {
		goto second // want `loop with more than one entry`
	}
first:
	n++
second:
	if n < 9 {
		goto first
	}
}

//weft:kernel
func joins(t kernel.Thread, n int) {
	println(len("abc"[n:] + "d")) // want `joining strings`
}

//weft:kernel
func joinsForLater(t kernel.Thread, n int) {
	s := "abc"[n:] + "d" // want `joining strings`
	println(s, len(s))
}

//weft:kernel
func joinsThree(t kernel.Thread, n int) {
	s := "abc"[n:]
	panic(s + s + s) // want `at most two strings.*println`
}

//weft:kernel
func converts(t kernel.Thread, b []byte) {
	println(string(b)) // want `converting \[\]byte to string`
}

//weft:kernel
func formats(t kernel.Thread) {
	fmt.Println(t.Global()) // want `fmt.Println works only on the host.*use println`
}

//weft:kernel
func hostAtomics(t kernel.Thread, out []int32) {
	atomic.AddInt32(&out[0], 1) // want `atomic.AddInt32 works only on the host.*kernel.AtomicAdd`
}

//weft:kernel
func random(t kernel.Thread, out []float64) {
	out[0] = rand.Float64() // want `works only on the host.*seed`
}

//weft:kernel
func inLibrary(t kernel.Thread, n int) {
	println(strconv.Quote("abc"[n:])) // want `heap, in strconv.Quote\n\tremedy: call it on the host`
}

//weft:kernel
func casts(t kernel.Thread, out []float32) {
	*(*uint32)(unsafe.Pointer(&out[0])) = 1 // want `unsafe.Pointer`
}

//weft:kernel
func printsAddress(t kernel.Thread, out []int) {
	println(out) // want `would show an address`
}

//weft:kernel
func panicsWithStruct(t kernel.Thread) {
	panic(t.Index()) // want `panic with a value of type kernel.Dim`
}

//weft:kernel
func sharesPointers(t kernel.Thread) {
	kernel.Shared[[4]*int](t) // want `shared memory cannot hold pointers \(\*int\)`
}

//weft:kernel
func takesPointer(t kernel.Thread, p *int) {} // want `\*int cannot be passed`

//weft:kernel const=m
func unknownConstant(t kernel.Thread, n int) {} // want `const=m names no parameter`

//weft:kernel const=s
func constantSlice(t kernel.Thread, s []int) {} // want `const=s names a slice`
