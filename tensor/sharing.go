package tensor

import (
	"slices"

	"github.com/weft-gpu/weft/internal/gradient"
)

func init() {
	gradient.Of = func(param any) gradient.Param {
		x := param.(*Tensor)
		return sharedParam{x.c, x.node}
	}
	gradient.Sources = func(result any) (params []gradient.Param) {
		y := result.(*Tensor)
		if !y.needsGrad() {
			return nil
		}
		for _, n := range ancestors(y.node) {
			for _, x := range present(slices.Clone(n.inputs)...) {
				if x.IsParam() {
					params = append(params, gradient.Of(x))
				}
			}
		}
		return params
	}
	gradient.Backward = func(loss any, progress func(func(gradient.Param) bool)) {
		loss.(*Tensor).backward(func(c *Context, nodes []*node) {
			lastUse := map[*node]int{}
			for i, n := range nodes {
				for _, x := range n.inputs {
					if x.needsGrad() && x.node.param != nil {
						lastUse[x.node] = i
					}
				}
			}
			for i, n := range nodes {
				c.propagate(n)
				progress(func(p gradient.Param) bool { return lastUse[p.(sharedParam).n] > i })
			}
		})
	}
}

// A sharedParam is a parameter as package nn sees it.
type sharedParam struct {
	c *Context
	n *node
}

func (p sharedParam) Order() int { return p.n.order }

func (p sharedParam) Len() int { return count(p.n.shape) }

func (p sharedParam) State() gradient.State { return p.c.inspect(p.n) }

func (p sharedParam) Share() {
	switch p.State() {
	case gradient.None:
		whole, _ := p.c.ownParameterGradient(p.n)
		whole.clear()
		p.n.param.state = gradient.Foreign
	case gradient.Local:
		p.n.param.state = gradient.Averaged
	}
}
