package facts

import (
	"encoding/binary"
	"math/rand/v2"
	"testing"

	"github.com/weft-gpu/weft/internal/ir"
)

// twoSlices is a launch with two slices of words, each given by its address and its length.
func twoSlices(threads int, args ...uint64) *Launch {
	l := &Launch{Extent: [3]int{threads, 1, 1}}
	for _, word := range args {
		l.Args = binary.LittleEndian.AppendUint64(l.Args, word)
	}
	return l
}

func TestATapeJudgesOtherLaunches(t *testing.T) {
	x, y := Slice{0, 4}, Slice{16, 4}
	g := NewGraph(twoSlices(10, 100, 10, 200, 10))
	inRange := g.Apply(ir.OpLtU, ir.I64, ir.Bool, g.Below(g.Extent(0)), g.Length(x))
	aligned := g.Within(g.Address(x), Span{Any(ir.Ptr).Lo, Any(ir.Ptr).Hi, 4})
	if !g.Holds(inRange) || !g.Holds(g.Disjoint(y, x)) || g.Holds(aligned) || g.Certain(inRange) {
		t.Fatal("wrong answers for the first launch")
	}
	tape := g.Tape([]Ref{g.Binary(ir.OpMul, g.Length(y), g.Int(3))})
	for _, c := range []struct {
		name   string
		launch *Launch
		fit    Fit
	}{
		{"longer", twoSlices(20, 100, 20, 200, 7), Exact},
		{"too short", twoSlices(20, 100, 19, 200, 7), Wrong},
		{"too short again", twoSlices(20, 100, 19, 200, 7), Wrong},
		{"touching", twoSlices(20, 100, 25, 200, 7), Exact},
		{"overlapping", twoSlices(20, 100, 26, 200, 7), Wrong},
		{"overlapping from below", twoSlices(20, 100, 20, 76, 7), Wrong},
		{"aligned", twoSlices(20, 96, 20, 200, 7), Correct},
	} {
		if fit := tape.Play(c.launch); fit != c.fit || tape.Output(0) != 21 {
			t.Errorf("%s: fit %d and output %d, want %d and 21", c.name, fit, tape.Output(0), c.fit)
		}
	}
}

func TestAMemoChangesNoResult(t *testing.T) {
	x, y := Slice{0, 4}, Slice{16, 4}
	g := NewGraph(twoSlices(10, 100, 10, 200, 10))
	g.Holds(g.Apply(ir.OpLtU, ir.I64, ir.Bool, g.Below(g.Extent(0)), g.Length(x)))
	g.Holds(g.Within(g.Address(x), Span{Any(ir.Ptr).Lo, Any(ir.Ptr).Hi, 4}))
	outputs := []Ref{g.Binary(ir.OpMul, g.Length(y), g.Length(x)), g.Length(y)}
	tape, random := g.Tape(outputs), rand.New(rand.NewPCG(1, 2))
	for range memoAfter {
		l := twoSlices(1+random.IntN(8), 4*random.Uint64N(8), random.Uint64N(8), 200, random.Uint64N(4))
		fresh := g.Tape(outputs)
		if got, want := tape.Play(l), fresh.Play(l); got != want || tape.Output(0) != fresh.Output(0) || tape.Output(1) != fresh.Output(1) {
			t.Fatalf("%v: fit %d and output %d, want %d and %d", l, got, tape.Output(0), want, fresh.Output(0))
		}
	}
	if tape.memo == nil {
		t.Error("the tape has no memo")
	}
}

func TestAGraphForAllLaunchesAssumesNothing(t *testing.T) {
	g := NewGraph(nil)
	n := g.Length(Slice{0, 4})
	if g.Holds(g.Within(n, Span{Hi: 1 << 31})) || !g.Holds(g.Within(n, Span{Hi: 1 << 62})) || g.Tape(nil).Assumptions() > 0 {
		t.Error("it relies on a launch")
	}
}
