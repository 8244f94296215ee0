package interp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/weft-gpu/weft/internal/ir"
)

// prologue gives every program two slices, %x and %y, its index %i, and the address %xi of x[i].
const prologue = `weft-ir 1

kernel @"k" () @"k"

table @"t" [2]i32 "0500000006000000"

func @"k" () () {
	%x ptr = arg #0
	%y ptr = arg #16
	%i i64 = global.index #0
	%xi ptr = index <i32> %x, %i
`

func compile(t *testing.T, body string) (*Program, error) {
	t.Helper()
	file, err := ir.Open(prologue + strings.ReplaceAll(strings.TrimSpace(body), "; ", "\n") + "\n}\n")
	if err != nil {
		t.Fatal(err)
	}
	k, err := file.Kernel("k")
	if err != nil {
		t.Fatal(err)
	}
	return New(k.Func, "hello")
}

func run(ctx context.Context, t *testing.T, body string, blocks, threads int, x, y []int32) (output string, err error) {
	t.Helper()
	p, err := compile(t, body)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	l := &Launch{Grid: [3]int{blocks, 1, 1}, Block: [3]int{threads, 1, 1}, Args: make([]byte, 32), SharedLimit: 64, Output: &out}
	for i, s := range [][]int32{x, y} {
		l.Args[16*i+8] = byte(len(s))
		l.Slices = append(l.Slices, Slice{int64(16 * i), unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), 4*len(s))})
	}
	err = p.Run(ctx, l)
	return out.String(), err
}

// counting returns 0, 1, 2 and so on, aligned for any vector.
func counting(n int) []int32 {
	x := make([]int32, n+4)
	x = x[-uintptr(unsafe.Pointer(&x[0]))%16/4:][:n]
	for i := range x {
		x[i] = int32(i)
	}
	return x
}

func TestPrograms(t *testing.T) {
	for _, c := range []struct {
		name            string
		blocks, threads int
		body            string
		want            []int32
	}{
		{"a continue exchanges parameters", 1, 2, `
			%r i32 = loop L0 i32(7), i32(9), i64(0) (%a i32, %b i32, %n i64) {
				%done bool = eq %n, %i
				if L1 %done {; break L0 %a; } else {; break L1; }
				%m i64 = add %n, i64(1); continue L0 %b, %a, %m
			}
			store %xi, %r; return`, []int32{7, 9}},
		{"vectors", 1, 1, `
			%v vec[4]i32 = load %x; %a i32 = extract #3 %v; %b i32 = extract #1 %v
			%w vec[2]i32 = make %a, %b; %s vec[2]i32 = select bool(1), %w, vec[2]i32(0); store %x, %s; return`, []int32{3, 1, 2, 3}},
		{"a narrow negative index", 1, 1, `
			%p ptr = index <i32> %x, i64(2); %q ptr = index <i32> %p, i8(-1); store %q, i32(-5); return`, []int32{0, -5, 2}},
		{"a pointer in memory", 1, 2, `
			%v ptr = var <{i8, ptr}>; %f ptr = field <{i8, ptr}> #1 %v; store %f, %xi; sync
			%p ptr = load %f; store %p, i32(4); return`, []int32{4, 4}},
		{"variables start at zero", 1, 2, `
			%v ptr = var <i32>; copy <i32> %xi, %v; store %v, i32(8); return`, []int32{0, 0, 2}},
		{"tables, strings and arguments", 1, 1, `
			%t ptr = table @"t"; copy <[2]i32> %x, %t; clear <i32> %x
			%c i8 = stringbyte i64(1); %w i32 = zext %c; %p ptr = index <i32> %x, i64(2); store %p, %w
			%n ptr = argaddr #8; %q ptr = index <i32> %x, i64(3); copy <i32> %q, %n; return`, []int32{0, 6, 'e', 4}},
		{"shared memory belongs to a block", 2, 2, `
			%s ptr = shared <i32> i64(1); %v i32 = load %xi; %o i32 = atomic.add %s, %v, i32(0), i32(0)
			sync; copy <i32> %xi, %s; return`, []int32{1, 1, 5, 5}},
		{"uninitialized shared memory", 1, 1, `
			%s ptr = shared <i32> i64(1) +uninit; copy <i32> %xi, %s; return`, []int32{0x7ff77ff7}},
		{"returned threads have arrived and give zero", 1, 4, `
			%gone bool = eq %i, i64(2); if L0 %gone {; return; } else {; break L0; }
			%n i32 = synccount bool(1); %b i32 = ballot bool(1); syncwarp
			%v i32 = add %n, %b; %s i32 = shuffle.down %v, i32(1); %u i32 = shuffle.up %s, i32(1)
			store %xi, %u; return`, []int32{14, 14, 2, 0}},
		{"a spinning thread yields", 1, 2, `
			loop L0 () {
				%want i64 = sub i64(1), %i; %w i32 = trunc %want; %next i32 = add %w, i32(1)
				%old i32 = atomic.cas %x, %w, %next, i32(0), i32(1); %won bool = eq %old, %w
				if L1 %won {; return; } else {; continue L0; }
				unreachable
			}
			unreachable`, []int32{2}},
		{"a float maximum prefers +0", 1, 1, `
			store %x, f32(#2147483648); %o f32 = atomic.max.s %x, f32(0), i32(0), i32(1); return`, []int32{0}},
		{"read-only loads beside writes", 1, 1, `
			%p ptr = index <i32> %x, i64(1); %v i32 = load %p +readonly; store %x, %v; return`, []int32{1, 1}},
	} {
		t.Run(c.name, func(t *testing.T) {
			x := counting(len(c.want))
			if _, err := run(t.Context(), t, c.body, c.blocks, c.threads, x, nil); err != nil || !slices.Equal(x, c.want) {
				t.Errorf("got %v, %v; want %v", x, err, c.want)
			}
		})
	}
}

func TestShortcutsAgreeWithEval(t *testing.T) {
	values := []int64{0, 1, -1, 100, -128, math.MaxInt32, math.MinInt64}
	for _, op := range []ir.Op{ir.OpAdd, ir.OpSub, ir.OpMul, ir.OpAnd, ir.OpOr, ir.OpXor, ir.OpEq, ir.OpLtS, ir.OpLtU} {
		for _, from := range []*ir.Type{ir.I8, ir.I16, ir.I32, ir.I64} {
			var body, want strings.Builder
			to := from
			if op.IsIntCompare() {
				to = ir.Bool
			}
			for n := range len(values) * len(values) {
				x, y := ir.Normalize(from, values[n/len(values)]), ir.Normalize(from, values[n%len(values)])
				fmt.Fprintf(&body, "%%%d %s = %s %s(%d), %[4]s(%[6]d); print \"%%d,\" %%%[1]d; ", n, to, op, from, x, y)
				fmt.Fprintf(&want, "%d,", ir.Eval(op, from, to, x, y, 0))
			}
			if got, err := run(t.Context(), t, body.String()+"return", 1, 1, nil, nil); err != nil || got != want.String() {
				t.Errorf("%s on %s: got %s, %v; want %s", op, from, got, err, &want)
			}
		}
	}
}

func TestFaults(t *testing.T) {
	for _, c := range []struct{ body, want string }{
		{`%p ptr = index <i32> %xi, i64(7); store %p, i32(0)`, "offset 32 is outside the 32 bytes of a slice"},
		{`%p ptr = index <i32> %x, i32(-1); %v i32 = load %p`, "offset -4 is outside"},
		{`%v i32 = load ptr(0)`, "outside every allocation"},
		{`%v ptr = var <i32>; store %v, i64(0)`, "outside the 4 bytes of a variable"},
		{`%v vec[4]i32 = load %xi`, "thread [1 0 0] of block [0 0 0]: the vec[4]i32 at offset 4 of a slice is misaligned"},
		{`%v vec[2]i32 = load %y`, "misaligned"},
		{`block L0 {; unreachable; }`, "it was reached"},
		{`%v i32 = load %y +readonly; store %xi, %v`, "loads it as read-only"},
		{`store %y, i32(1); %v i32 = load %xi +readonly`, "loads it as read-only"},
		{`%s ptr = shared <i32> i64(1); %v i32 = load %s +readonly`, "reads shared memory"},
		{`%t ptr = table @"t"; store %t, i32(0)`, "writes to a table"},
		{`%a ptr = argaddr #8; clear <i64> %a`, "writes to the arguments"},
		{`copy <[2]i32> %x, %y`, "overlap"},
		{`%s ptr = shared <i32> i64(17)`, "do not fit"},
		{`%s ptr = shared <i32> %i`, "another thread"},
		{`%c i8 = stringbyte i64(5)`, "outside the 5 bytes of strings"},
		{`%v i32 = shuffle.xor i32(0), i32(32)`, "outside the warp"},
		{`%ok bool = eq %i, i64(1); check "first" %ok; %v i32 = load ptr(0)`, "outside every allocation"},
	} {
		x := counting(8)
		_, err := run(t.Context(), t, c.body+"; return", 1, 2, x, x[1:3])
		if _, ok := errors.AsType[*Fault](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want a fault with %q", c.body, err, c.want)
		}
	}
}

func TestTheFirstPanicIsReported(t *testing.T) {
	const body = `%ok bool = lt.s %i, i64(5); check "%d" %ok, %i; print "%s%d " i64(0), i64(1), %i; `
	for _, end := range []string{"return", "sync; loop L0 () {; continue L0; }; unreachable"} {
		out, err := run(t.Context(), t, body+end, 2, 8, nil, nil)
		p, ok := errors.AsType[*Panic](err)
		if !ok || p.Thread != [3]int{5, 0, 0} || !slices.Equal(p.Values, []int64{5}) || out != "h0 h1 h2 h3 h4 " {
			t.Errorf("got %v after %q", err, out)
		}
	}
}

func TestDivergence(t *testing.T) {
	for _, c := range []struct{ split, then, otherwise, want string }{
		{"32", "sync", "sync", "same Sync"},
		{"5", "syncwarp", "sync", "same warp operation"},
		{"40", "%a i32 = ballot %c", "%b i32 = ballot %c", "same warp operation"},
		{"32", "syncwarp", "sync", ""},
	} {
		body := fmt.Sprintf("%%c bool = lt.s %%i, i64(%s); if L0 %%c {; %s; break L0; } else {; %s; break L0; }; return", c.split, c.then, c.otherwise)
		_, err := run(t.Context(), t, body, 1, 64, nil, nil)
		if _, ok := errors.AsType[*Divergence](err); ok != (c.want != "") || err != nil && (!ok || !strings.Contains(err.Error(), c.want)) {
			t.Errorf("%s: got %v, want %q", body, err, c.want)
		}
	}
}

func TestAnEndlessLoopCanBeStopped(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if _, err := run(ctx, t, "loop L0 () {; continue L0; }; unreachable", 1, 1, nil, nil); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestUnoptimisedCodeIsRefused(t *testing.T) {
	for _, body := range []string{`%v [2]i32 = load %x`, `%d dyn = box %i`, `%s i64 = string "a"`} {
		if _, err := compile(t, body+"; return"); err == nil || !strings.Contains(err.Error(), "still has") {
			t.Errorf("%s: got %v", body, err)
		}
	}
}
