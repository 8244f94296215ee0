package kernels

import "github.com/weft-gpu/weft/kernel"

// report notes that step k of a factorisation has failed, unless an earlier one has. Without info, it panics.
func report(info []int, k int, message string) {
	if len(info) == 0 {
		panic(message)
	}
	if info[0] == 0 {
		info[0] = k + 1
	}
}

// A slab holds 32 rows under a tile, by columns.
type slab[T Float] [Tile][warp + 1]T

// inSlab visits the thread's share of a slab, so that neighbouring lanes follow the storage. stored is nil beyond a,
// which has [Tile] columns if it has any more rows.
func inSlab[T Float](t kernel.Thread, data []T, a Layout, visit func(turn, i, j int, stored *T)) {
	for turn := range Tile / groups {
		i, j := t.Index().X, turn*groups+t.Index().Y
		if a.ByRows() {
			i, j = j/2, j%2*warp+i
		}
		var stored *T
		if row := Tile + t.Block().X*warp + i; row < a.Rows {
			stored = &data[a.at(row, j, Form{})]
		}
		visit(turn, i, j, stored)
	}
}

// FactorColumns replaces up to [Tile] columns, from their diagonal down, by those of the Cholesky factor. They start at
// step first of the whole matrix. Each block factors the top, and a slab with it. readers, which starts as zeros,
// counts the blocks that have read each top, so that the last one can replace it.
//
//weft:kernel bounds=256,2
func FactorColumns[T Float](t kernel.Thread, data []T, a Layout, first int, info []int, readers []int32) {
	m, below := kernel.SharedUninit[tile[T]](t), kernel.SharedUninit[slab[T]](t)
	top, me := a, t.Index().Y*warp+t.Index().X
	top.Rows = a.Cols
	var loaded [Tile / groups]T
	inSlab(t, data, a, func(turn, _, _ int, stored *T) {
		if stored != nil {
			loaded[turn] = *stored
		}
	})
	m.load(t, data, Triangle{Layout: top}, false)
	inSlab(t, data, a, func(turn, i, j int, _ *T) { below[j][i] = loaded[turn] })
	t.Sync()
	last := me == 0 && int(kernel.Atomic(&readers[first/Tile], kernel.AcqRel, kernel.ScopeDevice).Add(1)) == t.GridDim().X-1

	if done := eliminate(t, m, below, a.Cols); done < a.Cols {
		if me == 0 && t.Block().X == 0 {
			report(info, first+done, notDefinite)
		}
		return
	}

	// The roots come last, so that no step waits for one.
	inverseRoots := kernel.SharedUninit[[Tile]T](t)
	if me < Tile {
		m[me][me] = sqrt(m[me][me])
		inverseRoots[me] = 1 / m[me][me]
	}
	replacesTop := t.SyncCount(last) > 0
	inSlab(t, data, a, func(_, i, j int, stored *T) {
		if stored != nil {
			*stored = below[j][i] * inverseRoots[j]
		}
	})
	if replacesTop {
		new(share[T]).each(t, func(_ *T, x, y int) {
			if i, j := top.element(x, y); top.has(i, j) {
				v := m[j][i]
				if i != j {
					v *= inverseRoots[j]
				}
				data[a.at(i, j, Form{})] = v
			}
		})
	}
}

// eliminate leaves each of the first n columns as the factor's times its root. It returns how many pivots were positive.
func eliminate[T Float](t kernel.Thread, m *tile[T], below *slab[T], n int) int {
	x, y := t.Index().X, t.Index().Y
	read := func(j int) [3]T { return [3]T{m[j][x], m[j][warp+x], below[j][x]} }
	times := func(v [3]T, f T) [3]T { return [3]T{v[0] * f, v[1] * f, v[2] * f} }

	// A warp keeps every eighth column in registers, and puts it back when its turn comes.
	var mine [Tile / groups][3]T
	for r := range mine {
		mine[r] = read(r*groups + y)
	}
	for r := range mine {
		for k := r * groups; k < min((r+1)*groups, n); k++ {
			if k%groups == y {
				m[k][x], m[k][warp+x], below[k][x] = mine[r][0], mine[r][1], mine[r][2]
			}
			t.Sync()
			pivot, column := m[k][k], read(k)
			var across [Tile / groups]T
			for q := range across {
				across[q] = m[k][q*groups+y]
			}
			if !(0x1p-100 < pivot && pivot < 0x1p100) { //nolint:staticcheck // a NaN fails too
				if !(pivot > 0) { //nolint:staticcheck // likewise
					return k
				}
				scale := T(0x1p64) // so that the pivot has an inverse
				if pivot > 1 {
					scale = 0x1p-64
				}
				pivot, column = pivot*scale, times(column, scale)
			}
			// What this does to earlier columns and above the diagonal is never used.
			column = times(column, 1/pivot)
			for q := range mine {
				for c := range column {
					if q >= r {
						mine[q][c] -= column[c] * across[q]
					}
				}
			}
		}
	}
	t.Sync()
	return n
}
