package block_test

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/lib/libtest"
	"github.com/weft-gpu/weft/kernel"
	"github.com/weft-gpu/weft/par/block"
	"github.com/weft-gpu/weft/wefttest"
)

// sortRowsByHighByte sorts rows where they lie, one after another, with room elements of scratch.
//
//weft:kernel
func sortRowsByHighByte(t kernel.Thread, x []uint32, rows, room int) {
	scratch, n := kernel.SharedSliceUninit[uint32](t, room), len(x)/rows
	for row := range rows {
		block.Sort(t, scratch, x[row*n:(row+1)*n], func(a, b uint32) bool { return cmp.Less(a>>24, b>>24) })
	}
}

func TestSort(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		s := dev.NewStream()
		for threads, lengths := range map[weft.Dim][]int{{X: 1}: {513}, {X: 7, Y: 5}: {0, 1, 35, 1025}, {X: 256}: {2, 513}} {
			for _, n := range lengths {
				want, random := make([]uint32, 2*n), rand.New(rand.NewPCG(1, uint64(n)))
				for i := range want {
					want[i] = random.Uint32()
				}
				x := weft.Upload(s, want)
				launchSortRowsByHighByte(s, weft.Grid(weft.Dim{X: 1}, threads), x, 2, n)
				for _, row := range [][]uint32{want[:n], want[n:]} {
					slices.SortStableFunc(row, func(a, b uint32) int { return cmp.Compare(a>>24, b>>24) })
				}
				if !slices.Equal(libtest.Download(t, s, x), want) {
					t.Errorf("a block of %v does not sort rows of %d stably", threads, n)
				}
			}
		}

		launchSortRowsByHighByte(s, weft.Grid(weft.Dim{X: 1}, weft.Dim{X: 256}), weft.Make[uint32](s, 100), 1, 99)
		if _, panicked := errors.AsType[*weft.KernelPanic](s.Sync()); !panicked {
			t.Error("too little scratch does not panic")
		}
	})
}
