// Package jit picks, for each launch, a compiled variant of its kernel, and compiles the missing ones.
package jit

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/internal/opt"
	"github.com/weft-gpu/weft/internal/opt/facts"
)

// These bound the time and memory that compiling can take, whatever a program launches.
const (
	maxFamilies = 256 // of one kernel; further launches share a family that fixes nothing
	maxEager    = 6   // variants in a family, before a correct one will do in place of the best
	maxVariants = 12  // before the general variant serves the rest
)

// constantRooms are the sizes that a launch's constant memory is rounded up to, since a program's
// arguments have one size. With the first few, they stay within the 4 KiB that any CUDA driver takes.
var constantRooms = [...]int{0, 256, 1024, 3072, 8192, 16384, device.MaxConstants}

// Compiler keeps one device's compiled code, of type T. Any goroutine may use it.
type Compiler[T any] struct {
	target  opt.Target
	build   func(*device.Kernel, *opt.Program) (T, error)
	kernels sync.Map // *device.Kernel → *kernel[T]
	reports bool
}

// NewCompiler returns a Compiler that calls build once for each variant, perhaps concurrently for
// different kernels.
func NewCompiler[T any](target opt.Target, build func(*device.Kernel, *opt.Program) (T, error)) *Compiler[T] {
	return &Compiler[T]{target: target, build: build}
}

// Reporting makes c tell launches' observers of its work, as one whose code runs should. A T may have a
// method FromCache.
func (c *Compiler[T]) Reporting() *Compiler[T] {
	c.reports = true
	return c
}

// Call is how to run a variant. A caller that reuses a Call, with
// one Compiler, has a repeated launch prepared at once.
type Call struct {
	Grid, Block [3]int
	SharedBytes int
	TensorMaps  []TensorMap
	// Args holds Header bytes that are the caller's to fill, and then the program's arguments.
	Header int
	Args   []byte

	last    device.Launch
	variant any
}

type kernel[T any] struct {
	mu       sync.Mutex
	flat     *opt.Flat
	argSize  int        // without constant memory
	consts   [][2]int64 // the bounds of the argument bytes that are marked constant
	families map[string]*family[T]
	unfixed  [2][len(constantRooms)]family[T] // for Grid and for Over
	key      []byte
	launch   facts.Launch
}

// A family is the variants for one block size, one set of constant arguments and one of constantRooms.
type family[T any] struct {
	fixed    bool
	variants []*variant[T] // the eager ones, most recently used first, and then the rest
}

type variant[T any] struct {
	code   T
	coarse int
	block  [3]int // of a tile kernel
	guards *facts.Tape

	cluster    [3]int
	tensorMaps tensorMaps
}

// Prepare returns the code for l and fills in call. It allocates only when it compiles, and once for a variant that sees many shapes.
func (c *Compiler[T]) Prepare(l *device.Launch, call *Call) (code T, err error) {
	if last := &call.last; last.Kernel == l.Kernel && last.Grid == l.Grid && last.Block == l.Block && last.Extent == l.Extent &&
		last.Over == l.Over && bytes.HasPrefix(call.Args[call.Header:], l.Args) {
		return call.variant.(*variant[T]).code, nil
	}
	call.last.Kernel = nil
	known, ok := c.kernels.Load(l.Kernel)
	if !ok {
		known, _ = c.kernels.LoadOrStore(l.Kernel, &kernel[T]{})
	}
	k := known.(*kernel[T])
	reports := c.reports && l.Observer != nil
	if !k.mu.TryLock() {
		if k.mu.Lock(); reports {
			l.Observer.Delayed()
		}
	}
	defer k.mu.Unlock()
	var began time.Time
	if k.flat == nil {
		began = time.Now()
		if err := k.load(l.Kernel, c.target); err != nil {
			return code, err
		}
	}
	k.launch = facts.Launch{Grid: l.Grid, Block: l.Block, Extent: l.Extent, Args: l.Args}
	class, _ := slices.BinarySearch(constantRooms[:], len(l.Args)-k.argSize)
	f, room := k.family(l, class), constantRooms[class]
	v := f.find(&k.launch)
	if v == nil {
		if began.IsZero() {
			began = time.Now()
		}
		if v, err = c.compile(k, f, l, room); err != nil {
			return code, err
		}
		if reports {
			cacher, ok := any(v.code).(interface{ FromCache() bool })
			l.Observer.Compiled(l.Kernel, time.Since(began), ok && cacher.FromCache())
		}
	}
	if err := c.checkShared(l.Kernel, v.guards); err != nil {
		return code, err
	}
	if err := device.CheckClusters(l.Grid, v.cluster); err != nil {
		return code, err
	}
	if err := v.tensorMaps.fill(call, l.Kernel, &k.launch); err != nil {
		return code, err
	}
	call.Grid, call.SharedBytes = l.Grid, int(v.guards.Output(0))
	call.Block = cmp.Or(v.block, l.Block)
	call.Grid[0] = (l.Grid[0] + v.coarse - 1) / v.coarse
	call.last, call.variant = device.Launch{Kernel: l.Kernel, Grid: l.Grid, Block: l.Block, Over: l.Over, Extent: l.Extent}, v
	call.Args = append(append(call.Args[:0], make([]byte, call.Header)...), l.Args...)
	call.Args = append(call.Args, make([]byte, k.argSize+room-len(l.Args))...)
	for i := 1; i < v.guards.Outputs(); i++ {
		call.Args = binary.LittleEndian.AppendUint64(call.Args, uint64(v.guards.Output(i)))
	}
	return v.code, nil
}

func (k *kernel[T]) load(source *device.Kernel, target opt.Target) (err error) {
	if k.flat, err = opt.FlattenFor(source.IR, target, debugFor(source.Name)); err != nil {
		return explainRefusal(source, err)
	}
	k.families = map[string]*family[T]{}
	offsets, size := source.IR.ArgLayout()
	k.argSize = int(size)
	for i, p := range source.IR.Params {
		if p.Const && p.Slice {
			k.consts = append(k.consts, [2]int64{offsets[i] + 8, offsets[i] + 16})
		} else if p.Const {
			k.consts = appendBytes(k.consts, p.Type, offsets[i])
		}
	}
	return nil
}

// appendBytes appends the bounds of a t at offset, without its padding, which may hold anything.
func appendBytes(bounds [][2]int64, t *ir.Type, offset int64) [][2]int64 {
	switch last := len(bounds) - 1; {
	case t.HasParts():
		for i := range t.NumParts() {
			part, at := t.Part(i)
			bounds = appendBytes(bounds, part, offset+at)
		}
	case last >= 0 && bounds[last][1] == offset:
		bounds[last][1] += t.Size
	default:
		bounds = append(bounds, [2]int64{offset, offset + t.Size})
	}
	return bounds
}

func (k *kernel[T]) family(l *device.Launch, class int) *family[T] {
	var over byte
	if l.Over {
		over = 1
	}
	k.key = append(k.key[:0], over, byte(class))
	for _, n := range l.Block {
		k.key = binary.LittleEndian.AppendUint16(k.key, uint16(n))
	}
	for _, bounds := range k.consts {
		k.key = append(k.key, l.Args[bounds[0]:bounds[1]]...)
	}
	f := k.families[string(k.key)]
	if f == nil {
		if len(k.families) == maxFamilies {
			return &k.unfixed[over][class]
		}
		f = &family[T]{fixed: true}
		k.families[string(k.key)] = f
	}
	return f
}

// find returns a variant whose guards have just been played for l, or nil if one should be compiled.
func (f *family[T]) find(l *facts.Launch) *variant[T] {
	var best *variant[T]
	for i, v := range f.variants {
		switch fit := v.guards.Play(l); {
		case fit == facts.Exact && i < maxEager:
			copy(f.variants[1:i+1], f.variants[:i])
			f.variants[0] = v
			return v
		// The later variants ask less, so they seem exact to launches that an eager one serves better, and
		// must stay behind those. The general one seems exact to every launch.
		case fit == facts.Exact && i < maxVariants:
			return v
		case fit == facts.Wrong || len(f.variants) < maxEager:
		case best == nil || v.guards.Assumptions() > best.guards.Assumptions():
			best = v
		}
	}
	return best
}

func (c *Compiler[T]) compile(k *kernel[T], f *family[T], l *device.Launch, room int) (*variant[T], error) {
	program, err := opt.Optimize(k.flat, opt.Request{
		Target: c.target, Over: l.Over, Launch: &k.launch, FixBlock: f.fixed, FixConsts: f.fixed,
		Modest: len(f.variants) >= maxEager, General: len(f.variants) == maxVariants,
		ConstantBytes: int64(room), Debug: debugFor(l.Kernel.Name),
	})
	if err != nil {
		return nil, explainRefusal(l.Kernel, err)
	}
	v := &variant[T]{coarse: program.Coarse, guards: program.Guards, cluster: program.Cluster}
	v.tensorMaps = tensorMaps{program.TensorMaps, program.TensorShapes}
	if l.Kernel.IR.Tiled {
		v.block = program.Block
	}
	v.guards.Play(&k.launch)
	if err := c.checkShared(l.Kernel, v.guards); err != nil {
		return nil, err
	}
	if v.code, err = c.build(l.Kernel, program); err != nil {
		return nil, err
	}
	f.variants = append(f.variants, v)
	return v, nil
}

// explainRefusal adds the Go line to an error of the optimiser's.
func explainRefusal(k *device.Kernel, err error) error {
	if _, ok := errors.AsType[*opt.Lack](err); ok {
		err = fmt.Errorf("%w: %w", device.ErrUnsupported, err)
	}
	if refusal, ok := errors.AsType[*opt.Refusal](err); ok {
		return blame(k, refusal.Pos, err)
	}
	return err
}

func blame(k *device.Kernel, pos *ir.Pos, err error) error {
	if file, line := k.Locate(pos); line > 0 {
		return fmt.Errorf("%s:%d: %w", file, line, err)
	}
	return err
}

func (c *Compiler[T]) checkShared(k *device.Kernel, played *facts.Tape) error {
	switch size, limit := played.Output(0), c.target.SharedMemory; {
	case size < 0:
		return fmt.Errorf("shared memory of negative length %d", size)
	case limit > 0 && size > int64(limit):
		var remedy string
		if k.IR.Tiled {
			remedy = "; use smaller tiles, and split a large Dot into a loop along its inner side"
		}
		return fmt.Errorf("too much shared memory: a block needs %d bytes, and the device has %d%s", size, limit, remedy)
	}
	return nil
}
