package opt_test

import (
	"math"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/kernel"
)

//weft:kernel
func shifted(t kernel.Thread, by int, x, y []int32) {
	i := t.Global()
	y[i] += x[i+by]
}

func TestChecksGoOnlyForLaunchesThatPassThem(t *testing.T) {
	r := newRig(t)
	run := func(threads, by int) outcome {
		return r.run(40, func(s *weft.Stream, x, y ints) { launchShifted(s, weft.Over(threads), by, x, y) })
	}
	first := run(32, 8).lacks(checks)
	if run(30, 1).Program != first.Program {
		t.Error("a like launch was compiled again")
	}
	run(32, 9).panics("index out of range [40] with length 40")
	run(33, 8).panics("index out of range [40] with length 40")
	run(1, -1).panics("index out of range [-1]")
	run(2, math.MaxInt).panics("index out of range [9223372036854775807] with length 40")
	run(2, 1<<32).panics("index out of range [4294967296] with length 40")
}

// A span is read from memory, so that the launch does not reveal it.
type span[T any] struct{ first, limit, step, scale, offset T }

//weft:kernel
func walk[T int | int32 | int8](t kernel.Thread, shape int, spans []span[T], x, y []int32) {
	s, sum := spans[t.Global()], int32(0)
	scale, offset := int(s.scale), int(s.offset)
	switch shape {
	case 0:
		for i := s.first; i < s.limit; i += s.step {
			sum = 3*sum + x[int(i)*scale+offset]
			sum -= y[int(i)-int(s.first)]
		}
	case 1:
		for i := s.first; i <= s.limit; i++ {
			sum = 3*sum + x[int(i)+offset]
		}
	case 2:
		for i := s.limit; i >= s.first; i -= 3 {
			sum = 3*sum + x[int(i)*scale+offset]
		}
	case 3:
		for i := range int(s.limit) {
			sum = 3*sum + x[i*scale+offset]
		}
	case 4:
		for i := s.first; i+2 < s.limit; i += 2 {
			sum = 3*sum + x[int(i)+offset]
		}
	}
	y[0] = sum
}

func TestAVersionedLoopReportsItsIndexAndLine(t *testing.T) {
	r := newRig(t)
	run := func(sp span[int]) outcome {
		return r.run(40, func(s *weft.Stream, x, y ints) { launchWalk(s, single, 0, weft.Upload(s, []span[int]{sp}), x, y) })
	}
	run(span[int]{0, 40, 1, 1, 0}).has(freeLoops)
	run(span[int]{0, 40, 1, 3, 0}).panics("index out of range [42] with length 40")
	run(span[int]{0, 50, 1, 0, 0}).panics("index out of range [40] with length 40")
	// Both ends are in range, since the product wraps.
	run(span[int]{0, 5, 1, 1 << 62, 0}).panics("index out of range [4611686018427387904] with length 40")
}

func TestLoopsAtTheEndsOfTheirTypes(t *testing.T) {
	r := newRig(t)
	walkEnds[int](r, math.MinInt, math.MaxInt)
	walkEnds[int32](r, math.MinInt32, math.MaxInt32)
	walkEnds[int8](r, math.MinInt8, math.MaxInt8)
}

func walkEnds[T int | int32 | int8](r *rig, lo, hi T) {
	for _, first := range []T{lo, lo + 1, -3, 0, hi - 20, hi - 9, hi - 1} {
		for _, length := range []T{-1, 0, 1, 2, 7, 8, 9, 20, 41} {
			for shape := range 5 {
				sp := span[T]{first, first + length, 1 + length&3, 1, -first}
				if shape == 3 {
					sp.limit, sp.offset = length, first
				}
				r.run(40, func(s *weft.Stream, x, y ints) { launchWalk(s, single, shape, weft.Upload(s, []span[T]{sp}), x, y) })
			}
		}
	}
}

//weft:kernel
func nilAtThread(t kernel.Thread, x []int32) {
	var p *int32
	if t.Global() == 3 {
		x[0] = *p
	}
}

func TestANilCheckThatTookOverItsBranchStays(t *testing.T) {
	newRig(t).run(2, func(s *weft.Stream, x, _ ints) { launchNilAtThread(s, weft.Over(4), x) }).
		panics("invalid memory address or nil pointer dereference")
}

//weft:kernel
func gather(t kernel.Thread, x, y []int32) {
	y[0] = y[x[1]] + y[x[2]] + y[x[3]] + y[x[4]]
}

func TestGathersLoadTheirIndicesBeforeCheckingThem(t *testing.T) {
	r := newRig(t)
	o := r.run(8, func(s *weft.Stream, x, y ints) { launchGather(s, single, x, y) })
	var order string
	for in := range o.Func.Body.All() {
		order += map[ir.Op]string{ir.OpLoad: "L", ir.OpCheck: "c"}[in.Op]
	}
	if want := "ccccLLLL"; len(order) < len(want) || order[len(order)-len(want):] != want {
		t.Errorf("loads and checks come as %s", order)
	}
	r.run(8, func(s *weft.Stream, x, y ints) { launchGather(s, single, x, y.Slice(0, 3)) }).
		panics("index out of range [3] with length 3")
}

// The second address turns out not to depend on i.
//
//weft:kernel
func gatherTwice(t kernel.Thread, j int, x, y []int32) {
	i := int(x[0])
	x[1] = y[i] + x[max(i, 1<<32+j&7)]
}

// The branch vouches for the last element, and the check before it makes the branch redundant.
//
//weft:kernel
func gatherAndLast(t kernel.Thread, x, y []int32) {
	i := int(uint32(x[0]))
	v := y[i]
	if i < len(y) {
		v += y[len(y)-1]
	}
	x[1] = v
}

//weft:kernel
func failOrLast(t kernel.Thread, x, y []int32) {
	if i := int(uint32(x[0])); i >= len(y) {
		_ = y[i]
		return
	}
	x[1] = y[len(y)-1]
}

func TestALoadStaysBehindACheckThatMustFail(t *testing.T) {
	const message = "index out of range [0] with length 0"
	r := newRig(t)
	r.run(8, func(s *weft.Stream, x, y ints) { launchGatherTwice(s, single, 1, x, y.Slice(0, 0)) }).panics(message)
	r.run(8, func(s *weft.Stream, x, y ints) { launchGatherAndLast(s, single, x, y.Slice(0, 0)) }).panics(message)
	r.run(8, func(s *weft.Stream, x, y ints) { launchFailOrLast(s, single, x, y.Slice(0, 0)) }).panics(message)
}

//weft:kernel unchecked
func unchecked(t kernel.Thread, x, y []int32) {
	if y[x[1]] > 0 {
		panic("positive")
	}
}

func TestAnUncheckedKernelKeepsOnlyItsOwnPanics(t *testing.T) {
	o := newRig(t).run(8, func(s *weft.Stream, x, y ints) { launchUnchecked(s, single, x, y) })
	if o.has(flagged(ir.OpCheck, ir.Explicit), op(ir.OpPoll)); count(o.Func.Body, checks) != 1 {
		t.Errorf("implicit checks remain in\n%s", o.Func)
	}
}
