package ir

// Builder appends instructions to a block.
type Builder struct {
	*Func
	Block *Block
	Pos   *Pos // given to instructions that have none
}

// NewBuilder returns a builder at the end of f's body.
func NewBuilder(f *Func) *Builder { return &Builder{Func: f, Block: f.Body} }

// Emit appends in, adds results of the given types to it, and returns it.
func (b *Builder) Emit(in *Instr, results ...*Type) *Instr {
	if in.Pos == nil {
		in.Pos = b.Pos
	}
	for _, t := range results {
		b.AddResult(in, t)
	}
	b.Block.Instrs = append(b.Block.Instrs, in)
	return in
}

// Value appends an operation with one result of type t.
func (b *Builder) Value(op Op, t *Type, args ...*Value) *Value {
	return b.Emit(&Instr{Op: op, Args: args}, t).Result()
}

// Do appends an operation without results.
func (b *Builder) Do(op Op, args ...*Value) *Instr { return b.Emit(&Instr{Op: op, Args: args}) }

// Binary appends a comparison, or an operation whose result has the type of x.
func (b *Builder) Binary(op Op, x, y *Value) *Value {
	if op >= OpEq && op <= OpFLe {
		return b.Value(op, Bool, x, y)
	}
	return b.Value(op, x.Type, x, y)
}

// Not appends the complement of a bool or an integer.
func (b *Builder) Not(x *Value) *Value { return b.Binary(OpXor, x, b.Const(x.Type, -1)) }

// Select appends a choice between two values.
func (b *Builder) Select(cond, x, y *Value) *Value { return b.Value(OpSelect, x.Type, cond, x, y) }

// Resize converts an integer to the integer type t.
func (b *Builder) Resize(x *Value, t *Type, signed bool) *Value {
	switch {
	case x.Type == t:
		return x
	case x.Type.Size > t.Size:
		return b.Value(OpTrunc, t, x)
	case signed:
		return b.Value(OpSExt, t, x)
	}
	return b.Value(OpZExt, t, x)
}

// Indexed appends an operation that has only an Int, such as a coordinate or an argument.
func (b *Builder) Indexed(op Op, t *Type, i int64) *Value {
	return b.Emit(&Instr{Op: op, Int: i}, t).Result()
}

// Extract appends the reading of part i of x.
func (b *Builder) Extract(x *Value, i int64) *Value {
	t, _ := x.Type.Part(i)
	return b.Emit(&Instr{Op: OpExtract, Args: []*Value{x}, Int: i}, t).Result()
}

// Var appends a zeroed variable and returns its address.
func (b *Builder) Var(t *Type) *Value { return b.Emit(&Instr{Op: OpVar, Type: t}, Ptr).Result() }

// Field appends the address of field i of the struct t at p.
func (b *Builder) Field(t *Type, p *Value, i int64) *Value {
	return b.Emit(&Instr{Op: OpField, Type: t, Int: i, Args: []*Value{p}}, Ptr).Result()
}

// Index appends the address i elements after p.
func (b *Builder) Index(elem *Type, p, i *Value) *Value {
	return b.Emit(&Instr{Op: OpIndex, Type: elem, Args: []*Value{p, i}}, Ptr).Result()
}

// Check appends a check of cond.
func (b *Builder) Check(cond *Value, format string, args ...*Value) *Instr {
	return b.Emit(&Instr{Op: OpCheck, Text: format, Args: append([]*Value{cond}, args...)})
}

// If appends an if with two empty arms.
func (b *Builder) If(cond *Value, results ...*Type) *Instr {
	return b.Emit(&Instr{Op: OpIf, Args: []*Value{cond}, Blocks: []*Block{{}, {}}}, results...)
}

// Scope appends an empty block construct.
func (b *Builder) Scope(results ...*Type) *Instr {
	return b.Emit(&Instr{Op: OpBlock, Blocks: []*Block{{}}}, results...)
}

// Loop appends an empty loop with a parameter for each initial value.
func (b *Builder) Loop(init []*Value, results ...*Type) *Instr {
	body := &Block{}
	for _, v := range init {
		body.Params = append(body.Params, b.NewValue(v.Type))
	}
	return b.Emit(&Instr{Op: OpLoop, Args: init, Blocks: []*Block{body}}, results...)
}

// Break appends a break out of target.
func (b *Builder) Break(target *Instr, results ...*Value) {
	b.Emit(&Instr{Op: OpBreak, Target: target, Args: results})
}

// Continue appends a jump to the top of loop.
func (b *Builder) Continue(loop *Instr, params ...*Value) {
	b.Emit(&Instr{Op: OpContinue, Target: loop, Args: params})
}

// In runs fill with the builder at the end of block.
func (b *Builder) In(block *Block, fill func()) {
	outer := b.Block
	b.Block = block
	fill()
	b.Block = outer
}
