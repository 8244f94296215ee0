package export

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/internal/core"
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt/facts"
)

// A quiz holds calls of testdata/replay.py's functions, and Go's answers.
type quiz struct {
	calls [][]any
	want  []string
}

func (q *quiz) add(want string, call ...any) {
	q.calls, q.want = append(q.calls, call), append(q.want, want)
}

func (q *quiz) check(t *testing.T) {
	t.Helper()
	cmd := python(t, "json", "testdata/replay.py")
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(must(json.Marshal(q.calls))), &stderr
	out, err := cmd.Output()
	var got []string
	if err != nil || json.Unmarshal(out, &got) != nil || len(got) != len(q.want) {
		t.Fatalf("%v\n%s", err, &stderr)
	}
	failures := 0
	for i := 0; i < len(got) && failures < 5; i++ {
		if got[i] != q.want[i] {
			failures++
			t.Errorf("%.3000s\nPython: %s\nGo:     %s", must(json.Marshal(q.calls[i])), got[i], q.want[i])
		}
	}
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// edgy favours small numbers and those around powers of two.
func edgy(r *rand.Rand) int64 {
	return pick(r, r.Int64N(9), r.Int64N(70), 1<<r.IntN(64)+r.Int64N(3)-1, r.Int64()>>r.IntN(64), r.Int64N(99)<<r.IntN(12)) * pick[int64](r, 1, 1, -1)
}

func edgyBits(r *rand.Rand, t *ir.Type) int64 {
	if !t.IsFloat() || r.IntN(4) == 0 {
		return ir.Normalize(t, pick(r, edgy(r), edgy(r), int64(r.Uint64())))
	}
	x := pick(r, float64(edgy(r)), float64(edgy(r))/2, float64(edgy(r))/1e7, pick(r, math.Inf(1), math.Inf(-1), math.NaN(), math.Copysign(0, -1), 3e38))
	return ir.Eval(ir.OpFConv, ir.F64, t, int64(math.Float64bits(x)), 0, 0)
}

func joined[T any](numbers ...T) string { return strings.Trim(fmt.Sprint(numbers), "[]") }

// addPlays asks about each launch, and returns how many pass the guards.
func (q *quiz) addPlays(tape *facts.Tape, launches []*facts.Launch) (passed int) {
	var want []string
	for _, l := range launches {
		if tape.Play(l) == facts.Wrong {
			want = append(want, "wrong")
			continue
		}
		var outputs []int64
		for i := range tape.Outputs() {
			outputs = append(outputs, tape.Output(i))
		}
		want, passed = append(want, joined(outputs...)), passed+1
	}
	q.add(strings.Join(want, "\n"), "play", tape.Portable(), launches)
	return passed
}

var integers = []*ir.Type{ir.I8, ir.I16, ir.I32, ir.I64}

// signature returns types that op may have.
func signature(r *rand.Rand, op ir.Op) (from, to *ir.Type) {
	integer, float := pick(r, integers...), pick(r, ir.F32, ir.F64)
	switch {
	case op >= ir.OpAnd && op <= ir.OpXor && r.IntN(4) == 0:
		return ir.Bool, ir.Bool
	case op <= ir.OpReverseBits:
		return integer, integer
	case op.IsIntCompare():
		return integer, ir.Bool
	case op <= ir.OpFLe:
		return float, ir.Bool
	case op == ir.OpTrunc:
		return ir.I64, pick(r, integers[:3]...)
	case op == ir.OpSExt || op == ir.OpZExt:
		return pick(r, integers[:3]...), ir.I64
	case op == ir.OpSToF || op == ir.OpUToF:
		return integer, float
	case op == ir.OpFToS || op == ir.OpFToU:
		return float, integer
	case op == ir.OpFConv:
		return float, pick(r, ir.F32, ir.F64)
	case op == ir.OpBitcast && r.IntN(2) == 0:
		return float, ir.Int(float.Size)
	case op == ir.OpBitcast:
		return ir.Int(float.Size), float
	}
	return float, float
}

func TestPythonComputesAsTheIRDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var q quiz
	for op := ir.OpAdd; op.IsArithmetic(); op++ {
		if !playable(facts.PortableNode{Op: op.String()}) {
			continue
		}
		for range 500 {
			from, to := signature(r, op)
			x, y := edgyBits(r, from), edgyBits(r, from)
			bits := ir.Eval(op, from, to, x, y, 0)
			want := fmt.Sprint(bits)
			if to.IsFloat() && math.IsNaN(ir.FloatValue(to, bits)) {
				want = "NaN"
			}
			q.add(want, "evaluate", op.String(), from.String(), to.String(), x, y)
		}
	}
	q.check(t)
}

// randomTape has every kind of node, and outputs that show both ends of each and its low zeros.
func randomTape(r *rand.Rand, l *facts.Launch) *facts.Tape {
	g := facts.NewGraph(l)
	a, b := facts.Slice{Offset: 0, ElemSize: 4}, facts.Slice{Offset: 16, ElemSize: 1}
	pool := map[*ir.Type][]facts.Ref{
		ir.I64:  {g.Length(a), g.Length(b), g.Address(a), g.Grid(0), g.Block(1), g.Extent(2), g.Below(g.Extent(0))},
		ir.Bool: {g.Disjoint(a, b), g.Scalar(ir.Bool, 48), g.Const(facts.Any(ir.Bool)), g.Apply(ir.OpLtU, ir.Ptr, ir.Bool, g.Address(a), g.Address(b))},
	}
	for _, t := range integers {
		x, y := g.Scalar(t, 32), g.Scalar(t, 40)
		pool[t] = append(pool[t], x, y, g.Join(x, y), g.Join(x, g.Int(0)), g.Join(y, g.Int(r.Int64N(9))), g.Const(facts.Any(t)))
	}
	var outputs []facts.Ref
	for range 30 {
		op := pick(r, ir.OpAdd+ir.Op(r.IntN(int(ir.OpLeU))), ir.OpAdd+ir.Op(r.IntN(int(ir.OpLeU))), pick(r, ir.OpTrunc, ir.OpSExt, ir.OpZExt))
		from, to := signature(r, op)
		x, y, z := pick(r, pool[from]...), pick(r, pool[from]...), pick(r, pool[from]...)
		comparison := ir.OpEq + ir.Op(r.IntN(6))
		var made facts.Ref
		switch kind := r.IntN(16); {
		case kind < 8:
			made = g.Apply(op, from, to, x, y)
		case kind == 8:
			made, to = pick(r, g.Single(x), g.Within(x, facts.Span{Lo: -r.Int64N(99), Hi: edgy(r), Zeros: uint8(r.IntN(3))})), ir.Bool
		case kind == 9:
			magic, shift := g.Reciprocal(x)
			made, to = pick(r, magic, shift), ir.I64
		default:
			limit := facts.Any(from)
			made, to = pick(r, g.Select(pick(r, pool[ir.Bool]...), x, y), g.Join(x, y), g.Meet(x, y), g.Passed(comparison, x, y),
				g.Given(comparison, false, x, y), g.Given(comparison, true, x, y), g.Induction(from, x, g.Join(x, y), z),
				g.Stretch(x, y, pick(r, limit.Lo, limit.Hi), pick(r, limit.Lo, limit.Hi))), from
		}
		if pool[to] = append(pool[to], made); to == ir.Bool && r.IntN(4) == 0 {
			g.Holds(made)
		}
		aligned := facts.Span{Lo: math.MinInt64, Hi: math.MaxInt64, Zeros: uint8(1 + r.IntN(5))}
		outputs = append(outputs, made, g.Binary(ir.OpSub, g.Int(-1), made), g.Within(made, aligned))
	}
	return g.Tape(outputs)
}

func TestPythonPlaysRandomTapes(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	var q quiz
	for range 600 {
		var launches []*facts.Launch
		for range 8 {
			side := func() [3]int { return [3]int{1 + r.IntN(1024), 1 + r.IntN(64), 1 << r.IntN(10)} }
			l := &facts.Launch{Grid: side(), Block: side(), Extent: side()}
			for _, word := range []int64{r.Int64N(200), r.Int64N(30), r.Int64N(200), r.Int64N(90), edgy(r), edgy(r), r.Int64N(2)} {
				l.Args = binary.LittleEndian.AppendUint64(l.Args, uint64(word))
			}
			launches = append(launches, l)
		}
		q.addPlays(randomTape(r, launches[0]), launches)
	}
	q.check(t)
}

func TestPythonPlaysTheKernelsTapes(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	var q quiz
	passed, all := 0, 0
	for _, k := range slices.Concat(typed(t, examplePath).Kernels, typed(t, oddPath).Kernels) {
		op, refusal := newOperator(k)
		if refusal != nil {
			continue
		}
		for _, v := range op.Variants {
			var launches []*facts.Launch
			for range 12 {
				e := pick(r, examplesFor(k.IR, v.Over, pick(r, 1, 1, 2))...)
				e.length = max(0, pick(r, e.length, e.length, e.length-1, e.length+1, 1<<31+r.IntN(3)-1, 0))
				e.integer = pick(r, e.integer, e.integer, e.integer+1, int(edgy(r)))
				l := e.launch(k.IR, v.Over)
				nudged := *l
				nudged.Args = slices.Clone(l.Args)
				nudged.Args[r.IntN(len(l.Args)/8)*8+pick(r, 0, 0, 3)] += byte(1 << r.IntN(7))
				launches = append(launches, l, &nudged)
			}
			passed, all = passed+q.addPlays(v.program.Guards, launches), all+len(launches)
		}
	}
	if passed < all/5 || passed > all*4/5 {
		t.Errorf("%d of %d launches pass their guards, which leaves one answer barely tested", passed, all)
	}
	q.check(t)
}

func describe(config core.Config) string {
	c := reflect.ValueOf(config)
	if err := c.FieldByName("err"); !err.IsNil() {
		return err.Elem().Elem().Field(0).String()
	}
	if c.FieldByName("grid").Index(0).Int() == 0 {
		return "empty"
	}
	return strings.NewReplacer("[", "", "]", "").Replace(fmt.Sprint(c.FieldByName("grid"), c.FieldByName("block"), c.FieldByName("extent")))
}

func TestPythonShapesLaunchesAsWeftDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	size := func() int { return pick(r, 1, 1, r.IntN(5), r.IntN(40), r.IntN(300), int(edgy(r))) }
	var q quiz
	for range 3000 {
		blocks, threads, n := [3]int{size(), size(), size()}, [3]int{size(), size(), size()}, make([]int, pick(r, 0, 1, 1, 2, 2, 3, 3, 3, 4))
		cover := []any{threads}
		for i := range n {
			n[i] = size()
			cover = append(cover, n[i])
		}
		q.add(describe(core.Over(n)), "resolve", "over", n)
		q.add(describe(core.Grid(blocks, threads)), "resolve", "grid", []any{blocks, threads})
		q.add(describe(core.Cover(threads, n)), "resolve", "cover", cover)
	}
	q.check(t)
}

func TestPythonWordsPanicsAsGoDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(9, 10))
	const pool = "some text"
	var q quiz
	for _, c := range []struct {
		format string
		kind   *ir.Type
	}{
		{ir.IndexFault, ir.I64}, {ir.SliceLowFault, ir.I64}, {"%u%[ %t%] 100%% é\n%d %d %d %", ir.I64}, {"<%s>%d", ir.I8}, {"(%f%Fi)", ir.F32}, {"(%g%Gi)", ir.F64},
	} {
		for range 500 {
			args := []int64{edgyBits(r, c.kind), edgyBits(r, c.kind), edgyBits(r, c.kind)}
			q.add(ir.Format(c.format, args, pool), "expand", c.format, args, pool)
		}
	}
	q.check(t)
}

// The gap between floats changes at each power of two, and the shortest digits depend on it.
func TestPythonPrintsFloatsAsGoDoes(t *testing.T) {
	var q quiz
	add := func(format string, args ...int64) { q.add(ir.Format(format, args, ""), "expand", format, args, "") }
	for exponent := range int64(1 << 11) {
		add("%g %g %g", exponent<<52-1, exponent<<52, exponent<<52+1)
	}
	for exponent := range int64(1 << 8) {
		if exponent != 127-12 { // 2⁻¹² is the one tie that Go 1.26 rounds to an odd digit
			add("%f %f %f", exponent<<23-1, exponent<<23, exponent<<23+1)
		}
	}
	add("%f %f", 0x15ae43fd, 0x15ae43fe)                                         // by way of float64, the first one's digits read back as the second
	add("%g %g", int64(math.Float64bits(1e23)), int64(math.Float64bits(1e23))+1) // 1e23 lies halfway between them
	q.check(t)
}
