package tensor

import (
	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/core"
	"github.com/weft-gpu/weft/internal/gradient"
)

// A parameter keeps its gradient at one address, for the sake of graphs.
type parameter struct {
	grad  *storage // it has no value before the first gradient
	state gradient.State
}

// Param returns a copy of x that [Tensor.Backward] gives a gradient to. It outlives every step, as with [Tensor.Keep].
func (x *Tensor) Param() *Tensor {
	c := x.c
	if bad := c.refuse("Param", x); bad != nil {
		return bad
	}
	if !x.dtype.isFloat() {
		return c.fail("Param", "the tensor has %v, and only floats have gradients", x.dtype)
	}
	y := c.tensor(c.copyOf(x.view(), x.dtype)).Keep()
	c.order++
	y.node = &node{order: c.order, dtype: y.dtype, shape: y.shape, param: &parameter{grad: &storage{}}}
	return y
}

// IsParam reports whether x is the result of [Tensor.Param], or a view of one that is not detached.
func (x *Tensor) IsParam() bool { return x.node != nil && x.node.param != nil }

// Grad returns the gradient of a parameter, or of that view of it. It is the parameter's own memory, which may be
// written to, and which the next Backward writes to as well: Clone it to keep its elements.
// It is nil if x is no parameter, or has received no gradient since [Tensor.ZeroGrad].
func (x *Tensor) Grad() *Tensor {
	if !x.IsParam() || x.c.inspect(x.node) == gradient.None {
		return nil
	}
	return &Tensor{c: x.c, store: x.node.param.grad, layout: x.layout, dtype: x.dtype}
}

// inspect returns the state of a parameter's gradient, for work that depends on it.
func (c *Context) inspect(n *node) gradient.State {
	if c.graph != nil {
		c.graph.meet(n, inspected)
	}
	if n.param.grad.v == nil {
		return gradient.None
	}
	return n.param.state
}

// ZeroGrad discards the whole gradient of a parameter. It queues no work, and keeps the memory for the next one.
func (x *Tensor) ZeroGrad() {
	if !x.IsParam() {
		return
	}
	if x.c.graph != nil {
		x.c.graph.meet(x.node, discarded)
	}
	x.node.param.state = gradient.None
}

// allocateGradient lets a capture use the memory for other tensors first, unless its step adds to the gradient that it finds.
func (c *Context) allocateGradient(n *node) *value {
	if g := c.graph; g == nil || g.grads[n] != nil && g.grads[n].first != accumulated {
		return c.allocate(n.dtype, n.shape)
	}
	data := core.MakeLasting[byte]((*core.Stream)(c.stream), count(n.shape)*n.dtype.size())
	return &value{dtype: n.dtype, shape: n.shape, ready: true, data: weft.Slice[byte](data)}
}

func (c *Context) ownParameterGradient(n *node) (whole *Tensor, filled bool) {
	p := n.param
	if v := p.grad.v; v == nil || v.len() > 0 && v.data.Address() == 0 { // also if it was made on a failed stream
		p.grad, p.state = &storage{v: c.allocateGradient(n).hold()}, gradient.None
		c.keep(p.grad)
	}
	if c.graph != nil {
		c.graph.meet(n, accumulated)
	}
	c.own(p.grad)
	filled, p.state = p.state != gradient.None, gradient.Local
	return &Tensor{c: c, store: p.grad, layout: dense(n.shape), dtype: n.dtype}, filled
}
