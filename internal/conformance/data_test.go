package conformance

import (
	"math"
	"testing"
	"unsafe"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

type dataResults struct{ arrays, structs, pointers, subslices, builtins, strings, tables, zeroed trace }

//weft:kernel
func composites(t kernel.Thread, data []int32, out []dataResults) {
	n := t.Global()
	out[n] = dataResults{arrays(n), structs(n), pointers(n, data), subslices(n, data), builtins(n, data), texts(n), tables(n), zeroed(n)}
}

func TestCompositeTypes(t *testing.T) { checkTraces(t, launchComposites) }

func (h *trace) when(p bool) {
	if h.step(0); p {
		h.step(1)
	}
}

func all[T integer](h *trace, values []T) {
	for _, v := range values {
		h.step(int(v))
	}
}

func bumped(a [5]int16, i int) [5]int16 {
	a[i]++
	return a
}

func arrays(n int) (h trace) {
	a := [...]int16{1: int16(n), 4: -7}
	b := bumped(a, n%5)
	h.when(a == b)
	h.when(bumped(a, 2) == b)
	h.step(int(bumped(b, 1)[n%3]))
	var board [3][5]int16
	board[n%3], board[n/3%3] = a, b
	board[1][n%5] += 9
	board[0], board[2] = board[2], board[0]
	for i := range board {
		all(&h, board[i][:])
	}
	var large [300]uint8
	large[n*3] = 1
	snapshot := large
	large[n]++
	h.step(int(snapshot[n]) + int(large[n])<<1 + int(snapshot[n*3])<<2)
	i := n % 4      //nolint:ineffassign // a[i] reads it
	i, a[i] = 4, 55 // the index is the old i
	all(&h, a[:i])
	return h
}

type body struct {
	at    [2]point
	alive bool
	heat  float32
	_     int16
	none  struct{}
}

func structs(n int) (h trace) {
	a := body{at: [2]point{{n, 1}, {y: n % 3}}, alive: n%2 == 0}
	b := a
	b.at[n%2].y = 1
	h.when(a == b)
	if n%5 == 0 {
		a.heat = float32(math.NaN())
	}
	b = a
	h.when(a != b)
	b.at[0], b.at[1] = b.at[1], point{b.at[0].y, b.at[0].x}
	h.step(b.at[0].dot(b.at[1]))
	h.when(a.none == b.none)
	return h
}

func pointers(n int, data []int32) (h trace) {
	x, y := int32(1), int32(2)
	p, q := &x, &y
	if n%2 == 0 {
		p = q
	}
	*p += 10
	*q *= 3
	h.when(p == q)
	indirect := &p
	if n%3 == 0 {
		*indirect = &data[n%len(data)] // now it points either to a variable or to device memory
	}
	h.step(int(*p + x<<8 + y<<16))

	var best *int32
	for i := range data[:n%6] {
		if best == nil || data[i] > *best {
			best = &data[i]
		}
	}
	h.when(best == nil)
	h.when(best == &data[1])
	fresh := new(point)
	fresh.x = n
	h.step(fresh.dot(*fresh))
	return h
}

func subslices(n int, data []int32) (h trace) {
	s := data[n%7 : 10+n%5 : 20+n%3]
	longer := s[1 : len(s)+4]
	h.step(len(s)<<24 | cap(s)<<16 | len(longer)<<8 | cap(longer))
	all(&h, longer)
	for rest := s; len(rest) >= 2; rest = rest[2:] {
		pair := [2]int32(rest)
		h.step(int(pair[0] * (*[2]int32)(rest)[1]))
	}
	var none []int32
	h.when(none[:0] == nil)
	h.when(s[len(s):] == nil)
	if n%2 == 0 {
		none = []int32{4, 5, int32(n)}
	}
	all(&h, none)
	rows := [2][]int32{s, none}
	all(&h, rows[n/2%2])
	return h
}

func builtins(n int, data []int32) (h trace) {
	var a [12]int32
	h.step(copy(a[:], data[n%len(data):]))
	h.step(copy(a[n%4:], a[:9])) // overlapping, in both directions
	h.step(copy(a[:7], a[n%5:]))
	clear(a[n%12 : min(n%12+3, len(a))])
	all(&h, a[:])
	var text [6]byte
	h.step(copy(text[n%7:], "weft"))
	all(&h, text[:])
	h.step(max(n, 30, int(a[0])) - min(n, 70, int(a[1])))
	return h
}

const greeting = "héllo, 世界\xff!"

func name(n int) string {
	switch n % 4 {
	case 0:
		return "warp"
	case 1:
		return "weft"
	case 2:
		return "we"
	}
	return ""
}

func texts(n int) (h trace) {
	for i, r := range greeting[n%len(greeting):] {
		h.step(i<<24 | int(r))
	}
	h.step(int(greeting[n%len(greeting)]) + len(name(n)))
	a, b := name(n), name(n/4)
	h.when(a == b)
	h.when(a < b)
	h.when(min(a, b) >= "we")
	switch a[:min(len(a), 2)] {
	case "we":
		h.step(1)
	case "":
		h.step(2)
	}
	return h
}

var (
	primes  = [...]uint16{2, 3, 5, 7, 11, 13, 17, 19}
	offsets = []point{{-1, 0}, {1, 0}, {0, -1}, {y: 1}}
	weights = [2][3]float32{{0.25, 0.5}, {1, 2, 4}}
	units   = [...]struct {
		name string
		size int64
	}{{"byte", 1}, {"gibibyte", 1 << 30}}
	origin = particle{mass: -3, point: point{7, 8}}
)

func tables(n int) (h trace) {
	all(&h, primes[n%8:])
	for _, o := range offsets[n%len(offsets):] {
		h.step(o.dot(origin.point) * int(origin.mass))
	}
	h.step(int(weights[n%2][n%3] * 8))
	u := &units[n%2]
	h.step(int(u.size) + int(u.name[n%len(u.name)]))
	private := primes
	private[n%8] = 0
	all(&h, private[:])
	return h
}

// zeroed declares variables in a loop, which start at zero each time.
func zeroed(n int) (h trace) {
	for i := range 3 {
		var a [40]int32
		var b body
		a[(n+i)%40] += 5
		b.at[i%2].x += n
		h.step(int(a[n%40]) + b.at[0].x)
	}
	return h
}

// A record has padding in the middle and at the end.
type record struct {
	flag  bool
	wide  float64
	small [3]uint8
	half  kernel.Float16
	z     complex64
	inner struct {
		a int16
		b int64
	}
	last int8
}

// A scene is a parameter that mixes values and slices.
type scene struct {
	tag     uint8
	records []record
	pattern record
	nested  layer
}

type layer struct {
	taps  [5]int16
	sizes []uintptr
}

//weft:kernel
func layout(t kernel.Thread, first int8, s scene, on bool, z complex128, last uint16) {
	i := t.Global()
	r := &s.records[i]
	switch i % 3 {
	case 0:
		*r = s.pattern
	case 1:
		r.flag, r.z, r.last = on, complex64(z), first
		r.small[i/3%3] += s.tag
	case 2:
		s.nested.taps[i%5] += int16(last) // each thread has its own copy
		r.inner.a, r.inner.b = s.nested.taps[i/3%5], int64(r.half.Bits())
	}
	if i == 0 {
		copy(s.nested.sizes, []uintptr{unsafe.Sizeof(*r), unsafe.Alignof(r.z), unsafe.Offsetof(r.inner), unsafe.Sizeof(i)})
	}
}

func TestLayoutAndParameters(t *testing.T) {
	records := tabulate(50, func(i int) record {
		r := record{i%2 == 0, float64(i) / 3, [3]uint8{1, 2, uint8(i)}, kernel.ToFloat16(float32(i)), complex(float32(i), 1), record{}.inner, -1}
		r.inner.a, r.inner.b = int16(-i), int64(i)<<40
		return r
	})
	agree(t, func(r *trial) {
		nested := layerArgs{taps: [5]int16{10, 20, 30, 40, 50}, sizes: zeros[uintptr](r, 4)}
		s := sceneArgs{tag: 250, records: upload(r, records), pattern: records[7], nested: nested}
		launchLayout(r.s, weft.Over(len(records)), -5, s, true, 2-3i, 60000)
		expect(r, "sizes", nested.sizes, 56, 4, 32, 8)
	})
}

// reduceRows takes its operator as a type, as a library's kernels do.
//
//weft:kernel
func reduceRows[T any, C combiner[T]](t kernel.Thread, c C, width int, in, out []T) {
	row := t.Global()
	out[row] = fold(c, in[row*width:][:width])
}

type chaining struct{}

func (chaining) combine(a, b point) point { return point{a.y + b.x, a.x ^ b.y} }

func TestGenericKernel(t *testing.T) {
	const rows, width = 40, 13
	agree(t, func(r *trial) {
		launchReduceRows(r.s, weft.Over(rows), adding[float32]{}, width, upload(r, random[float32](rows*width, -99, 99)), zeros[float32](r, rows))
		launchReduceRows(r.s, weft.Over(rows), scaledMax{-3}, width, upload(r, random[int32](rows*width, -99, 99)), zeros[int32](r, rows))
		points := tabulate(rows*width, func(i int) point { return point{i, i * i} })
		launchReduceRows(r.s, weft.Over(rows), chaining{}, width, upload(r, points), zeros[point](r, rows))
	})
}
