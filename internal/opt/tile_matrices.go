package opt

import (
	"slices"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/tileshape"
)

// This file has the tiles of a Vulkan device: products of cooperative matrices, and loads that are fetched ahead
// through registers.

// MatrixShape describes a device's product of an M×K and a K×N cooperative matrix, and how a subgroup holds the sum.
type MatrixShape struct {
	M, N, K int
	// Lanes has the step that each bit of a lane's number stands for: a power of two along one axis.
	Lanes [][2]int
	// Elements has the row and the column of each of lane 0's elements.
	Elements [][2]int
}

// MatrixProduct is the settings of an ir.OpMatrixProduct, whose Text is f16 or s8. A subgroup multiplies the Rows×Depth
// elements at its first operand by the transpose of the Cols×Depth at its second. Both are in shared memory.
// The sums are each M×N matrix's elements in turn, by rows of matrices.
type MatrixProduct struct {
	M, N, K           int
	Rows, Cols, Depth int
	// For each operand, Inner is the axis along which neighbours are adjacent, and Pitch the bytes between lines.
	Inner, Pitch [2]int
}

func (m *MatrixProduct) fields() []*int {
	return []*int{&m.M, &m.N, &m.K, &m.Rows, &m.Cols, &m.Depth, &m.Inner[0], &m.Inner[1], &m.Pitch[0], &m.Pitch[1]}
}

// Instr returns the instruction, without its results.
func (m MatrixProduct) Instr(f *ir.Func, format string, a, b *ir.Value, sums []*ir.Value) *ir.Instr {
	args := []*ir.Value{a, b}
	for _, field := range m.fields() {
		args = append(args, f.Const(ir.I32, int64(*field)))
	}
	return &ir.Instr{Op: ir.OpMatrixProduct, Text: format, Args: append(args, sums...)}
}

// ReadMatrixProduct is the reverse of Instr.
func ReadMatrixProduct(in *ir.Instr) (m MatrixProduct, sums []*ir.Value) {
	fields := m.fields()
	for i, field := range fields {
		*field = int(in.Args[2+i].Bits)
	}
	return m, in.Args[2+len(fields):]
}

// matrixFor returns the cooperative matrices that suit a dot, or nil.
func (p *tilePlan) matrixFor(dot *ir.Instr) *MatrixShape {
	target, s, inner := p.request.Target, p.shapes[dot.Result()], p.shapes[dot.Args[0]][1]
	m := map[string]*MatrixShape{"f16": target.HalfMatrix, "s8": target.ByteMatrix}[dot.Text]
	if m == nil || min(s[0], s[1], inner) < vectorBytes || s[0] < m.M || s[1] < m.N || inner < m.K {
		return nil
	}
	return m
}

// prefersFewWarps tells whether the kernel's only product is by cooperative matrices. Such a one is bound by its reads
// of shared memory, and a warp that holds more sums reads less for each.
func (p *tilePlan) prefersFewWarps() bool {
	dots := slices.DeleteFunc(slices.Collect(p.f.Body.All()), func(in *ir.Instr) bool { return in.Op != ir.OpTileDot })
	return len(dots) == 1 && p.matrixFor(dots[0]) != nil && len(p.matrixFor(dots[0]).Lanes) >= laneBits
}

// matrixLayout gives each subgroup one rectangle of the sum.
func matrixLayout(m *MatrixShape, s tileshape.Shape, threads int, byRows bool) (l layout, held tileshape.Shape) {
	for bit, step := range m.Lanes {
		l[bit] = step
	}
	held = s
	for bit := len(m.Lanes); 1<<bit < threads; bit++ {
		switch canSplitCols := held[1] > m.N; {
		case held[0] > m.M && (byRows || held[0] >= held[1] || !canSplitCols):
			held[0] /= 2
			l[bit] = along(0, held[0])
		case canSplitCols:
			held[1] /= 2
			l[bit] = along(1, held[1])
		}
	}
	return l, held
}

func (p *product) multiplyByMatrices(from *ir.Value, depth int) {
	m := p.matrixFor(p.in)
	settings := MatrixProduct{M: m.M, N: m.N, K: m.K, Rows: p.held[0], Cols: p.held[1], Depth: depth}
	var corners [2]*ir.Value
	for side := range corners {
		s, subgroups := p.stagedOperand(side), p.withLanes(side, make([]cell, len(m.Lanes))...)
		corners[side], settings.Inner[side], settings.Pitch[side] = p.viewFrom(s, subgroups, from).address(cell{}), s.inner, int(s.pitch())
	}
	var sums []**ir.Value
	for row := 0; row < p.held[0]; row += m.M {
		for col := 0; col < p.held[1]; col += m.N {
			for _, element := range m.Elements {
				sums = append(sums, p.total.at(cell{row, col}.plus(element)))
			}
		}
	}
	values := valuesOf(sums)
	for i, v := range p.emit(settings.Instr(p.f, p.in.Text, corners[0], corners[1], values), ir.Types(values)...) {
		*sums[i] = v
	}
}

// liesWithin tells whether an access with these operands has its whole tile inside the matrix, and so needs no test for each run.
func (b *builder) liesWithin(s tileshape.Shape, operands []*ir.Value) *ir.Value {
	inside := b.f.Bool(true)
	for axis, side := range s {
		corner, size := operands[matrixCorner+axis], operands[matrixSize+axis]
		first, last := b.binary(ir.OpLtU, corner, size), b.binary(ir.OpLtU, b.with(ir.OpAdd, corner, int64(side-1)), size)
		inside = b.binary(ir.OpAnd, inside, b.binary(ir.OpAnd, first, last))
	}
	return inside
}

// fetch starts the loads of a turn, if that runs, and returns the way to store them in a stage.
func (p *pipeline) fetch(stage, counter, runs *ir.Value) (store func()) {
	var stores []func()
	for _, load := range p.loads {
		x := p.accesses[load]
		l := blocked(x.shape, x.inner, x.whole, min(p.threads, x.shape.Len()/x.whole))
		t := runType(x.element, x.whole)
		var starts []cell
		emptyFragment(x.shape, l).eachRun(x.inner, x.whole, func(c cell, _ []**ir.Value) { starts = append(starts, c) })
		types := slices.Repeat([]*ir.Type{t}, len(starts))
		values := p.branch(runs, types, func(label *ir.Instr, runs bool) {
			values := p.zeros(types)
			if runs {
				operands := p.operandsAt(load, counter)
				w := p.window(x, operands, l)
				if !p.request.Target.Compact && x.shape.Len()/x.whole >= p.threads {
					p.when(p.liesWithin(x.shape, operands), func() {
						var loaded []*ir.Value
						for _, c := range starts {
							loaded = append(loaded, p.value(ir.OpLoad, t, w.address(c)))
						}
						p.leave(label, loaded...)
					})
				}
				for i, c := range starts {
					values[i] = w.loadOr(c, values[i])
				}
			}
			p.leave(label, values...)
		})
		stores = append(stores, func() {
			v := p.view(p.inStage(load, stage), l)
			p.when(p.owns(l, p.threads), func() {
				for i, c := range starts {
					p.store(v.address(c), values[i])
				}
			})
		})
	}
	return func() {
		for _, store := range stores {
			store()
		}
	}
}
