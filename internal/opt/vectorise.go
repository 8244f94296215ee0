package opt

import (
	"cmp"
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
)

// A vector is neighbouring loads that become one where the first stood, or stores where the last stood.
type vector struct {
	members []*ir.Instr // by address
	at      *ir.Instr
	typ     *ir.Type
}

// A run is accesses with one base and size that may all move to the place of any of them.
type run struct {
	runKey
	accesses []access
}

type runKey struct {
	op    ir.Op
	base  *ir.Value
	size  int64
	flags ir.Flags
}

type access struct {
	in     *ir.Instr
	offset int64
	order  int
}

// maxOpenRuns bounds the work for each store.
const maxOpenRuns = 64

// vectorise joins accesses to neighbouring elements into ones of up to 16 bytes, where they are aligned.
func vectorise(u *unit) {
	vectors := u.findVectors()
	if len(vectors) == 0 {
		return
	}
	u.rewrite(func(r *rewriter, in *ir.Instr) bool {
		v := vectors[in]
		if v == nil || in != v.at {
			return v != nil
		}
		base, offset := constantOffset(v.members[0].Args[0])
		p := r.index(ir.I8, r.get(base), r.long(offset))
		if in.Op == ir.OpStore {
			r.store(p, r.assemble(v.typ, func(t *ir.Type, i int64) *ir.Value { return r.bitcast(r.arg(v.members[i], 1), t) }))
			return true
		}
		whole := r.compute(&ir.Instr{Op: ir.OpLoad, Flags: in.Flags, Args: []*ir.Value{p}}, v.typ)
		for i, load := range v.members {
			r.set(load.Results, r.bitcast(r.extract(whole, int64(i)), load.Result().Type))
		}
		return true
	})
}

func (b *builder) bitcast(x *ir.Value, t *ir.Type) *ir.Value {
	if x.Type == t {
		return x
	}
	return b.value(ir.OpBitcast, t, x)
}

// findVectors returns the vector that each access belongs to, if any.
func (u *unit) findVectors() map[*ir.Instr]*vector {
	if u.request.Modest || u.request.Target.Lanes {
		return nil
	}
	runs := map[*ir.Instr]*run{} // by last access
	u.findRuns(u.f.Body, FindRoots(u.f), runs)
	if len(runs) == 0 {
		return nil
	}
	vectors := map[*ir.Instr]*vector{}
	u.analyse(func(a *ranges, in *ir.Instr) {
		if r := runs[in]; r != nil {
			a.cut(r, vectors)
		}
	})
	return vectors
}

func (u *unit) findRuns(b *ir.Block, roots Roots, runs map[*ir.Instr]*run) {
	var open []*run
	end := func(ends func(*run) bool) {
		open = slices.DeleteFunc(open, func(r *run) bool {
			if !ends(r) {
				return false
			}
			if n := len(r.accesses); n > 1 {
				runs[r.accesses[n-1].in] = r
			}
			return true
		})
	}
	for order, in := range b.Instrs {
		for _, inner := range in.Blocks {
			u.findRuns(inner, roots, runs)
		}
		if in.Op != ir.OpLoad && in.Op != ir.OpStore {
			end(func(*run) bool { return !in.Op.IsPure() })
			continue
		}
		base, offset := constantOffset(in.Args[0])
		t := accessType(in)
		key := runKey{in.Op, base, t.Size, in.Flags}
		end(func(r *run) bool {
			switch {
			case len(open) > maxOpenRuns && r == open[0]:
				return true
			case r.op == ir.OpLoad && in.Op == ir.OpLoad, (r.flags|in.Flags)&ir.ReadOnly != 0:
				return false
			case r.base == base && r.op == ir.OpStore:
				return slices.ContainsFunc(r.accesses, func(a access) bool { return a.offset < offset+t.Size && offset < a.offset+r.size })
			}
			return u.mayAlias(roots, r.base, base)
		})
		if space := roots.Space(base); space != Global && space != Shared || !t.IsInt() && !t.IsFloat() || isConstantMemory(rootOf(base)) {
			continue
		}
		i := slices.IndexFunc(open, func(r *run) bool { return r.runKey == key })
		if i < 0 {
			i, open = len(open), append(open, &run{runKey: key})
		}
		open[i].accesses = append(open[i].accesses, access{in, offset, order})
	}
}

// cut finds the aligned vectors in a run.
func (a *ranges) cut(r *run, vectors map[*ir.Instr]*vector) {
	g := a.graph
	rest := slices.SortedStableFunc(slices.Values(r.accesses), func(x, y access) int { return cmp.Compare(x.offset, y.offset) })
	fits := func(n int) bool {
		if len(rest) < n || int64(n)*r.size > chunk.Size {
			return false
		}
		for i, x := range rest[:n] {
			if x.offset != rest[0].offset+int64(i)*r.size {
				return false
			}
		}
		return g.Holds(g.Within(g.Binary(ir.OpAdd, a.at(r.base), g.Int(rest[0].offset)), aligned(int64(n)*r.size)))
	}
	for len(rest) > 1 {
		n := 4
		for n > 1 && !fits(n) {
			n /= 2
		}
		if n > 1 {
			v := newVector(rest[:n])
			for _, in := range v.members {
				vectors[in] = v
			}
		}
		rest = rest[n:]
	}
}

func newVector(accesses []access) *vector {
	byOrder := func(x, y access) int { return x.order - y.order }
	v, elem := &vector{at: slices.MinFunc(accesses, byOrder).in}, accessType(accesses[0].in)
	if v.at.Op == ir.OpStore {
		v.at = slices.MaxFunc(accesses, byOrder).in
	}
	for _, x := range accesses {
		if v.members = append(v.members, x.in); accessType(x.in) != elem {
			elem = ir.Int(elem.Size)
		}
	}
	v.typ = ir.Vector(elem, int64(len(accesses)))
	return v
}
