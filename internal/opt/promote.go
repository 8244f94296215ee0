package opt

import (
	"cmp"
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
)

// A slot is a scalar within a variable.
type slot struct {
	variable *ir.Value
	offset   int64
	typ      *ir.Type
	depth    int       // how many constructs enclose the variable
	current  *ir.Value // while rewriting
}

// promotion finds the variables that are only loaded and stored at constant offsets.
type promotion struct {
	slots    map[*ir.Value][]*slot // by variable
	byPlace  map[place]*slot
	depth    map[*ir.Value]int
	escapes  map[*ir.Value]bool
	stored   map[*ir.Instr][]*slot // within a construct, of variables outside it
	isStored map[storeIn]bool
}

type place struct {
	base   *ir.Value
	offset int64
}

type storeIn struct {
	construct *ir.Instr
	slot      *slot
}

// promote turns variables into SSA values.
func promote(u *unit) {
	p := promotion{
		slots: map[*ir.Value][]*slot{}, byPlace: map[place]*slot{}, depth: map[*ir.Value]int{},
		escapes: map[*ir.Value]bool{}, stored: map[*ir.Instr][]*slot{}, isStored: map[storeIn]bool{},
	}
	p.survey(u.f.Body, nil)
	found := false
	for variable := range p.depth {
		slots := p.slots[variable]
		slices.SortFunc(slots, func(a, b *slot) int { return cmp.Compare(a.offset, b.offset) })
		for i := 1; i < len(slots); i++ {
			if slots[i-1].offset+slots[i-1].typ.Size > slots[i].offset {
				p.escapes[variable] = true
			}
		}
		found = found || !p.escapes[variable]
	}
	if !found {
		return
	}
	for construct, slots := range p.stored {
		p.stored[construct] = slices.DeleteFunc(slots, func(s *slot) bool { return p.escapes[s.variable] })
	}
	u.progress = true
	u.rewrite(p.visit)
}

func (p *promotion) survey(b *ir.Block, open []*ir.Instr) {
	for _, in := range b.Instrs {
		if in.Op == ir.OpVar {
			p.depth[in.Result()] = len(open)
			p.escapes[in.Result()] = in.Flags&ir.Uninit == 0
		}
		for i, arg := range in.Args {
			if arg.Type == ir.Ptr {
				p.use(in, i, open)
			}
		}
		for _, inner := range in.Blocks {
			p.survey(inner, append(open, in))
		}
	}
}

func (p *promotion) use(in *ir.Instr, operand int, open []*ir.Instr) {
	variable, offset := constantOffset(in.Args[operand])
	if variable.Op() != ir.OpVar || in.Op == ir.OpField || in.Op == ir.OpIndex && in.Args[1].Const {
		return
	}
	if operand != 0 || in.Op != ir.OpLoad && in.Op != ir.OpStore || accessType(in).HasParts() {
		p.escapes[variable] = true
		return
	}
	s := p.byPlace[place{variable, offset}]
	if s == nil {
		s = &slot{variable: variable, offset: offset, typ: accessType(in), depth: p.depth[variable]}
		p.byPlace[place{variable, offset}], p.slots[variable] = s, append(p.slots[variable], s)
	}
	if s.typ != accessType(in) {
		p.escapes[variable] = true
	}
	for i := len(open) - 1; in.Op == ir.OpStore && i >= s.depth && !p.isStored[storeIn{open[i], s}]; i-- {
		p.isStored[storeIn{open[i], s}] = true
		p.stored[open[i]] = append(p.stored[open[i]], s)
	}
}

func (p *promotion) visit(r *rewriter, in *ir.Instr) bool {
	switch {
	case in.Op == ir.OpVar && !p.escapes[in.Result()]:
		for _, s := range p.slots[in.Result()] {
			s.current = r.f.Zero(s.typ)
		}
		return false // the variable and its addresses are left dead
	case in.Op == ir.OpLoad || in.Op == ir.OpStore:
		variable, offset := constantOffset(in.Args[0])
		if variable.Op() != ir.OpVar || p.escapes[variable] {
			return false
		}
		if s := p.byPlace[place{variable, offset}]; in.Op == ir.OpLoad {
			r.set(in.Results, s.current)
		} else {
			s.current = r.arg(in, 1)
		}
	case len(p.stored[in.Target]) > 0:
		r.copyJump(in, append(r.getAll(in.Args), currentValues(p.stored[in.Target])...))
	case in.Op.IsConstruct() && len(p.stored[in]) > 0:
		p.construct(r, in)
	default:
		return false
	}
	return true
}

// construct carries the slots that in stores to through its parameters and results.
func (p *promotion) construct(r *rewriter, in *ir.Instr) {
	slots := p.stored[in]
	bind := func(old, values []*ir.Value) {
		r.set(old, values...)
		for i, s := range slots {
			s.current = values[len(old)+i]
		}
	}
	before := currentValues(slots)
	results := append(ir.Types(in.Results), ir.Types(before)...)
	switch args := r.getAll(in.Args); in.Op {
	case ir.OpIf:
		bind(in.Results, r.branch(args[0], results, func(label *ir.Instr, side bool) {
			bind(nil, before)
			r.labels[in] = label
			r.copyAll(arm(in, side).Instrs)
		}))
	case ir.OpLoop:
		bind(in.Results, r.reshape(in, append(args, before...), results, bind))
	default:
		bind(in.Results, r.reshape(in, nil, results, bind))
	}
}

func currentValues(slots []*slot) []*ir.Value {
	values := make([]*ir.Value, len(slots))
	for i, s := range slots {
		values[i] = s.current
	}
	return values
}
