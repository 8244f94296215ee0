package opt_test

import (
	"encoding/binary"
	"fmt"
	"runtime"
	"testing"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt"
	"github.com/weft-gpu/weft/internal/opt/facts"
	"github.com/weft-gpu/weft/internal/target/ptx"
)

// An author writes a kernel as the front end would, with a slice x and a running value v.
type author struct {
	*ir.Builder
	x, v *ir.Value
}

func (a *author) plus(v *ir.Value, k int64) *ir.Value {
	return a.Binary(ir.OpAdd, v, a.Const(ir.I64, k))
}

func (a *author) element(i *ir.Value) *ir.Value {
	length := a.Extract(a.x, 1)
	a.Check(a.Binary(ir.OpLtU, i, length), ir.IndexFault, i, length)
	return a.Index(ir.I64, a.Extract(a.x, 0), i)
}

func (a *author) own(k int64) *ir.Value {
	return a.element(a.plus(a.Indexed(ir.OpGlobalIndex, ir.I64, 0), k))
}

func (a *author) load(p *ir.Value) *ir.Value { return a.Value(ir.OpLoad, ir.I64, p) }

func (a *author) straight(k int64) {
	a.v = a.Binary(ir.OpMul, a.v, a.load(a.own(2*k)))
	a.Do(ir.OpStore, a.own(2*k+1), a.v)
}

func (a *author) branch(k int64) {
	in := a.If(a.Binary(ir.OpLtS, a.v, a.load(a.own(k))), ir.I64)
	a.In(in.Blocks[0], func() { a.Break(in, a.load(a.element(a.v))) })
	a.In(in.Blocks[1], func() { a.Break(in, a.plus(a.v, k)) })
	a.v = in.Result()
}

// exit leaves the rest of the kernel to its else arm.
func (a *author) exit(k int64) {
	in := a.If(a.Binary(ir.OpEq, a.v, a.load(a.own(k))))
	a.Do(ir.OpUnreachable)
	a.In(in.Blocks[0], func() { a.Do(ir.OpReturn) })
	a.Block = in.Blocks[1]
}

func (a *author) loop(k int64) {
	limit := a.load(a.own(k))
	loop := a.Loop([]*ir.Value{a.Zero(ir.I64), a.v}, ir.I64)
	a.In(loop.Blocks[0], func() {
		i, sum := a.Block.Params[0], a.Block.Params[1]
		test := a.If(a.Binary(ir.OpLtS, i, limit))
		a.In(test.Blocks[0], func() { a.Continue(loop, a.plus(i, 1), a.Binary(ir.OpAdd, sum, a.load(a.element(i)))) })
		a.In(test.Blocks[1], func() { a.Break(loop, sum) })
		a.Do(ir.OpUnreachable)
	})
	a.v = loop.Result()
}

// call passes v through a variable, as a pointer method would.
func (a *author) call(k int64) {
	f := ir.NewFunc(fmt.Sprint("f", k), []*ir.Type{ir.Slice, ir.Ptr}, nil)
	callee := author{Builder: ir.NewBuilder(f), x: f.Body.Params[0]}
	callee.v = callee.load(f.Body.Params[1])
	callee.branch(k)
	callee.Do(ir.OpStore, f.Body.Params[1], callee.v)
	callee.Do(ir.OpReturn)

	p := a.Var(ir.I64)
	a.Do(ir.OpStore, p, a.v)
	a.Emit(&ir.Instr{Op: ir.OpCall, Func: f, Args: []*ir.Value{a.x, p}})
	a.v = a.load(p)
}

func (a *author) cut(int64) {
	length := a.Binary(ir.OpSub, a.Extract(a.x, 1), a.v)
	a.x = a.Value(ir.OpMake, ir.Slice, a.element(a.v), length, length)
	a.v = a.load(a.element(a.Zero(ir.I64)))
}

var shapes = map[string]func(*author, int64){
	"straight": (*author).straight, "ifs": (*author).branch, "returns": (*author).exit,
	"loops": (*author).loop, "calls": (*author).call, "subslices": (*author).cut,
}

func longKernel(statement func(*author, int64), n int64) *ir.Kernel {
	f := ir.NewFunc("long", []*ir.Type{ir.Slice}, nil)
	a := &author{Builder: ir.NewBuilder(f), x: f.Body.Params[0]}
	a.v = a.load(a.own(0))
	for k := range n {
		statement(a, k+1)
	}
	a.Do(ir.OpStore, a.own(0), a.v)
	a.Do(ir.OpReturn)
	return &ir.Kernel{Name: "long", Func: f, Params: []ir.Param{{Name: "x", Type: ir.I64, Slice: true}}}
}

func compile(tb testing.TB, k *ir.Kernel) {
	args := binary.LittleEndian.AppendUint64(make([]byte, 8), 1<<20)
	flat, err := opt.Flatten(k, opt.Debug{})
	if err != nil {
		tb.Fatal(err)
	}
	p, err := opt.Optimize(flat, opt.Request{Launch: &facts.Launch{Grid: [3]int{2, 1, 1}, Block: [3]int{32, 1, 1}, Args: args}})
	if err != nil {
		tb.Fatal(err)
	}
	m := ptx.NewModule(90)
	m.Add(k.Name, p, func(*ir.Pos) (string, int) { return "", 0 })
	_ = m.String()
}

// Allocation stands in for time, which a loaded machine distorts. BenchmarkCompile shows the time.
func TestTenTimesTheKernelIsTenTimesTheWork(t *testing.T) {
	work := func(k *ir.Kernel) (objects, bytes float64) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		compile(t, k)
		runtime.ReadMemStats(&after)
		return float64(after.Mallocs - before.Mallocs), float64(after.TotalAlloc - before.TotalAlloc)
	}
	for name, statement := range shapes {
		objects, bytes := work(longKernel(statement, 30))
		moreObjects, moreBytes := work(longKernel(statement, 300))
		if moreObjects > 13*objects || moreBytes > 16*bytes {
			t.Errorf("%s: %.1f times the allocations and %.1f times the bytes", name, moreObjects/objects, moreBytes/bytes)
		}
	}
}

func BenchmarkCompile(b *testing.B) {
	for name, statement := range shapes {
		for _, n := range []int64{100, 1000} {
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				k := longKernel(statement, n)
				for b.Loop() {
					compile(b, k)
				}
			})
		}
	}
}
