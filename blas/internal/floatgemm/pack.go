package floatgemm

import (
	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/blas/internal/product"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/kernel"
)

// paysToAlign reports whether multiplyAdd, which would copy x's elements one by one for each tile, gains from an
// aligned copy. uses is how many lines the other factor has.
func paysToAlign[T float](x factorArgs[T], k, uses int, how plan) bool {
	const leastUses, leastElements, mostElements = 2048, 1 << 19, 1 << 26
	elements := max(x.lines*k, x.data.Len())
	return uses >= leastUses && leastElements <= x.lines*k && elements <= mostElements && withPanels(layoutOf(x), x, k, how.rows, how).width == 1
}

// aligned returns a copy of x whose neighbouring lines are adjacent, with lines added to fill the last 16 bytes.
func aligned[T float](s *weft.Stream, x factorArgs[T], p product.Shape) factorArgs[T] {
	across := factorArgs[T]{x.data, p.K, product.Strides{Batch: x.strides.Batch, Row: x.strides.Col, Col: x.strides.Row}}
	to := packed(s, across, product.Shape{Batch: p.Batch, K: x.lines})
	return factorArgs[T]{to.data, lib.CeilDiv(x.lines, 4) * 4, product.Strides{Batch: to.strides.Batch, Row: 1, Col: to.strides.Row}}
}

const packSide, packRows = 32, 8

// packed returns a copy of x whose lines are aligned rows.
func packed[T float](s *weft.Stream, x factorArgs[T], p product.Shape) factorArgs[T] {
	pitch, batches := lib.CeilDiv(p.K, packSide)*packSide, 1
	to := factorArgs[T]{lines: x.lines, strides: product.Strides{Row: pitch, Col: 1}}
	if x.strides.Batch != 0 {
		batches, to.strides.Batch = p.Batch, x.lines*pitch
	}
	to.data = weft.MakeUninit[T](s, batches*x.lines*pitch)
	blocks := weft.Dim{X: lib.CeilDiv(x.lines, packSide) * (pitch / packSide), Y: batches}
	launchPack(s, weft.Grid(blocks, weft.Dim{X: packSide, Y: packRows}), to, x, p.K, isAlongK(x))
	return to
}

// pack copies a square. It reads in the order that suits from, and writes along K.
//
//weft:kernel const=alongK
func pack[T float](t kernel.Thread, to, from factor[T], depth int, alongK bool) {
	square := kernel.SharedUninit[[packSide][packSide + 1]T](t)
	across := (depth + packSide - 1) / packSide
	batch, top, left := t.Block().Y, t.Block().X/across*packSide, t.Block().X%across*packSide
	for i := 0; i < packSide; i += packRows {
		line, k := t.Index().X, i+t.Index().Y
		if alongK {
			line, k = k, line
		}
		square[line][k] = from.data[from.strides.At(batch, min(top+line, from.lines-1), min(left+k, depth-1))]
	}
	t.Sync()
	for i := 0; i < packSide; i += packRows {
		if line := top + i + t.Index().Y; line < to.lines {
			to.data[to.strides.At(batch, line, left+t.Index().X)] = square[i+t.Index().Y][t.Index().X]
		}
	}
}
