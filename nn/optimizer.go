package nn

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/collective"
	"github.com/weft-gpu/weft/internal/lib"
	"github.com/weft-gpu/weft/nn/internal/update"
	"github.com/weft-gpu/weft/tensor"
)

// AdamWConfig holds the settings of [NewAdamW].
type AdamWConfig struct {
	// Rate is the learning rate, until [Optimizer.SetRate] gives another.
	Rate float64
	// Betas are the shares that the averages of the gradient and of its square keep in a step. Two zeros mean 0.9 and 0.999.
	Betas [2]float64
	// Epsilon is added to the root of the second average. Zero means 1e-8.
	Epsilon float64
	// WeightDecay, times the rate, is the share that a parameter loses in a step.
	WeightDecay float64
	// Decays chooses the parameters that WeightDecay applies to. Nil means all.
	Decays func(name string, p *tensor.Tensor) bool
	// ClipNorm, unless it is zero, limits the Euclidean norm of all the gradients together. They are not written to.
	ClipNorm float64
	// LossScale, unless it is zero, starts dynamic loss scaling, which float16 needs. 65536 is usual. A step whose gradients
	// overflow is skipped and halves the scale, and 2000 good ones in a row double it.
	LossScale float64
	// Group, unless it is nil, makes the training data-parallel: the gradients are averaged over its ranks, which must all make
	// the same calls. With several ranks the constructor waits, gives them rank 0's parameters, and gives each context
	// random numbers of its own. See also [Replicate].
	Group *collective.Group
	// Shard makes each rank of the Group keep only its share of the state, and update only that share of the parameters.
	Shard bool
}

// SGDConfig holds the settings of [NewSGD].
type SGDConfig struct {
	// Rate is the learning rate, until [Optimizer.SetRate] gives another.
	Rate float64
	// Momentum is the share of the last step that the next one keeps.
	Momentum float64
	// Nesterov applies the momentum once more, which looks a step ahead.
	Nesterov bool
	// WeightDecay times a parameter is added to its gradient.
	WeightDecay float64
	// Decays is as in [AdamWConfig].
	Decays func(name string, p *tensor.Tensor) bool
	// ClipNorm and LossScale are as in [AdamWConfig].
	ClipNorm, LossScale float64
	// Group is as in [AdamWConfig].
	Group *collective.Group
	// Shard is as in [AdamWConfig].
	Shard bool
}

// An Optimizer moves float32 parameters against their gradients. All its state is on the device, and no method waits,
// so a step can be captured. Its context frees it.
type Optimizer struct {
	c        *tensor.Context
	params   []optimized
	numbers  *tensor.Tensor // which package update lays out
	clipNorm float64
	scaling  bool
	scaled   bool // Backward has been called since the last Step
	captured bool // a graph calls it
	rule     func(params []update.Param, numbers weft.Slice[float32])
	state    map[string]*tensor.Tensor // for checkpoints
	replica  *replica                  // nil without other ranks
	refused  error                     // why the ranks could not start together
}

type optimized struct {
	name                string
	value, mean, square *tensor.Tensor
	decay               float64
}

// NewAdamW returns Adam with decoupled weight decay, as PyTorch has it, for the result of [Parameters].
func NewAdamW(params map[string]*tensor.Tensor, config AdamWConfig) *Optimizer {
	const op = "nn.NewAdamW"
	betas, epsilon := cmp.Or(config.Betas, [2]float64{0.9, 0.999}), cmp.Or(config.Epsilon, 1e-8)
	o := newOptimizer(op, params, config, fmt.Sprintf("AdamW with Betas %v and Epsilon %v", betas, epsilon))
	s := o.c.Stream()
	lib.Failed(s, op, below("Betas[0]", betas[0], 1), below("Betas[1]", betas[1], 1), finite("Epsilon", epsilon))
	counts := o.c.Zeros(tensor.Int64, len(params)).Keep()
	o.state["steps"] = counts
	for i, name := range sortedNames(params) {
		p := &o.params[i]
		p.mean, p.square = o.average("exp_avg."+name, i), o.average("exp_avg_sq."+name, i)
	}
	o.rule = func(params []update.Param, numbers weft.Slice[float32]) {
		update.AdamW(s, params, tensor.Mutable[int64](counts), numbers, betas, float32(epsilon))
	}
	return o
}

// NewSGD returns stochastic gradient descent, as PyTorch has it, for the result of [Parameters].
func NewSGD(params map[string]*tensor.Tensor, config SGDConfig) *Optimizer {
	const op = "nn.NewSGD"
	o := newOptimizer(op, params, AdamWConfig{
		Rate: config.Rate, WeightDecay: config.WeightDecay, Decays: config.Decays, ClipNorm: config.ClipNorm, LossScale: config.LossScale,
		Group: config.Group, Shard: config.Shard,
	}, fmt.Sprintf("SGD with Momentum %v and Nesterov %v", config.Momentum, config.Nesterov))
	s := o.c.Stream()
	s.Fail(op, finite("Momentum", config.Momentum))
	if config.Nesterov && config.Momentum == 0 {
		s.Fail(op, errors.New("the Momentum is 0, and Nesterov needs one"))
	}
	for i, name := range sortedNames(params) {
		if p := &o.params[i]; config.Momentum != 0 {
			p.mean = o.average("momentum_buffer."+name, i)
		}
	}
	o.rule = func(params []update.Param, numbers weft.Slice[float32]) {
		update.SGD(s, params, numbers, float32(config.Momentum), config.Nesterov)
	}
	return o
}

// newOptimizer reads the settings that both rules have. The ranks of a group compare the others as the text rule.
func newOptimizer(op string, params map[string]*tensor.Tensor, config AdamWConfig, rule string) *Optimizer {
	names := sortedNames(params)
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return params[name] == nil }) {
		panic(op + ": there are no parameters, or one is nil")
	}
	o := &Optimizer{c: params[names[0]].Context(), clipNorm: config.ClipNorm, scaling: config.LossScale != 0}
	lib.Failed(o.c.Stream(), op, checkParameters(o.c, params),
		finite("Rate", config.Rate), finite("WeightDecay", config.WeightDecay), finite("ClipNorm", config.ClipNorm), finite("LossScale", config.LossScale))
	for _, name := range names {
		p := optimized{name: name, value: params[name]}
		if config.Decays == nil || config.Decays(name, p.value) {
			p.decay = config.WeightDecay
		}
		o.params = append(o.params, p)
	}
	numbers := [update.Numbers]float32{update.Rate: float32(config.Rate), update.LossScale: float32(cmp.Or(config.LossScale, 1)), update.Factor: 1}
	o.numbers = tensor.From(o.c, numbers[:]).Keep()
	if !refuseCapture(o.c.Stream(), op, "each launch would start it afresh: make it beforehand") && hasPeers(config.Group) {
		o.refused = o.join(params, config, rule)
		o.c.Stream().Fail(op, o.refused)
	}
	o.state = map[string]*tensor.Tensor{"lr": o.number(update.Rate)}
	if o.scaling {
		o.state[lossScaleName], o.state[streakName] = o.number(update.LossScale), o.number(update.Streak)
	}
	return o
}

func checkParameters(c *tensor.Context, params map[string]*tensor.Tensor) error {
	names, data := sortedNames(params), map[string]weft.Slice[float32]{}
	for _, name := range names {
		switch p := params[name]; {
		case !p.IsParam():
			return fmt.Errorf("%s is no parameter: make it with Param, and change its elements with Set", name)
		case p.Context() != c:
			return fmt.Errorf("%s and %s belong to different contexts", names[0], name)
		case p.DType() != tensor.Float32:
			return fmt.Errorf("%s has %v, and needs float32: for mixed precision, keep it so and compute under Autocast", name, p.DType())
		}
		data[name] = tensor.Mutable[float32](params[name])
	}
	names = slices.DeleteFunc(names, func(name string) bool { return data[name].Len() == 0 })
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(data[a].Address(), data[b].Address()) })
	for i := 1; i < len(names); i++ {
		if a, b := names[i-1], names[i]; lib.Overlap(data[a], data[b]) {
			return fmt.Errorf("%s and %s share their elements, and would move twice: leave one out", a, b)
		}
	}
	return nil
}

func below(name string, x, limit float64) error {
	if !(x >= 0 && x < limit) {
		return fmt.Errorf("%s is %v, and must be from 0 to below %.3g", name, x, limit)
	}
	return nil
}

func finite(name string, x float64) error { return below(name, x, math.MaxFloat32) }

// refuseCapture fails s, and reports true, if the work that was just queued went into a graph.
func refuseCapture(s *weft.Stream, op, remedy string) bool {
	if s.LastNode() < 0 {
		return false
	}
	s.Fail(op, errors.New("it is called within a capture, where "+remedy))
	return true
}

func (o *Optimizer) number(place int) *tensor.Tensor { return o.numbers.Select(0, place) }

// average returns zeros for this rank's share of parameter i.
func (o *Optimizer) average(name string, i int) *tensor.Tensor {
	shape := o.params[i].value.Shape()
	if r := o.replica; r != nil && r.shard {
		shape = []int{r.members[i].shares[r.group.Rank()].len()}
		r.sharded[optimizerPrefix+name] = r.members[i]
	}
	x := o.c.Empty(tensor.Float32, shape...).Keep()
	weft.Clear(o.c.Stream(), tensor.Mutable[float32](x))
	o.state[name] = x
	return x
}

// SetRate sets the learning rate of the steps that are queued from now on. For a captured step, call it between the launches.
func (o *Optimizer) SetRate(rate float64) {
	const op = "nn.Optimizer.SetRate"
	if s := o.c.Stream(); !lib.Failed(s, op, finite("the rate", rate)) {
		o.c.Step(func() { o.number(update.Rate).Set(o.c.Scalar(rate)) })
		refuseCapture(s, op, "the rate would never change: call it between the launches")
	}
}

// ZeroGrad discards the gradients. Call it at the start of a step, so that a graph need not clear them.
func (o *Optimizer) ZeroGrad() {
	for _, p := range o.params {
		p.value.ZeroGrad()
	}
}

// Backward is [tensor.Tensor.Backward] on the loss times the loss scale, if there is one. Several calls add up their gradients.
// With a Group, it also averages the gradients over the ranks, on another stream, as they become ready.
func (o *Optimizer) Backward(loss *tensor.Tensor) {
	if o.replica == nil {
		o.Accumulate(loss)
		return
	}
	o.scale(loss, o.replica.backward)
}

// Accumulate is [Optimizer.Backward] without the other ranks. Call it for all the batches of a step but the last,
// and the ranks exchange their gradients once.
func (o *Optimizer) Accumulate(loss *tensor.Tensor) { o.scale(loss, (*tensor.Tensor).Backward) }

func (o *Optimizer) scale(loss *tensor.Tensor, backward func(*tensor.Tensor)) {
	if o.scaled = true; o.scaling {
		scale := o.number(update.LossScale)
		o.c.Step(func() { backward(loss.Mul(scale)) })
		o.captured = o.captured || o.c.Stream().LastNode() >= 0
		return
	}
	backward(loss)
}

// Step moves the parameters that have a gradient. With a Group, those are the ones that have one on any rank,
// and it first averages the gradients unless [Optimizer.Backward] has.
func (o *Optimizer) Step() {
	s := o.c.Stream()
	if o.scaling && !o.scaled && !o.captured {
		s.Fail("nn.Optimizer.Step", errors.New("the loss was not scaled: with a LossScale, call the optimiser's Backward and not the tensor's"))
	}
	o.scaled = false
	s.Fail("nn.Optimizer.Step", o.refused) // also after a Reset, or each rank would train alone
	if o.replica != nil {
		o.replica.settle(tensor.Mutable[float32](o.number(update.Rate)))
	}
	mutable := func(x *tensor.Tensor) (data weft.Slice[float32]) {
		if x != nil {
			data = tensor.Mutable[float32](x)
		}
		return data
	}
	var params []update.Param
	blocks := 0
	for i, p := range o.params {
		if g := p.value.Grad(); g != nil {
			params = append(params, update.Param{
				Value: mutable(p.value), Grad: tensor.Data[float32](g), Mean: mutable(p.mean), Square: mutable(p.square), Decay: float32(p.decay), Index: i,
			})
			blocks += update.Blocks(g.Len())
		}
	}
	numbers := mutable(o.numbers)
	if o.measures() {
		sums := weft.MakeUninit[float32](s, blocks)
		defer sums.Free()
		update.Decide(s, numbers, update.Squares(s, sums, params, numbers), float32(o.clipNorm), o.scaling)
	}
	if o.replica != nil {
		o.replica.update(params, numbers, o.rule)
		return
	}
	o.rule(params, numbers)
}

func (o *Optimizer) measures() bool { return o.clipNorm != 0 || o.scaling }

// GradNorm returns the norm of the gradients in the latest step, unscaled and before clipping. It is not finite if they overflowed.
// Only an optimiser with a ClipNorm or a LossScale measures it.
func (o *Optimizer) GradNorm() *tensor.Tensor {
	if !o.measures() {
		o.c.Stream().Fail("nn.Optimizer.GradNorm", errors.New("the norm is measured only with a ClipNorm, which may be very large, or a LossScale"))
	}
	return o.copyOf(update.Norm)
}

// LossScale returns what [Optimizer.Backward] now multiplies a loss by.
func (o *Optimizer) LossScale() *tensor.Tensor { return o.copyOf(update.LossScale) }

func (o *Optimizer) copyOf(place int) *tensor.Tensor {
	x := o.c.Empty(tensor.Float32)
	x.Set(o.number(place))
	return x
}
