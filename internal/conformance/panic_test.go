package conformance

import (
	_ "embed"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/kernel"
)

//go:embed panic_test.go
var panicSource string

// panics waits for a panic on the line of this file that ends in "// at " and the mark, and then
// resets the stream.
func (r *trial) panics(mark, message string) weft.KernelPanic {
	r.Helper()
	line := 1 + slices.IndexFunc(strings.Split(panicSource, "\n"), func(s string) bool {
		return strings.HasSuffix(strings.TrimSpace(s), "// at "+mark)
	})
	err := r.wait()
	p, ok := errors.AsType[*weft.KernelPanic](err)
	if !ok {
		r.Errorf("%s: got %v, want the panic %q", mark, err, message)
		p = new(weft.KernelPanic)
	} else if path.Base(p.File) != "panic_test.go" || p.Line != line || p.Message != message {
		r.Errorf("%s: got %q at %s:%d, want %q at line %d", mark, p.Message, p.File, p.Line, message, line)
	}
	r.s.Reset()
	return *p
}

func outOfRange(index, length int) string {
	if index < 0 {
		return fmt.Sprintf("runtime error: index out of range [%d]", index)
	}
	return fmt.Sprintf("runtime error: index out of range [%d] with length %d", index, length)
}

func element(data []int32, i int) int32 {
	return data[i] // at helper
}

type code int8

// fail makes thread 5 of block 2 do the operation numbered kind, with operands a and b.
//
//weft:kernel
func fail(t kernel.Thread, kind, a, b int, whole []int32) {
	if t.Block().X != 2 || t.Index().X != 5 {
		return
	}
	data, array := whole[:4:6], [3]int32{1, 2, 3}
	var p *point
	if a > 0 {
		p = &point{a, b}
	}
	var v int
	switch kind {
	case 0:
		v = int(data[a]) // at load
	case 1:
		data[a] = 1 // at store
	case 2:
		_ = data[uint64(a)] // at unused
	case 3:
		v = int(array[int8(a)]) // at array
	case 4:
		v = int("weft"[a]) // at string
	case 5:
		v = int(primes[a]) // at table
	case 6:
		v = int(element(data, a))
	case 7:
		v = len(data[a:b]) // at slice
	case 8:
		v = len(data[a:]) // at tail
	case 9:
		v = len(data[a:2:b]) // at full
	case 10:
		v = len(array[:a]) // at array slice
	case 11:
		v = len("weft"[a:b]) // at substring
	case 12:
		v = int([5]int32(data[:a])[0]) // at conversion
	case 13:
		v = a / b // at quotient
	case 14:
		v = int(uint8(a) % uint8(b)) // at remainder
	case 15:
		v = a << b // at shift
	case 16:
		v = p.y // at nil load
	case 17:
		*p = point{} // at nil store
	case 18:
		quotient, _ := bits.Div64(uint64(a), 0, uint64(b)) // at library
		v = int(quotient)
	case 19:
		kernel.AtomicAdd(&data[a], 1) // at atomic
	case 20:
		panic("100% {broken}") // at text
	case 21:
		panic(a) // at int
	case 22:
		panic(code(a)) // at named
	case 23:
		panic(float32(a) / 8) // at float
	case 24:
		panic(name(a)) // at chosen
	case 25:
		v = int(data[a]) + // at first
			int(array[b]) // at second
	case 26:
		for range stubborn { // at iterator
			break
		}
	case 27:
		panic("no " + name(a) + ", 0% " + name(b)) // at joined
	case 28:
		if _, err := halve(a); err != nil {
			panic(err) // at error
		}
	}
	whole[7] = int32(v) + 1
}

func stubborn(yield func() bool) {
	yield()
	yield()
}

func TestPanicMessagesAndLines(t *testing.T) {
	const (
		bounds  = "runtime error: slice bounds out of range "
		byZero  = "runtime error: integer divide by zero"
		nothing = "runtime error: invalid memory address or nil pointer dereference"
	)
	cases := []struct {
		kind, a, b    int
		mark, message string
	}{
		{0, 4, 0, "load", outOfRange(4, 4)},
		{0, -1, 0, "load", outOfRange(-1, 4)},
		{0, 1 << 32, 0, "load", outOfRange(1<<32, 4)},
		{0, math.MinInt, 0, "load", outOfRange(math.MinInt, 4)},
		{1, 1<<62 + 1, 0, "store", outOfRange(1<<62+1, 4)},
		{1, 8, 0, "store", outOfRange(8, 4)},
		{2, -1, 0, "unused", "runtime error: index out of range [18446744073709551615] with length 4"},
		{3, 3, 0, "array", outOfRange(3, 3)},
		{3, 255, 0, "array", outOfRange(-1, 3)},
		{4, 4, 0, "string", outOfRange(4, 4)},
		{5, 8, 0, "table", outOfRange(8, 8)},
		{6, 5, 0, "helper", outOfRange(5, 4)},
		{7, 0, 7, "slice", bounds + "[:7] with capacity 6"},
		{7, 3, 2, "slice", bounds + "[3:2]"},
		{7, -1, 2, "slice", bounds + "[-1:]"},
		{7, 0, -2, "slice", bounds + "[:-2]"},
		{8, 5, 0, "tail", bounds + "[5:4]"},
		{9, 0, 7, "full", bounds + "[::7] with capacity 6"},
		{9, 0, -1, "full", bounds + "[::-1]"},
		{9, 0, 1, "full", bounds + "[:2:1]"},
		{9, 3, 4, "full", bounds + "[3:2:]"},
		{9, -3, 4, "full", bounds + "[-3::]"},
		{10, 4, 0, "array slice", bounds + "[:4] with length 3"},
		{11, 0, 5, "substring", bounds + "[:5] with length 4"},
		{12, 3, 0, "conversion", "runtime error: cannot convert slice with length 3 to array or pointer to array with length 5"},
		{13, 1, 0, "quotient", byZero},
		{14, 1, 256, "remainder", byZero},
		{15, 1, -1, "shift", "runtime error: negative shift amount"},
		{16, 0, 0, "nil load", nothing},
		{17, 0, 0, "nil store", nothing},
		{18, 1, 0, "library", byZero},
		{18, 2, 1, "library", "runtime error: integer overflow"},
		{19, 9, 0, "atomic", outOfRange(9, 4)},
		{20, 0, 0, "text", "100% {broken}"},
		{21, -42, 0, "int", "-42"},
		{22, 7, 0, "named", "conformance.code(7)"},
		{23, 3, 0, "float", "0.375"},
		{24, 1, 0, "chosen", "weft"},
		{25, 4, 0, "first", outOfRange(4, 4)},
		{25, 0, 9, "second", outOfRange(9, 3)},
		{26, 0, 0, "iterator", "runtime error: range function continued iteration after function for loop body returned false"},
		{27, 0, 1, "joined", "no warp, 0% weft"},
		{28, 3, 0, "error", "odd"},
		{28, -2, 0, "error", "negative"},
	}
	each(t, func(r *trial) {
		whole := zeros[int32](r, 8)
		for _, c := range cases {
			launchFail(r.s, grid(4, 40), c.kind, c.a, c.b, whole)
			p := r.panics(c.mark, c.message)
			if p.Kernel != "fail" || p.Block != (weft.Dim{X: 2}) || p.Thread != (weft.Dim{X: 5}) {
				r.Errorf("%s: got kernel %q, block %v and thread %v", c.mark, p.Kernel, p.Block, p.Thread)
			}
		}
		expect(r, "after the panics, whole", whole, make([]int32, 8)...)
		launchFail(r.s, grid(4, 40), 13, 84, 2, whole)
		expect(r, "after a good launch, whole", whole, 0, 0, 0, 0, 0, 0, 0, 43)
	})
}

// failInLoop has loops whose checks the optimiser moves out, keeping a checked copy for when they fail.
//
//weft:kernel
func failInLoop(t kernel.Thread, kind, n, step int, a, b, out []int32) {
	var sum int32
	switch kind {
	case 0:
		for i := range n {
			sum += a[i]      // at forward a
			sum += b[i*step] // at forward b
		}
	case 1:
		for i := n; i >= -n; i -= step {
			sum += a[i] // at backward
		}
	case 2:
		for row := range n {
			for column := range step {
				b[row*step+column] = a[column] // at nested
			}
		}
	case 3:
		for i := range n {
			if a[i%len(a)] == int32(step) {
				break
			}
			sum += b[i] // at unless left
		}
	case 4:
		for i := range n {
			if i%step == 0 { // at modulus
				sum += b[i] // at sometimes
			}
		}
	}
	out[t.Global()] = sum
}

func TestPanicsInLoops(t *testing.T) {
	cases := []struct {
		kind, n, step int
		mark, message string
		sum           int32 // if there is no mark
	}{
		{kind: 0, n: 50, step: 1, sum: 2 * 1225},
		{0, 51, 1, "forward b", outOfRange(50, 50), 0},
		{0, 1000, 0, "forward a", outOfRange(100, 100), 0},
		{0, 1000, 7, "forward b", outOfRange(56, 50), 0},
		{0, 20, -1, "forward b", outOfRange(-1, 50), 0},
		{0, 5, 1 << 62, "forward b", outOfRange(1<<62, 50), 0}, // the last index wraps to 0
		{0, 3, 1 << 31, "forward b", outOfRange(1<<31, 50), 0}, // and here it does in 32 bits
		{0, 1<<32 + 3, 1, "forward b", outOfRange(50, 50), 0},
		{kind: 0, n: -5, step: 1 << 40},
		{1, 99, 4, "backward", outOfRange(-1, 100), 0},
		{1, 100, 4, "backward", outOfRange(100, 100), 0},
		{kind: 3, n: 1000, step: 40, sum: 780},
		{3, 1000, 70, "unless left", outOfRange(50, 50), 0},
		{kind: 4, n: 60, step: 20, sum: 60},
		{4, 61, 20, "sometimes", outOfRange(60, 50), 0},
		{4, 1, 0, "modulus", "runtime error: integer divide by zero", 0},
		{kind: 4, n: 0, step: 0},
		{2, 8, 7, "nested", outOfRange(50, 50), 0},
	}
	counting := tabulate(100, func(i int) int32 { return int32(i) })
	each(t, func(r *trial) {
		a, b, out := upload(r, counting), upload(r, counting[:50]), zeros[int32](r, 1)
		for _, c := range cases {
			launchFailInLoop(r.s, weft.Over(1), c.kind, c.n, c.step, a, b, out)
			if c.mark != "" {
				r.panics(c.mark, c.message)
			} else {
				expect(r, fmt.Sprint(c), out, c.sum)
			}
		}
	})
}

//weft:kernel
func double(t kernel.Thread, in, out []float32) {
	i := t.Global()
	v := in[i]     // at double in
	out[i] = 2 * v // at double out
}

// One hardware thread may do several of Over's, with wide loads and stores.
func TestPanicInTheLastThread(t *testing.T) {
	const n = 1 << 16
	each(t, func(r *trial) {
		full, short, other := zeros[float32](r, n), zeros[float32](r, n-1), zeros[float32](r, 4)
		launchDouble(r.s, weft.Over(n), short, full)
		r.panics("double in", outOfRange(n-1, n-1))
		launchDouble(r.s, weft.Over(n), full, short)
		r.panics("double out", outOfRange(n-1, n-1))
		launchDouble(r.s, weft.Over(1), weft.Slice[float32]{}, full)
		r.panics("double in", outOfRange(0, 0))

		launchDouble(r.s, weft.Over(n), full, other) // nearly all threads panic
		if p, ok := errors.AsType[*weft.KernelPanic](r.wait()); !ok || !strings.HasSuffix(p.Message, "with length 4") {
			r.Errorf("got %v, want an index out of range", p)
		}
		r.s.Reset()
	})
}

//weft:kernel
func failAmongBarriers(t kernel.Thread, culprit, index int, out []int32) {
	tile, me := kernel.Shared[[96]int32](t), t.Index().X
	for round := range 4 {
		at := me
		if round == 2 && t.Global() == culprit {
			at = index
		}
		tile[at]++ // at shared
		t.Sync()
		out[t.Global()] += kernel.WarpSum(t, tile[95-me])
		t.Sync()
	}
}

func TestPanicAmongBarriers(t *testing.T) {
	each(t, func(r *trial) {
		out := zeros[int32](r, 3*96)
		for _, culprit := range []int{0, 96 + 33, 3*96 - 1} {
			launchFailAmongBarriers(r.s, grid(3, 96), culprit, 96, out)
			r.panics("shared", outOfRange(96, 96))
		}
		weft.Clear(r.s, out)
		launchFailAmongBarriers(r.s, grid(3, 96), -1, 0, out)
		expect(r, "out", out, slices.Repeat([]int32{32 * (1 + 2 + 3 + 4)}, 3*96)...)
	})
}

// spin makes every thread wait for a flag that one thread of the first block sets.
//
//weft:kernel
func spin(t kernel.Thread, setter, index int, flags []int32) {
	if t.Global() == setter {
		kernel.AtomicStore(&flags[index], 1) // at flag
	}
	for kernel.AtomicLoad(&flags[0]) == 0 {
	}
	kernel.AtomicAdd(&flags[1], 1)
}

func TestSpinWaitEndsWhenAnotherThreadPanics(t *testing.T) {
	each(t, func(r *trial) {
		flags := zeros[int32](r, 2)
		for _, setter := range []int{0, 63} {
			launchSpin(r.s, grid(3, 64), setter, 2, flags)
			r.panics("flag", outOfRange(2, 2))
		}
		launchSpin(r.s, grid(3, 64), 63, 0, flags)
		expect(r, "flags", flags, 1, 3*64)
	})
}

//weft:kernel unchecked
func gather(t kernel.Thread, indices, in, out []int32) {
	i := t.Global()
	out[i] = in[indices[i]] // at gather
}

func TestUnchecked(t *testing.T) {
	each(t, func(r *trial) {
		in, out := upload(r, []int32{10, 20, 30}), zeros[int32](r, 4)
		launchGather(r.s, weft.Over(4), upload(r, []int32{2, 0, 1, 2}), in, out)
		expect(r, "out", out, 30, 10, 20, 30)

		// Behind a panic its indices cannot be trusted, so it must not run. This one is in the guard.
		wild := upload(r, []int32{3, 3, 3, 3})
		launchFail(r.s, grid(4, 40), 20, 0, 0, zeros[int32](r, 8))
		launchGather(r.s, weft.Over(4), wild, in, out)
		r.panics("text", "100% {broken}")
		expect(r, "behind a panic, out", out, 30, 10, 20, 30)

		if r.on("debug") || r.on("sim") {
			launchGather(r.s, weft.Over(4), wild, in, out)
			r.panics("gather", outOfRange(3, 3))
		}
	})
}
