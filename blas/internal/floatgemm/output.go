package floatgemm

import (
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/kernel"
)

// An output is c, with what the epilogue needs.
type output[T float] struct {
	data, bias           []T
	rows, cols           int
	strides, biasStrides product.Strides
	partStride           int // if K is split, each part's sums have their own place
	alpha, beta          T
}

// A span is the length of K, and that of each part if blocks share it out.
type span struct{ all, part int }

// A corner is where a block's sums belong.
type corner struct{ batch, part, top, left int }

// padding follows each row of sums in shared memory, so that the rows start in different banks.
const padding = 4

// place returns the corner of tile i of an m×n matrix. Tiles go down the columns of a band of rows, so those that are
// computed at once cover about a square, and share what they read in the L2 cache.
func place(i, m, n, rows, cols int) (top, left int) {
	const band = 8
	down, across := (m+rows-1)/rows, (n+cols-1)/cols
	first, within := i/(band*across)*band, i%(band*across)
	height := max(min(band, down-first), 1)
	return (first + within%height) * rows, within / height * cols
}

func (c output[T]) at(in corner, row, col int) *T {
	return &c.data[in.part*c.partStride+c.strides.At(in.batch, row, col)]
}

// addend returns what the epilogue adds to an element.
func (c output[T]) addend(e product.Epilogue, in corner, row, col int) (x T) {
	if e.AddOld {
		x = c.beta * *c.at(in, row, col)
	}
	if e.AddBias {
		x += c.bias[c.biasStrides.At(0, row, col)]
	}
	return x
}

func (c output[T]) result(e product.Epilogue, sum, addend T) T {
	if e.AddOld || e.AddBias {
		return product.Activate(e.Activation, sum+addend)
	}
	return product.Activate(e.Activation, sum)
}

// store has some threads, of which the caller is number me, finish a tile of sums in shared memory. They are a
// multiple of its columns.
func (c output[T]) store(e product.Epilogue, in corner, sums []T, rows, cols, me, threads int) {
	// A load cannot pass a store to c, so a thread asks for a burst of old values before it stores any.
	var addends [16]T
	down := threads / cols
	burst := min(len(addends), rows/down)
	if e.Activation > product.ReLU {
		burst = 2 // their code is long
	}
	top, col := in.top+me/cols, in.left+me%cols
	if top >= c.rows || col >= c.cols {
		return
	}
	// Beyond the matrix, a thread loads its own last row again: any other may be being written.
	last := top + (c.rows-1-top)/down*down
	for first := 0; first < min(rows, c.rows-in.top); first += burst * down {
		for i := range burst {
			if row := min(top+first+i*down, last); e.Part.Has(row, col) {
				addends[i] = c.addend(e, in, row, col)
			}
		}
		for i := range burst {
			within := first + i*down + me/cols
			x := c.result(e, sums[within*(cols+padding)+me%cols], addends[i])
			if row := in.top + within; row < c.rows && e.Part.Has(row, col) {
				*c.at(in, row, col) = x
			}
		}
	}
}

// addParts finishes a product whose K was split. It adds the parts in order, so that results repeat.
//
//weft:kernel const=e
func addParts[T float](t kernel.Thread, c, parts output[T], count int, e product.Epilogue) {
	col, row, batch := t.Global3()
	if !e.Part.Has(row, col) {
		return
	}
	var sum T
	for part := range count {
		sum += *parts.at(corner{batch: batch, part: part}, row, col)
	}
	in := corner{batch: batch}
	*c.at(in, row, col) = c.result(e, c.alpha*sum, c.addend(e, in, row, col))
}
