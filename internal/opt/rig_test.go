package opt_test

//go:generate go run ../../cmd/weft generate

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/core"
	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/host"
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/jit"
	"github.com/weft-gpu/weft/internal/opt"
)

// A rig runs launches on debug and on sim, and shows what they are compiled to. Its devices last, so
// a later launch meets the variants of the earlier ones.
type rig struct {
	*testing.T
	debug, sim, spy *weft.Device
	latest          *opt.Program
}

func newRig(t *testing.T) *rig {
	t.Setenv("WEFT_VERIFY", "1")
	r := &rig{T: t}
	compiler := jit.NewCompiler(opt.Target{CoarsenFrom: 64}, func(_ *device.Kernel, p *opt.Program) (*opt.Program, error) { return p, nil })
	spy := host.New(device.Info{Name: "spy"}, func(_ context.Context, l *device.Launch) (err error) {
		r.latest, err = compiler.Prepare(l, &jit.Call{})
		return err
	})
	r.spy = (*weft.Device)(core.NewDevice(spy, core.Options{MemoryLimit: math.MaxInt}))
	var errs [2]error
	r.debug, errs[0] = weft.OpenNamed("debug")
	r.sim, errs[1] = weft.OpenNamed("sim")
	if err := errors.Join(errs[:]...); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(r.debug.Close(), r.sim.Close(), r.spy.Close()); err != nil {
			t.Error(err)
		}
	})
	return r
}

type (
	ints   = weft.Slice[int32]
	script = func(s *weft.Stream, x, y ints)
)

// An outcome is a launch's program, and its panic's message if it had one.
type outcome struct {
	*testing.T
	*opt.Program
	message string
}

// run gives launch two aligned slices of n elements, x[i] = i and y[i] = -i. They must end alike on debug
// and on sim, or else the two must panic alike.
func (r *rig) run(n int, launch script) outcome {
	r.Helper()
	type ending struct {
		data    []int32
		line    int
		message string
	}
	play := func(dev *weft.Device) ending {
		r.Helper()
		s := dev.NewStream()
		defer s.Close()
		second := (n + 3) &^ 3
		data := make([]int32, second+n)
		for i := range n {
			data[i], data[second+i] = int32(i), int32(-i)
		}
		both := weft.Upload(s, data)
		launch(s, both.Slice(0, n), both.Slice(second, second+n))
		data, err := weft.Download(s, both)
		if p, ok := errors.AsType[*weft.KernelPanic](err); ok {
			return ending{line: p.Line, message: p.Message}
		} else if err != nil {
			r.Fatalf("%s: %v", dev.Name(), err)
		}
		return ending{data: data}
	}
	want, got := play(r.debug), play(r.sim)
	play(r.spy)
	if got.line != want.line || got.message != want.message || !slices.Equal(got.data, want.data) {
		r.Fatalf("sim gives %v\ndebug gives %v\n%s", got, want, r.latest.Func)
	}
	return outcome{r.T, r.latest, got.message}
}

// A feature is a kind of instruction.
type feature struct {
	name  string
	match func(*ir.Instr) bool
}

func op(op ir.Op) feature {
	return feature{op.String(), func(in *ir.Instr) bool { return in.Op == op }}
}

func flagged(op ir.Op, flag ir.Flags) feature {
	return feature{"flagged " + op.String(), func(in *ir.Instr) bool { return in.Op == op && in.Flags&flag != 0 }}
}

var (
	checks    = op(ir.OpCheck)
	readOnly  = flagged(ir.OpLoad, ir.ReadOnly)
	divisions = feature{"division", func(in *ir.Instr) bool { return in.Op >= ir.OpDivS && in.Op <= ir.OpRemU }}
	wideMath  = feature{"64-bit arithmetic", func(in *ir.Instr) bool { return in.Op <= ir.OpLeU && in.Args[0].Type == ir.I64 }}
	wideLoops = feature{"64-bit loop", func(in *ir.Instr) bool {
		return in.Op == ir.OpLoop && slices.Contains(ir.Types(in.Args), ir.I64)
	}}
	vectorLoads  = feature{"vector load", func(in *ir.Instr) bool { return in.Op == ir.OpLoad && in.Result().Type.HasParts() }}
	vectorStores = feature{"vector store", func(in *ir.Instr) bool { return in.Op == ir.OpStore && in.Args[1].Type.HasParts() }}
	freeLoops    = feature{"loop that loads without checks", func(in *ir.Instr) bool {
		return in.Op == ir.OpLoop && count(in.Blocks[0], op(ir.OpLoad)) > 0 && count(in.Blocks[0], checks) == 0
	}}
)

func count(b *ir.Block, f feature) (n int) {
	for in := range b.All() {
		if f.match(in) {
			n++
		}
	}
	return n
}

func (o outcome) expect(present bool, features ...feature) outcome {
	o.Helper()
	for _, f := range features {
		if n := count(o.Func.Body, f); n > 0 != present {
			o.Errorf("%d of %q in\n%s", n, f.name, o.Func)
		}
	}
	return o
}

func (o outcome) has(features ...feature) outcome {
	o.Helper()
	return o.expect(true, features...)
}

func (o outcome) lacks(features ...feature) outcome {
	o.Helper()
	return o.expect(false, features...)
}

func (o outcome) panics(message string) outcome {
	o.Helper()
	if o.message != "runtime error: "+message {
		o.Errorf("the panic is %q, want %q", o.message, message)
	}
	return o
}

var single = weft.Over(1)

func block(threads int) weft.Config { return weft.Grid(weft.Dim{X: 1}, weft.Dim{X: threads}) }

func from(x ints, lo int) ints { return x.Slice(lo, x.Len()) }
