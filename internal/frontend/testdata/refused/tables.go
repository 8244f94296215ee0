package refused

import (
	"math"
	"os"
	"slices"

	"github.com/weft-gpu/weft/internal/frontend/testdata/other"
	"github.com/weft-gpu/weft/kernel"
)

var (
	total    = 0
	filled   [4]int
	aliased  = [4]int{1}
	copied   = []int{1, 2}
	sorted   = []int{2, 1}
	returned = [2]int{1}
	captured = [2]int{1}
	pointed  = 1
	pointer  = &pointed
	given    = [2]int{1}
	unset    [4]int
	pid      = os.Getpid()
)

func init() { filled[1] = 2 }

func set(s []int) { s[0] = 1 }

func view() []int { return returned[:] }

func Change(use func(*[2]int)) {
	set(aliased[1:])
	copy(copied, []int{3})
	slices.Reverse(sorted)
	view()[1]++
	p := &captured
	func() { p[0] = 2 }()
	*pointer = 2
	use(&given)
	other.Limit++
}

//weft:kernel
func writes(t kernel.Thread) {
	total++ // want `cannot write to package variable total`
}

//weft:kernel
func readsFilled(t kernel.Thread, out []int) {
	out[0] = filled[1] // want `filled is written at tables.go:27`
}

//weft:kernel
func readsAliased(t kernel.Thread, out []int) {
	out[0] = aliased[1] // want `aliased is written at tables.go:29`
}

//weft:kernel
func readsCopied(t kernel.Thread, out []int) {
	out[0] = copied[1] // want `copied is written at tables.go:35`
}

//weft:kernel
func readsSorted(t kernel.Thread, out []int) {
	out[0] = sorted[1] // want `sorted is written at tables.go:36`
}

//weft:kernel
func readsReturned(t kernel.Thread, out []int) {
	out[0] = returned[1] // want `returned is written at tables.go:37`
}

//weft:kernel
func readsCaptured(t kernel.Thread, out []int) {
	out[0] = captured[1] // want `captured is written at tables.go:39`
}

//weft:kernel
func readsPointed(t kernel.Thread, out []int) {
	out[0] = pointed // want `pointed is written at tables.go:40`
}

//weft:kernel
func readsGiven(t kernel.Thread, out []int) {
	out[0] = given[0] // want `given may be written through the reference taken at tables.go:41`
}

//weft:kernel
func readsImported(t kernel.Thread, out []int) {
	out[0] = other.Limit // want `other.Limit is written at tables.go:42`
}

//weft:kernel
func readsUnset(t kernel.Thread, out []int) {
	out[0] = unset[0] // want `unset has no initial value`
}

//weft:kernel
func readsComputed(t kernel.Thread, out []int) {
	out[0] = pid // want `initial value of package variable pid`
}

var (
	backing = []int{1}
	alias   = backing
	rounded = math.Exp(1)
	counted = [2]int{1, total}
)

func ChangeBacking() { backing[0] = 2 }

//weft:kernel
func readsAlias(t kernel.Thread, out []int) {
	out[0] = alias[0] // want `backing is written at tables.go:112`
}

//weft:kernel
func readsInexact(t kernel.Thread, out []float64) {
	out[0] = rounded // want `rounded is not constant at tables.go:108`
}

//weft:kernel
func readsCopyOfWritten(t kernel.Thread, out []int) {
	out[0] = counted[1] // want `total is written at tables.go:47`
}
