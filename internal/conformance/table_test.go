package conformance

import (
	"errors"
	"math"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

type link struct {
	name string
	next *link
}

type offset point

var (
	lastLink  = link{name: "last"}
	firstLink = &link{"first", &link{"middle", &lastLink}}
	allLinks  = [...]*link{firstLink, &lastLink}

	east      = point{1, 0}
	compass   = [...]point{east, point(offset{0, 1})}
	alphabet  = []byte("ACGT")
	operators = [...]func(int) int{square}

	rootTwo   = math.Sqrt(2)
	computed  = [...]float64{1 / math.Sqrt(2*math.Pi), -rootTwo*3 + 1, rootTwo - 1, math.NaN(), float64(float32(rootTwo))}
	narrowest = float32(math.Inf(-1))

	errOdd      = errors.New("odd")
	errNegative = errors.New("negative")
)

func theFirstLink() *link { return firstLink }

func halve(n int) (int, error) {
	switch {
	case n < 0:
		return 0, errNegative
	case n%2 != 0:
		return 0, errOdd
	}
	return n / 2, nil
}

type tableResults struct {
	identities, values, errors trace
	wide                       float64
	narrow                     float32
}

//weft:kernel
func packageTables(t kernel.Thread, data []int32, out []tableResults) {
	n := t.Global()
	o := &out[n]
	isLast := func(p *link) bool { return p == &lastLink }
	for p := allLinks[n%2]; p != nil; p = p.next {
		o.identities.when(p == theFirstLink())
		o.identities.when(isLast(p))
		o.identities.step(len(p.name))
	}

	o.values.step(compass[n%2].dot(point{n, 3}) + int(alphabet[n%4]) + operators[0](n))
	o.wide, o.narrow = computed[n%len(computed)], narrowest

	for _, v := range data[n%len(data):] {
		switch half, err := halve(int(v)); err {
		case nil:
			o.errors.step(half)
		case errOdd: //nolint:errorlint // errors.Is needs reflection
			o.errors.step(-1)
		default:
			o.errors.step(len(err.Error()))
		}
	}
}

func TestPackageTables(t *testing.T) { checkTraces(t, launchPackageTables) }

// Kernels share the text of theFirstLink, though this one has other tables around it.
//
//weft:kernel
func oneTable(t kernel.Thread, out []int) { out[0] = len(theFirstLink().next.name) }

func TestKernelsShareFunctionsThatUseTables(t *testing.T) {
	each(t, func(r *trial) {
		out := zeros[int](r, 1)
		launchOneTable(r.s, weft.Over(1), out)
		expect(r, "out", out, len("middle"))
	})
}
