package tensor_test

import (
	"errors"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/tensor"
)

// A model is a line to fit, with dropout on its input.
type model struct{ x, y, w, loss T }

func newModel(c *tensor.Context) *model {
	c.Seed(5)
	return &model{x: random(c, 1, 16, 8).Keep(), y: random(c, 2, 16, 2).Keep(), w: random(c, 3, 2, 8).Param()}
}

func (m *model) differentiate() {
	loss := tensor.Linear(tensor.Dropout(m.x, 0.25), m.w, nil).Sub(m.y).Square().Mean()
	loss.Backward()
	m.loss = loss.Keep()
}

func (m *model) descend() { m.w.Set(m.w.Sub(m.w.Grad().Scale(0.05))) }

func TestAStepReturnsItsMemory(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	each(t, func(t *testing.T, c *tensor.Context) {
		m := newModel(c)
		var inUse []int
		for range 3 {
			c.Step(func() {
				m.w.ZeroGrad()
				m.differentiate()
				m.w.Exp().Sum().Keep().Free() // a tape that no gradient passes
				m.descend()
				m.loss.Free()
			})
			inUse = append(inUse, c.Stream().Device().MemoryStats().InUse)
		}
		if slices.Max(inUse) != inUse[0] {
			t.Errorf("the bytes in use after each step are %v", inUse)
		}
	})
}

func TestTheCollectorFreesTensorsOutsideSteps(t *testing.T) {
	c := debugContext(t)
	dev := c.Stream().Device()
	before := dev.MemoryStats().InUse
	want(t, random(c, 1, 1000).Param().Exp().Scale(0).Sum(), 0)
	for start := time.Now(); dev.MemoryStats().InUse > before; runtime.GC() {
		if dev.Trim(); time.Since(start) > 10*time.Second {
			t.Fatalf("%d bytes are in use, and were %d", dev.MemoryStats().InUse, before)
		}
	}
	runtime.KeepAlive(c)
}

func TestGraphsRepeatSteps(t *testing.T) {
	type plan struct{ captured, between func(m *model) }
	each(t, func(t *testing.T, c *tensor.Context) {
		for name, p := range map[string]plan{
			"zeroed first": {func(m *model) { m.w.ZeroGrad(); m.differentiate(); m.descend() }, func(*model) {}},
			"zeroed last":  {func(m *model) { m.differentiate(); m.descend(); m.w.ZeroGrad() }, func(*model) {}},
			"accumulated":  {(*model).differentiate, func(m *model) { m.descend(); m.w.ZeroGrad() }},
		} {
			train := func(m *model, step func()) (trace []float64) {
				var losses []T
				for i := range 4 {
					m.x.Set(random(c, uint64(i), 16, 8))
					step()
					if losses = append(losses, m.loss.Scale(2)); i%2 == 1 {
						p.between(m)
					}
				}
				return append(values(t, tensor.Stack(0, losses...)), values(t, m.w)...)
			}
			eager := newModel(c)
			expected := train(eager, func() { c.Step(func() { p.captured(eager) }) })

			m := newModel(c)
			first, start := m.w.Neg(), values(t, m.w)
			g, err := c.Capture(func() { p.captured(m) })
			if err != nil {
				t.Fatal(err)
			}
			if m.w.Grad() != nil {
				t.Errorf("%s: capturing gave a gradient", name)
			}
			if got := train(m, g.Launch); !slices.Equal(got, expected) {
				t.Errorf("%s: the graph gives\n%v, and the steps\n%v", name, got, expected)
			}
			want(t, first.Neg(), start...)
			g.Close()
		}
	})
}

func TestCaptureReturnsMistakes(t *testing.T) {
	c := debugContext(t)
	x := floats(c, 1, 2)
	if _, err := c.Capture(func() { x.Add(floats(c, 1, 2, 3)) }); err == nil {
		t.Error("a shape mistake was captured")
	}
	if _, err := c.Capture(func() { _, _ = x.Sum().Item() }); err == nil {
		t.Error("a wait was captured")
	}
	want(t, x.Sum(), 3)
}

func TestTrainingGoesOnAfterRunningOutOfMemory(t *testing.T) {
	dev, err := weft.OpenNamed("debug", weft.MemoryLimit(1<<16))
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	c := tensor.NewContext(dev.NewStream())
	w := floats(c, 1, 2).Param()
	step := func(rows int) {
		c.Step(func() {
			w.ZeroGrad()
			c.Full(tensor.Float32, 1, rows, 2).MatMul(w).Sum().Backward()
		})
	}
	step(1 << 16)
	if err := c.Stream().Sync(); !errors.Is(err, weft.ErrOutOfMemory) {
		t.Fatal(err)
	}
	c.Stream().Reset()
	step(3)
	want(t, w.Grad(), 3, 3)
}

func TestAGraphNeedsTheGradientsThatItWasCapturedWith(t *testing.T) {
	c := debugContext(t)
	w := floats(c, 1).Param()
	update := func() {
		if g := w.Grad(); g != nil {
			w.Set(w.Sub(g))
		}
		w.ZeroGrad()
	}
	without, err := c.Capture(update)
	w.Sum().Backward()
	with, errWith := c.Capture(update)
	if err := errors.Join(err, errWith); err != nil {
		t.Fatal(err)
	}
	refused := func(g *tensor.Graph) {
		t.Helper()
		if g.Launch(); c.Stream().Sync() == nil {
			t.Error("the launch did not fail")
		}
		c.Stream().Reset()
	}
	refused(without)
	with.Launch()
	refused(with)
	without.Launch()
	want(t, w, 0)
}

func TestACaptureLeavesEarlierTapesAlone(t *testing.T) {
	for _, launches := range []int{0, 3} {
		c := debugContext(t)
		w := floats(c, 3).Param()
		loss := w.Square().Sum()
		g, err := c.Capture(func() { w.Set(w.AddScalar(1)) })
		if err != nil {
			t.Fatal(err)
		}
		for range launches {
			g.Launch()
		}
		loss.Backward()
		want(t, w.Grad(), 6)
		want(t, w, float64(3+launches))
	}
}

func TestASkippedWriteLosesNothing(t *testing.T) {
	c := debugContext(t)
	w := floats(c, 3).Param()
	best := w.Detach().Clone()
	w.Sum(5)
	w.Set(c.Scalar(0))
	c.Stream().Reset()
	want(t, tensor.Concat(0, w, best), 3, 3)
}

func TestCloseFreesTapes(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	c := debugContext(t)
	loss := floats(c, 1, 2).Param().Exp().Keep().Sum()
	c.Close()
	if stats := c.Stream().Device().MemoryStats(); stats.InUse != 0 {
		t.Errorf("%d bytes are in use", stats.InUse)
	}
	runtime.KeepAlive(loss)
}

func TestSetBetweenViewsOfOneSlice(t *testing.T) {
	each(t, func(t *testing.T, c *tensor.Context) {
		const n = 1000
		data := make([]float32, n+1)
		for i := range data {
			data[i] = float32(i)
		}
		shared := weft.Upload(c.Stream(), data)
		defer shared.Free()
		early, late := tensor.View(c, shared.Slice(0, n)), tensor.View(c, shared.Slice(1, n+1))
		expected := values(t, early)
		late.Set(early)
		want(t, late, expected...)
	})
}
