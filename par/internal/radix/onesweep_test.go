package radix

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/internal/lib/libtest"
	"github.com/weft-gpu/weft/wefttest"
)

func randomWords(n int) []uint16 {
	random, keys := rand.New(rand.NewPCG(1, 2)), make([]uint16, n)
	for i := range keys {
		keys[i] = uint16(random.Uint32())
	}
	return keys
}

// Only a sort of gigabytes has several portions, or a long sort's tiles, unless it is told to.
func TestPortions(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		s := dev.NewStream()
		tune := tuningFor(s, 1<<30, 2, 0)
		if lib.OnCPU(s) {
			t.Skip("cpu has its own sort")
		}
		tune.portion = tune.threads * tune.items
		keys := randomWords(tune.portion + 1025)
		x := weft.Upload(s, keys)
		sortBySweeps(s, x, weft.Slice[uint32]{}, Order[uint16]{}, tune)
		if slices.Sort(keys); !slices.Equal(libtest.Download(t, s, x), keys) {
			t.Error("the keys are not sorted")
		}
	})
}

// Keys whose low digit is out of order look to a pass as if its atomics had shuffled them.
func TestPassMendsItsTile(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		s, sh := dev.NewStream(), shape{items: 6, wide: true} // no multiple of rankQuickly's group
		keys := randomWords(digits * sh.items)
		want, starts := slices.Sorted(slices.Values(keys)), make([]int, digits)
		for digit := range starts {
			starts[digit], _ = slices.BinarySearchFunc(want, digit, func(key uint16, digit int) int { return cmp.Compare(int(key>>8), digit) })
		}
		p := passArgs[uint16, uint32]{
			dst: weft.Make[uint16](s, len(keys)), src: weft.Upload(s, keys),
			starts: weft.Upload(s, starts), next: weft.Make[int](s, digits),
			ticket: weft.Make[uint32](s, 1), status: weft.Make[uint32](s, digits),
		}
		launchSweep(s, weft.Grid(weft.Dim{X: 1}, weft.Dim{X: digits}), p, 0, digitBits, sh)
		if !slices.Equal(libtest.Download(t, s, p.dst), want) {
			t.Error("the tile is not sorted")
		}
	})
}
