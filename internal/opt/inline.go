package opt

import (
	"strings"

	"github.com/weft-gpu/weft/internal/ir"
)

const (
	// maxReentry is how often a function may be inlined within itself. An iterator's adapter may
	// wrap its own kind a few times, and that is no recursion.
	maxReentry = 16
	// maxValues ends the inlining of a call tree that doubles at every level.
	maxValues = 4 << 20
)

// stringPool holds the text of a kernel's strings.
type stringPool struct{ text string }

func (p *stringPool) offset(s string) int64 {
	at := strings.Index(p.text, s)
	if at < 0 {
		at, p.text = len(p.text), p.text+s
	}
	return int64(at)
}

// enter makes the kernel's function read its parameters from the launch's arguments.
func enter(u *unit) {
	r := u.rewriter()
	offsets, _ := u.kernel.ArgLayout()
	for i, p := range u.kernel.Params {
		var v *ir.Value
		if p.Slice {
			length := r.indexed(ir.OpArg, ir.I64, offsets[i]+8)
			v = r.value(ir.OpMake, ir.Slice, r.indexed(ir.OpArg, ir.Ptr, offsets[i]), length, length)
		} else {
			v = r.value(ir.OpLoad, p.Type, r.compute(&ir.Instr{Op: ir.OpArgAddr, Int: offsets[i], Type: p.Type}, ir.Ptr))
		}
		r.values[u.f.Body.Params[i].ID] = v
	}
	r.copyAll(u.f.Body.Instrs)
	u.adopt(r)
}

// inline replaces each call whose function is known by its body.
func inline(u *unit) {
	u.rewrite(func(r *rewriter, in *ir.Instr) bool {
		switch in.Op {
		case ir.OpCall:
			r.set(in.Results, r.inline(in.Func, r.getAll(in.Args))...)
		case ir.OpCallValue:
			closure := r.arg(in, 0)
			if closure.Op() != ir.OpClosure {
				return false
			}
			args := append(append([]*ir.Value(nil), closure.Def.Args...), r.getAll(in.Args[1:])...)
			r.set(in.Results, r.inline(closure.Def.Func, args)...)
		default:
			return false
		}
		u.progress = true
		return true
	})
}

func (r *rewriter) inline(callee *ir.Func, args []*ir.Value) []*ir.Value {
	site, reentries := r.pos, 0
	if site == nil {
		site = &ir.Pos{Func: r.source}
	}
	for pos := site; pos != nil; pos = pos.Caller {
		if pos.Func == callee {
			reentries++
		}
	}
	if reentries > maxReentry {
		refuse(site, "recursion is not supported in kernels", "write a loop, with an array as its stack if it needs one")
	}
	if r.f.NumValues() > maxValues {
		refuse(site, "the kernel is too large once its calls are inlined", "call the large functions from a loop, or split the kernel")
	}
	outer := r.frame
	defer func() { r.frame = outer }()
	r.frame = newFrame(callee)
	r.caller, r.positions = site, map[*ir.Pos]*ir.Pos{}
	r.set(callee.Body.Params, args...)
	return r.scope(callee.Results, func(label *ir.Instr) {
		r.exit = label
		r.copyAll(callee.Body.Instrs)
	})
}
