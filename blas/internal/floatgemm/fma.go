package floatgemm

import "github.com/weft-gpu/weft/kernel"

// A warp's lanes stand in 8 rows and 4 columns. A lane's sums come in squares, whose sides take one read of shared
// memory each.
const (
	laneRows, laneCols = 8, 4
	square             = 4
	mostSums           = 16 // along one side of a lane's, and half as many along the other
)

// multiplyAdd computes a tile of c with ordinary arithmetic. Each k adds the outer product of a few elements of a
// and of b to the sums that a thread has in registers.
//
//weft:kernel const=v bounds=256,1
func multiplyAdd[T float](t kernel.Thread, c output[T], a, b factor[T], k span, v variant) {
	at, ok := v.work(t, a.lines, b.lines)
	if !ok {
		return
	}
	r := newRing(t, at, a, b, k, v)
	rows, cols := v.warpRows/laneRows, v.warpCols/laneCols
	top, left := v.warpCorner(t)
	// Shared memory serves two quarters of a warp at once if every four lanes read only two addresses.
	top += (t.Lane()%2 + t.Lane()/8*2) * square
	left += t.Lane() / 2 % 4 * square
	row := func(i int) int { return top + i/square*laneRows*square + i%square }
	col := func(j int) int { return left + j/square*laneCols*square + j%square }

	// The reads run one k ahead, in two sets of registers, so that the arithmetic hides them.
	var x, y [2][mostSums]T
	var sums [mostSums * mostSums / 2]T
	read := func(a, b panel[T], k int) {
		for i := range rows {
			x[k%2][i] = *a.at(row(i), k)
		}
		for j := range cols {
			y[k%2][j] = *b.at(col(j), k)
		}
	}
	for step := range r.steps {
		ofA, ofB := r.next(t, step)
		read(ofA, ofB, 0)
		for k := range v.depth {
			if k+1 < v.depth {
				read(ofA, ofB, k+1)
			}
			for i := range rows {
				for j := range cols {
					if i%2 == 1 {
						j = cols - 1 - j // to and fro, so that each product reuses an operand of the one before
					}
					sums[i*cols+j] += x[k%2][i] * y[k%2][j]
				}
			}
		}
	}
	r.finish(t, c, func(put func(row, col int, sum T)) {
		for i := range rows {
			for j := range cols {
				put(row(i), col(j), sums[i*cols+j])
			}
		}
	})
}
