package refused

import (
	"iter"
	"slices"

	"github.com/weft-gpu/weft/kernel"
)

// What this file's kernels are refused for shows only after inlining.

func double(x int) int { return 2 * x }

func negate(x int) int { return -x }

func apply(f func(int) int, x int) int {
	return f(x) // want `^inlined.go:17:10: the function that is called here is not known when compiling\n\tinlined.go:27:16: choosesFunction calls apply\n\tremedy: branch around the calls themselves, or use a type parameter$`
}

//weft:kernel
func choosesFunction(t kernel.Thread, n int, out []int) {
	f := double
	if n > 0 {
		f = negate
	}
	out[1] = apply(double, n) // the chain names the call that is at fault, and not the first
	out[0] = apply(f, n)
}

//weft:kernel
func choosesForLibrary(t kernel.Thread, n int, out []int) {
	test := func(x int) bool { return x > 0 }
	if n > 0 {
		test = func(x int) bool { return x < 0 }
	}
	out[0] = slices.IndexFunc(out, test) // want `^inlined.go:36:27: the function .* is not known when compiling, in slices.IndexFunc\[\[\]int, int\]\n\tremedy: branch around`
}

type shape interface{ area() int }

type square struct{ side int }

func (s square) area() int { return s.side * s.side }

type strip struct{ length int }

func (s strip) area() int { return s.length }

//weft:kernel
func choosesType(t kernel.Thread, n int, out []int) {
	var s shape = square{n}
	if n > 0 {
		s = strip{n}
	}
	out[0] = s.area() // want `^inlined.go:55:17: the function .* is not known when compiling\n\tremedy: branch around`
}

func scratch(t kernel.Thread) *[32]int {
	return kernel.Shared[[32]int](t) // want `^inlined.go:59:31: shared memory is allocated inside a loop\n\tinlined.go:65:19: sharesInLoop calls scratch\n\tremedy: allocate it once, before the loop$`
}

//weft:kernel
func sharesInLoop(t kernel.Thread, out []int) {
	for i := range out {
		out[i] = scratch(t)[0]
	}
}

func upTo(n int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := 0; i < n && yield(i); i++ {
		}
	}
}

//weft:kernel
func sharesInIterator(t kernel.Thread, out []int) {
	for i := range upTo(len(out)) {
		out[i] = *kernel.Shared[int](t) // want `^inlined.go:79:31: shared memory is allocated inside a loop\n\tinlined.go:78:\d+: sharesInIterator calls a function literal in upTo\n\tinlined.go:71:29: a function literal in upTo calls a loop body in sharesInIterator\n\tremedy: allocate it once`
	}
}

//weft:kernel
func sharesLoadedLength(t kernel.Thread, out []int) {
	out[0] = kernel.SharedSlice[int](t, out[1])[0] // want `^inlined.go:85:34: the length of this shared memory is not known at launch\n\tremedy: compute it with arithmetic`
}

//weft:kernel
func sharesLengthOfThread(t kernel.Thread, out []int) {
	out[0] = kernel.SharedSlice[int](t, t.Lane())[0] // want `^inlined.go:90:34: the length of this shared memory is not known at launch`
}

type node struct {
	value int
	next  *node
}

func push(head *node, value int) *node {
	return &node{value, head} // want `^inlined.go:99:14: this variable outlives its turn of the loop, which needs a heap\n\tinlined.go:106:14: buildsList calls push\n\tremedy: declare it before the loop, or keep its value and not its address$`
}

//weft:kernel
func buildsList(t kernel.Thread, out []int) {
	var head *node
	for _, v := range out {
		head = push(head, v)
	}
	out[0] = head.next.value
}

//weft:kernel
func keepsLoopVariables(t kernel.Thread, out []int) {
	var seen [4]*int
	for i, v := range out { // want `^inlined.go:114:9: this variable outlives its turn of the loop.*\n\tremedy: declare it before the loop`
		seen[i%4] = &v
	}
	out[0] = *seen[t.Global()]
}

//weft:kernel
func recursesThroughClosure(t kernel.Thread, n int, out []int) {
	var factorial func(int) int
	factorial = func(n int) int {
		if n == 0 {
			return 1
		}
		return n * factorial(n-1) // want `^inlined.go:127:23: recursion is not supported in kernels\n\tinlined.go:129:20: recursesThroughClosure calls a function literal in recursesThroughClosure\n\tremedy: write a loop`
	}
	out[0] = factorial(n)
}

//weft:kernel
func assertsChosen(t kernel.Thread, n int, out []int) {
	var v any = n
	if n > 0 {
		v = 1.5
	}
	out[0], _ = v.(int) // want `^inlined.go:138:16: the dynamic type of this interface value is not known when compiling\n\tremedy: branch around`
}

//weft:kernel
func indexesFunctions(t kernel.Thread, n int, out []bool) {
	table := [...]func(int) int{double, nil} // want `^inlined.go:143:\d+: this function or interface value is not known when compiling\n\tremedy: branch around`
	out[0] = table[n] == nil
}
