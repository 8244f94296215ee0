package spirv

import (
	"fmt"
	"math/bits"
	"slices"
	"unsafe"

	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt"
)

// A pointer into global memory is its address. One into shared memory or a variable is a word: its offset in bytes.
// A pointer that may be in several spaces has 64 bits, and such an offset is added to the space's tag, which is no
// device's address.

var tags = map[opt.Space]int64{opt.Shared: 0x7ff00001 << 32, opt.Local: 0x7ff00002 << 32}

func isOffset(space opt.Space) bool { return space == opt.Shared || space == opt.Local }

// argumentsAt is where the address of indirect arguments stands.
const argumentsAt = uintptr(HeaderSize)

type memoryState struct {
	pushed uint32
	tables map[*ir.Global]int64 // their offsets in the module's data; nil stands for the string pool
	// sharedLength gives the length of an array of elements of some size that fills shared memory.
	sharedLength func(size int64) value
	// A variable has an array of words to itself, unless its address is mixed with others. Then it has an offset in
	// the pool.
	arrays  map[*ir.Value]uint32
	offsets map[*ir.Value]int64
	pool    uint32
	// laneZero is 0, but the driver takes it to differ between lanes.
	laneZero value
}

func (e *emitter) layOutMemory() {
	m := e.module
	// Push constants cannot be indexed thread by thread.
	m.PushBytes = int(HeaderSize + e.program.ArgSize)
	if m.Indirect = m.PushBytes > e.features.PushConstants || containsOp(e.f.Body, ir.OpArgAddr); m.Indirect {
		m.PushBytes = int(HeaderSize + 8)
	}
	e.pushed = e.global("launch", classPushConstant, e.blockType(e.stridedArray(ir.I32, e.word(int64(m.PushBytes/4)))))

	scratch := 4 * e.scratchWords()
	m.scratchBytes, m.sharedLimit = int(scratch), e.features.SharedMemory
	total := scratch
	e.sharedLength = func(size int64) value { return e.word(max(total, sharedUnit) / size) }
	for in := range e.f.Body.All() {
		switch {
		case in.Op != ir.OpShared:
		case in.Args[0].Const:
			total += in.Args[0].Bits * in.Type.Size
		default:
			m.sizesShared = true
			asked := e.derivedMultiple(e.specialisable(sharedBytesID, "shared_bytes", sharedUnit), sharedUnit)
			bytes := e.derived(opIAdd, asked, e.word(scratch))
			e.sharedLength = func(size int64) value { return e.derived(opUDiv, bytes, e.word(size)) }
		}
	}
	if err := m.checkShared(int(total - scratch)); err != nil {
		panic(err)
	}
}

// declareVariables must be called in the entry point.
func (e *emitter) declareVariables() {
	mixed := map[*ir.Value]bool{}
	mix := func(p *ir.Value) {
		for _, root := range e.roots.Of(p) {
			mixed[root] = true
		}
	}
	for in := range e.f.Body.All() {
		for i, v := range in.Args {
			follows := i == 0 && (in.Op.Has(ir.Reads|ir.Writes) || in.Op == ir.OpField || in.Op == ir.OpIndex)
			if v.Type == ir.Ptr && !follows {
				mix(v)
			}
		}
	}
	// NVIDIA's driver 580 may lose what is stored in an array that is declared without a value, as in the random
	// kernel of seed 493. lavapipe is slow to compile one.
	array := func(bytes int64) uint32 {
		typ := e.declareType(opTypeArray, e.typeID(ir.I32), e.word(max((bytes+3)/4, 1)).id)
		if e.features.Software {
			return e.local(typ)
		}
		return e.local(typ, e.declare(opConstantNull, typ))
	}
	var pooled int64
	for in := range e.f.Body.All() {
		switch {
		case in.Op != ir.OpVar:
		case mixed[in.Result()]:
			e.offsets[in.Result()] = pooled
			pooled += ir.AlignUp(max(in.Type.Size, 1), 8)
		default:
			e.arrays[in.Result()] = array(in.Type.Size)
		}
	}
	if pooled > 0 {
		e.pool = array(pooled)
	}
}

// header reads a word of the push constants, or two.
func (e *emitter) header(t *ir.Type, offset uintptr) value {
	if t == ir.I64 {
		return e.join(e.header(ir.I32, offset), e.header(ir.I32, offset+4))
	}
	return e.op(opLoad, ir.I32, e.element(classPushConstant, ir.I32, e.pushed, e.word(0), e.word(int64(offset/4))))
}

func (e *emitter) argument(in *ir.Instr) value {
	t := in.Result().Type
	whole, offset := ir.Int(max(t.Size, 4)), in.Int&^3
	var v value
	if e.module.Indirect {
		v = e.read(place{space: opt.Global, base: e.header(ir.I64, argumentsAt), offset: offset, readOnly: true}, whole)
	} else {
		v = e.header(whole, uintptr(HeaderSize+offset))
	}
	if v = e.shr(v, 8*(in.Int-offset)); t == ir.Bool {
		return e.nonzero(e.mask(v, 0xff))
	}
	return e.bitcast(v, register(t))
}

func (e *emitter) root(in *ir.Instr) value {
	switch in.Op {
	case ir.OpVar:
		return e.word(e.offsets[in.Result()])
	case ir.OpShared:
		return e.word(int64(e.module.scratchBytes))
	case ir.OpTable:
		return e.table(in.Global, in.Global.Data)
	}
	return e.plus(e.header(ir.I64, argumentsAt), in.Int)
}

// table returns the address of a table, or of the string pool for nil.
func (e *emitter) table(g *ir.Global, data []byte) value {
	const align = 16
	if _, placed := e.tables[g]; !placed {
		e.tables[g] = int64(len(e.module.Data))
		e.module.Data = append(append(e.module.Data, data...), make([]byte, align-len(data)%align)...)
	}
	return e.plus(e.header(ir.I64, unsafe.Offsetof(Header{}.Data)), e.tables[g])
}

// generic returns a pointer in the form that can be stored or compared.
func (e *emitter) generic(p *ir.Value) value {
	if space := e.roots.Space(p); isOffset(space) {
		return e.plus(e.op(opSConvert, ir.I64, e.scalar(p)), tags[space])
	}
	return e.scalar(p)
}

func (e *emitter) memory(in *ir.Instr) {
	switch in.Op {
	case ir.OpLoad:
		e.follow(in, in.Result().Type, func(at place) []value { return e.load(at, in.Result().Type) })
	case ir.OpStore:
		v := in.Args[1]
		lanes := e.lanes(v)
		if v.Type == ir.Ptr {
			lanes = []value{e.generic(v)}
		}
		e.follow(in, v.Type, func(at place) []value {
			e.store(at, v.Type, lanes)
			return nil
		})
	case ir.OpStringByte:
		address := e.add(e.table(nil, []byte(e.program.Strings)), e.scalar(in.Args[0]))
		e.bind(in, e.load(place{space: opt.Global, base: e.masked(address), readOnly: true}, ir.I8)...)
	case ir.OpField:
		e.bind(in, e.plus(e.scalar(in.Args[0]), in.Type.Offsets[in.Int]))
	case ir.OpIndex:
		e.bind(in, e.index(e.scalar(in.Args[0]), in.Args[1], in.Type.Size))
	default:
		panic("the optimiser has left a " + in.Op.String())
	}
}

func (e *emitter) index(p value, i *ir.Value, size int64) value {
	if i.Const {
		return e.plus(p, i.Bits*size)
	}
	step := e.convertBy(opSConvert, e.extended(i, true), p.typ)
	if size != 1 {
		step = e.with(opIMul, step, size)
	}
	return e.add(p, step)
}

// A place is an address in a known space.
type place struct {
	space    opt.Space // Global, Shared or Local
	base     value
	offset   int64 // a multiple of the size of what is there
	array    uint32
	readOnly bool
}

// at is a place in global memory.
func (e *emitter) at(address value, offset uintptr) place {
	return place{space: opt.Global, base: address, offset: int64(offset)}
}

// follow calls access for each space that in's first operand may point into, and binds in's result, if any, to
// what that returns. t is what the pointer points to.
func (e *emitter) follow(in *ir.Instr, t *ir.Type, access func(place) []value) {
	p, at := in.Args[0], place{space: opt.Global, array: e.pool, readOnly: in.Flags&ir.ReadOnly != 0}
	// A constant that stays apart from the index becomes part of a GPU's instruction.
	for p.Op() == ir.OpIndex && p.Arg(1).Const && p.Arg(1).Bits*p.Def.Type.Size%t.Size == 0 && e.values[p.Arg(0).ID] != nil {
		p, at.offset = p.Arg(0), at.offset+p.Arg(1).Bits*p.Def.Type.Size
	}
	space, roots := e.roots.Space(p), e.roots.Of(p)
	if at.base = e.scalar(p); !isOffset(space) && in.Op != ir.OpStore {
		at.base = e.masked(at.base)
	}
	if isOffset(space) {
		if at.space = space; e.arrays[roots[0]] != 0 {
			at.array = e.arrays[roots[0]]
		}
	}
	if space != opt.Generic {
		if lanes := access(at); len(in.Results) > 0 {
			e.bind(in, lanes...)
		}
		return
	}
	at.base, at.offset = e.plus(at.base, at.offset), 0
	var try func(spaces []opt.Space)
	try = func(spaces []opt.Space) {
		within := func() {
			at := at
			if at.space = spaces[0]; isOffset(at.space) {
				at.base = e.resize(at.base, ir.I32)
			}
			if lanes := access(at); len(in.Results) > 0 {
				e.save(in.Result(), lanes)
			}
		}
		if len(spaces) == 1 {
			within()
		} else {
			e.branch(e.with(opIEqual, e.mask(at.base, -1<<32), tags[spaces[0]]), within, func() { try(spaces[1:]) })
		}
	}
	if spaces := e.spacesOf(roots); len(spaces) > 0 {
		try(spaces)
	}
	e.restore(in.Results)
}

// masked returns an address that the driver cannot tell all lanes to share, if it would then load from it though
// none is active, and so behind a failed check.
func (e *emitter) masked(address value) value {
	if e.features.MaskedLoads {
		return address
	}
	return e.add(address, e.laneZero)
}

// findLaneZero must be called at the top of the entry point. Under a condition, the driver may know the thread's rank.
func (e *emitter) findLaneZero() {
	if !e.features.MaskedLoads {
		never := e.with(opIEqual, e.header(ir.I32, unsafe.Offsetof(Header{}.Program)), -1)
		e.laneZero = e.resize(e.onlyIf(never, e.rank()), ir.I64)
	}
}

// spacesOf lists the spaces of a generic pointer's roots, with global memory last.
func (e *emitter) spacesOf(roots []*ir.Value) (spaces []opt.Space) {
	from := func(ops ...ir.Op) bool {
		return slices.ContainsFunc(roots, func(root *ir.Value) bool { return root.Op() == ir.OpLoad || slices.Contains(ops, root.Op()) })
	}
	if from(ir.OpVar) && e.pool != 0 {
		spaces = append(spaces, opt.Local)
	}
	if from(ir.OpShared) && containsOp(e.f.Body, ir.OpShared) {
		spaces = append(spaces, opt.Shared)
	}
	if from(ir.OpArg, ir.OpArgAddr, ir.OpTable) {
		spaces = append(spaces, opt.Global)
	}
	return spaces
}

// indexIn counts elements of some size up to a place in an array. Its base may be negative.
func (e *emitter) indexIn(at place, size int64) value {
	return e.plus(e.with(opShiftRightArithmetic, at.base, int64(bits.TrailingZeros64(uint64(size)))), at.offset/size)
}

// pointer returns a SPIR-V pointer to the t at a place.
func (e *emitter) pointer(at place, t *ir.Type) value {
	switch {
	case at.space == opt.Local:
		return e.element(classFunction, t, at.array, e.indexIn(at, t.Size))
	case at.space == opt.Shared && e.features.ExplicitLayout:
		return e.element(classWorkgroup, t, e.sharedView(t), e.word(0), e.indexIn(at, t.Size))
	case at.space == opt.Shared && t != ir.I32:
		e.lack("this access to shared memory", "workgroupMemoryExplicitLayout")
	case at.space == opt.Shared:
		words := e.once("shared", func() uint32 {
			return e.global("shared", classWorkgroup, e.newType(opTypeArray, e.typeID(t), e.sharedLength(t.Size).id))
		})
		return e.element(classWorkgroup, t, words, e.indexIn(at, t.Size))
	}
	block := e.once(fmt.Sprint("global ", t, at.readOnly), func() uint32 {
		block := e.blockType(e.typeID(t))
		if at.readOnly {
			e.annotations.add(opMemberDecorate, block, 0, decorationNonWritable)
		}
		return e.pointerType(classPhysicalStorageBuffer, block)
	})
	return e.element(classPhysicalStorageBuffer, t, e.raw(opConvertUToPtr, block, e.plus(at.base, at.offset).id), e.word(0))
}

// sharedView is all of shared memory as an array of t.
func (e *emitter) sharedView(t *ir.Type) uint32 {
	name := "shared_" + t.String()
	return e.once(name, func() uint32 {
		e.extension("SPV_KHR_workgroup_memory_explicit_layout")
		e.use("workgroupMemoryExplicitLayout", capWorkgroupMemoryExplicitLayout)
		switch t.Size {
		case 1:
			e.use("workgroupMemoryExplicitLayout8BitAccess", capWorkgroupMemoryExplicitLayout8BitAccess)
		case 2:
			e.use("workgroupMemoryExplicitLayout16BitAccess", capWorkgroupMemoryExplicitLayout16BitAccess)
		}
		view := e.global(name, classWorkgroup, e.blockType(e.stridedArray(t, e.sharedLength(t.Size))))
		e.decorate(view, decorationAliased)
		return view
	})
}
