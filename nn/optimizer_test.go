package nn_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/internal/lib/libtest"
	"github.com/weft-gpu/weft/internal/torchtest"
	"github.com/weft-gpu/weft/nn"
	"github.com/weft-gpu/weft/tensor"
)

type params = map[string]*tensor.Tensor

func TestOptimizersAgreeWithPyTorch(t *testing.T) {
	decays := func(_ string, p *tensor.Tensor) bool { return p.Len()%2 == 1 }
	cases := []struct {
		rule     string
		settings map[string]any
		clip     float64
		make     func(params) *nn.Optimizer
	}{
		{"AdamW", map[string]any{"weight_decay": 0}, 0, func(p params) *nn.Optimizer { return nn.NewAdamW(p, nn.AdamWConfig{}) }},
		{"AdamW", map[string]any{"weight_decay": 0.3, "betas": []float64{0.8, 0.95}, "eps": 0.01}, 100, func(p params) *nn.Optimizer {
			return nn.NewAdamW(p, nn.AdamWConfig{WeightDecay: 0.3, Betas: [2]float64{0.8, 0.95}, Epsilon: 0.01, Decays: decays, ClipNorm: 100, LossScale: 1024})
		}},
		{"SGD", map[string]any{}, 0, func(p params) *nn.Optimizer { return nn.NewSGD(p, nn.SGDConfig{}) }},
		{"SGD", map[string]any{"momentum": 0.9}, 0, func(p params) *nn.Optimizer { return nn.NewSGD(p, nn.SGDConfig{Momentum: 0.9}) }},
		{"SGD", map[string]any{"momentum": 0.9, "nesterov": true, "weight_decay": 0.3}, 100, func(p params) *nn.Optimizer {
			return nn.NewSGD(p, nn.SGDConfig{Momentum: 0.9, Nesterov: true, WeightDecay: 0.3, Decays: decays, ClipNorm: 100})
		}},
	}
	// More parameters than a launch takes, and one that takes several blocks. The limit on the norm binds from the third step.
	sizes, rates := []int{3, 257, 1, 4099, 2, 5, 31, 8, 256, 7}, []float64{0.01, 0.02, 0.005, 0.01}
	const rests = 2
	onEach(t, func(t *testing.T, c *tensor.Context) {
		for _, test := range cases {
			named, list, decayed := params{"empty": c.Zeros(tensor.Float32, 0).Param()}, []*tensor.Tensor{}, []bool{}
			for i, n := range sizes {
				p := random(c, uint64(i), n).Param()
				named[fmt.Sprint(i)], list, decayed = p, append(list, p), append(decayed, decays("", p))
			}
			want := torchtest.Torch(t, torchtest.Call{Function: "training.optimise", Inputs: arrays(t, list...), Settings: map[string]any{
				"rule": test.rule, "settings": test.settings, "decays": decayed, "clip": test.clip, "rates": rates, "rests": rests,
			}}).Outputs
			opt := test.make(named)
			for step, rate := range rates {
				opt.SetRate(rate)
				c.Step(func() {
					opt.ZeroGrad()
					opt.Backward(named["empty"].Sum())
					for i, p := range list {
						if i != 1 || step >= rests {
							opt.Backward(p.Scale(float64(step + 1)).Sin().Sum())
						}
					}
					opt.Step()
					if test.clip != 0 {
						torchtest.Close(t, "the norm", values(t, opt.GradNorm()), want[len(list)][step:step+1], 1e-5)
					}
				})
			}
			for i, p := range list {
				torchtest.Close(t, fmt.Sprint(test.rule, test.settings, " parameter ", i), values(t, p), want[i], 2e-5)
			}
		}
	})
}

func TestSchedulesAgreeWithPyTorch(t *testing.T) {
	const steps = 15
	want := torchtest.Torch(t, torchtest.Call{Function: "training.schedules", Settings: map[string]any{"steps": steps}}).Outputs
	cosine := nn.Warmup(4, nn.CosineDecay(0.5, 0.1, steps-5))
	for i, schedule := range []nn.Schedule{cosine, nn.LinearDecay(0.5, 0.1, 7), nn.StepDecay(0.5, 0.1, 3)} {
		got := make([]float64, steps)
		for step := range got {
			got[step] = schedule(step)
		}
		torchtest.Close(t, fmt.Sprint("schedule ", i), got, want[i], 1e-12)
	}
	if got := cosine(1000); got != 0.1 {
		t.Errorf("past its end, the cosine gives %v", got)
	}
}

// A run is a small regression with dropout, so that it depends on the random numbers too.
type run struct {
	c     *tensor.Context
	model nn.Sequential
	opt   *nn.Optimizer
	loss  *tensor.Tensor
}

func newRun(c *tensor.Context) *run {
	r := &run{c: c, model: nn.Sequential{nn.NewLinear(c, 4, 8), &nn.Dropout{Rate: 0.25}, nn.NewLinear(c, 8, 1)}}
	r.opt = nn.NewAdamW(nn.Parameters(r.model), nn.AdamWConfig{Rate: 0.01, WeightDecay: 0.1, ClipNorm: 0.5, LossScale: 8})
	return r
}

func (r *run) step() {
	r.opt.ZeroGrad()
	r.loss = r.model.Forward(random(r.c, 1, 6, 4)).AddScalar(-1).Square().Mean()
	r.opt.Backward(r.loss)
	r.opt.Step()
	r.loss.Keep()
}

func TestACapturedStepTrainsAlike(t *testing.T) {
	onEach(t, func(t *testing.T, c *tensor.Context) {
		direct, replayed := newRun(c), newRun(newContext(t, c.Stream().Device()))
		g, err := replayed.c.Capture(replayed.step)
		must(t, err)
		defer g.Close()
		for step := range 5 {
			direct.opt.SetRate(0.1 / float64(step+1))
			replayed.opt.SetRate(0.1 / float64(step+1))
			c.Step(direct.step)
			g.Launch()
			wantValues(t, "the graph's loss", replayed.loss, values(t, direct.loss)...)
			wantValues(t, "the graph's norm", replayed.opt.GradNorm(), values(t, direct.opt.GradNorm())...)
		}
	})
}

func TestLossScaling(t *testing.T) {
	onEach(t, func(t *testing.T, c *tensor.Context) {
		// The gradient passes through float16, whose greatest value is just under 2¹⁶.
		p := c.Zeros(tensor.Float32, 1).Param()
		opt := nn.NewAdamW(params{"p": p}, nn.AdamWConfig{Rate: 0.5, LossScale: 1 << 17})
		g, err := c.Capture(func() {
			opt.ZeroGrad()
			opt.Backward(p.To(tensor.Float16).To(tensor.Float32).Sum())
			opt.Step()
		})
		must(t, err)
		defer g.Close()
		for _, scale := range []float64{1 << 16, 1 << 15} {
			g.Launch()
			wantValues(t, "the norm", opt.GradNorm(), math.Inf(1))
			wantValues(t, "the scale", opt.LossScale(), scale)
			wantValues(t, "p after an overflow", p, 0)
		}
		g.Launch()
		wantValues(t, "the norm", opt.GradNorm(), 1)
		torchtest.Close(t, "p after what must count as its first step", values(t, p), []float64{-0.5}, 1e-6)
		if !lib.OnCPU(c.Stream()) && !lib.OnGPU(c.Stream()) {
			return // the interpreters are too slow for the rest
		}
		for range 1998 {
			g.Launch()
		}
		wantValues(t, "the scale after 1999 good steps", opt.LossScale(), 1<<15)
		g.Launch()
		wantValues(t, "the scale after 2000", opt.LossScale(), 1<<16)
	})
}

func TestOptimizerMistakes(t *testing.T) {
	c := onOne(t)
	p := random(c, 1, 2, 3).Param()
	one := params{"p": p}
	for want, mistake := range map[string]func(){
		"h has bfloat16":      func() { nn.NewAdamW(params{"h": p.Detach().To(tensor.BFloat16).Param()}, nn.AdamWConfig{}).Step() },
		"x is no parameter":   func() { nn.NewSGD(params{"x": p.Detach()}, nn.SGDConfig{}).Step() },
		"not contiguous":      func() { nn.NewSGD(params{"t": p.T()}, nn.SGDConfig{}) },
		"p and row share":     func() { nn.NewSGD(params{"p": p, "row": p.Select(0, 1)}, nn.SGDConfig{}) },
		"different contexts":  func() { nn.NewSGD(params{"p": p, "q": random(onOne(t), 1, 2).Param()}, nn.SGDConfig{}) },
		"Betas[1] is 1":       func() { nn.NewAdamW(one, nn.AdamWConfig{Betas: [2]float64{0.9, 1}}) },
		"ClipNorm is -1":      func() { nn.NewAdamW(one, nn.AdamWConfig{ClipNorm: -1}) },
		"Nesterov needs one":  func() { nn.NewSGD(one, nn.SGDConfig{Nesterov: true}) },
		"the rate is NaN":     func() { nn.NewSGD(one, nn.SGDConfig{}).SetRate(math.NaN()) },
		"loss was not scaled": func() { nn.NewSGD(one, nn.SGDConfig{LossScale: 2}).Step() },
		"measured only":       func() { nn.NewSGD(one, nn.SGDConfig{}).GradNorm() },
	} {
		mistake()
		libtest.WantFailure(t, c.Stream(), want)
	}
	wantPanic(t, "no parameters", func() { nn.NewSGD(nil, nn.SGDConfig{}) })

	opt := nn.NewSGD(one, nn.SGDConfig{})
	_, err := c.Capture(func() { opt.SetRate(1) })
	wantError(t, err, "SetRate", "between the launches")
	_, err = c.Capture(func() { nn.NewSGD(one, nn.SGDConfig{}) })
	wantError(t, err, "NewSGD", "make it beforehand")
}

func TestEachStepNeedsAScaledLoss(t *testing.T) {
	dev, err := weft.OpenNamed("debug")
	must(t, err)
	defer dev.Close()
	c := tensor.NewContext(dev.NewStream())
	w := c.Full(tensor.Float32, 1, 2).Param()
	opt := nn.NewSGD(nn.Parameters([]any{w}), nn.SGDConfig{Rate: 0.1, LossScale: 1024})
	opt.Backward(w.Sum())
	opt.Step()
	must(t, c.Stream().Sync())
	w.Sum().Backward()
	if opt.Step(); c.Stream().Sync() == nil {
		t.Error("a step took gradients that were not scaled")
	}
	c.Stream().Reset()
}

// A gradient that lasts from one launch to the next must not lie where the step's temporaries do.
func TestACapturedStepKeepsItsGradients(t *testing.T) {
	onEach(t, func(t *testing.T, c *tensor.Context) {
		train := func(captured, zeroed bool) []float64 {
			c.Seed(1)
			model := nn.Sequential{nn.NewLinear(c, 8, 8), nn.Func((*tensor.Tensor).Tanh), nn.NewLinear(c, 8, 8), nn.Func((*tensor.Tensor).Tanh), nn.NewLinear(c, 8, 8)}
			opt, x := nn.NewSGD(nn.Parameters(model), nn.SGDConfig{Rate: 0.1}), random(c, 1, 8, 8)
			step := func() {
				opt.Backward(model.Forward(x).Square().Mean())
				if opt.Step(); zeroed {
					opt.ZeroGrad()
				}
			}
			launch := func() { c.Step(step) }
			if captured {
				g, err := c.Capture(step)
				must(t, err)
				defer g.Close()
				launch = g.Launch
			}
			for range 3 {
				launch()
			}
			return values(t, model.Forward(x))
		}
		for _, zeroed := range []bool{true, false} {
			torchtest.Close(t, "the outputs after a graph's steps", train(true, zeroed), train(false, zeroed), 1e-6)
		}
	})
}

func TestAWeightThatWasReplacedByAResultIsRefused(t *testing.T) {
	c := onOne(t)
	model := struct {
		*nn.Linear
		Latest *tensor.Tensor
	}{Linear: nn.NewLinear(c, 2, 2)}
	model.Latest = model.Forward(random(c, 1, 3, 2))
	if got := nn.Parameters(model); len(got) != 2 {
		t.Errorf("with an output in the model, the parameters are %v", got)
	}
	model.Weight = model.Weight.Scale(0.1)
	nn.NewSGD(nn.Parameters(model), nn.SGDConfig{})
	libtest.WantFailure(t, c.Stream(), "weight is no parameter")
}
