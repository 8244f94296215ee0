// Package other lends types and tables to the kernels of the test data.
package other

var Primes = [...]int32{2, 3, 5, 7, 11}

// Limit is written by a package that imports this one.
var Limit = 10

type Ring[T any] struct {
	Items [4]T
	Next  int
}

func (r *Ring[T]) Push(v T) {
	r.Items[r.Next%len(r.Items)] = v
	r.Next++
}
