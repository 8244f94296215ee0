package vulkan

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
)

// A block is one of the driver's allocations, and a buffer that covers it.
type block struct {
	buffer vk.Buffer
	memory vk.DeviceMemory
	addr   uint64
	size   int
	host   unsafe.Pointer // nil unless the host is to touch it; it keeps imported memory alive
	pool   *pool          // nil if the block is one slice's
}

// A span is a part of a block.
type span struct {
	block        *block
	offset, size int
}

func (s span) addr() uint64 { return s.block.addr + uint64(s.offset) }

func (s span) part(offset, size int) span { return span{s.block, s.offset + offset, size} }

func (s span) pointer() unsafe.Pointer { return unsafe.Add(s.block.host, s.offset) }

func (s span) bytes() []byte { return unsafe.Slice((*byte)(s.pointer()), s.size) }

// memory is a device's blocks, and the pools that divide them.
type memory struct {
	// Slices under smallSlice have blocks of their own, so that one that lives long does not hold a large block.
	small, large pool
	shared       pool // on the host: for copies, and for what kernels report
	window       pool // on the device, where the host can write: for arguments and tables
	states       pool // on the device, for slots
	zeros        span

	mu     sync.Mutex
	blocks atomic.Pointer[[]*block] // by address
}

// A kind of memory has the first of these sets of properties that the device offers.
type kind struct {
	properties []uint32
	mapped     bool
}

const (
	deviceLocal = vk.MemoryPropertyDeviceLocalBit
	coherent    = vk.MemoryPropertyHostVisibleBit | vk.MemoryPropertyHostCoherentBit
	cached      = coherent | vk.MemoryPropertyHostCachedBit
)

func hostKind() kind { return kind{[]uint32{cached, coherent}, true} }

const anyType = ^uint32(0)

// startPools lets the host reach slices directly only where that is as quick as its own memory. A full GPU is an
// error, and no reason to go slowly in the host's memory.
func (d *Device) startPools() {
	local := kind{properties: []uint32{deviceLocal}}
	if !d.isDiscrete() && len(d.memoryTypes(kind{properties: []uint32{deviceLocal | cached}}, anyType)) > 0 {
		local = kind{[]uint32{deviceLocal | cached}, true}
	}
	m := &d.memory
	m.small.init(d, local, 4<<20)
	m.large.init(d, local, 64<<20)
	m.states.init(d, local, 64<<10)
	m.shared.init(d, hostKind(), 8<<20)
	m.window.init(d, kind{[]uint32{deviceLocal | coherent, coherent}, true}, 1<<20)
}

func (d *Device) startMemory() (err error) {
	d.startPools()
	m := &d.memory
	if m.zeros, err = m.window.take(alignment); err == nil {
		clear(m.zeros.bytes())
	}
	return err
}

// memoryTypes returns the best of the allowed types for each of k's sets of properties. Drivers list the plainest first.
func (d *Device) memoryTypes(k kind, allowed uint32) (types []uint32) {
	const plain = deviceLocal | cached // others are protected, or slow
	offered := &d.adapter.memory
	for _, wanted := range k.properties {
		for left := allowed & (1<<offered.MemoryTypeCount - 1); left != 0; left &= left - 1 {
			i := uint32(bits.TrailingZeros32(left))
			if has := offered.MemoryTypes[i].PropertyFlags; has&wanted == wanted && has&^plain == 0 {
				types = append(types, i)
				break
			}
		}
	}
	return types
}

// largestBlock is the most bytes that the driver allocates at once.
func (d *Device) largestBlock() int {
	a := d.adapter
	return int(min(a.core11.MaxMemoryAllocationSize, a.core13.MaxBufferSize, 1<<62) &^ (alignment - 1))
}

const hostAllocation = vk.ExternalMemoryHandleTypeHostAllocationBitEXT

// newBlock allocates size bytes or, if imported is not nil, takes that memory of the host's.
func (d *Device) newBlock(size int, k kind, imported unsafe.Pointer, owner *pool) (*block, error) {
	if size > d.largestBlock() {
		return nil, fmt.Errorf("%w: this Vulkan driver allocates at most %d bytes at once", device.ErrOutOfMemory, d.largestBlock())
	}
	b := &block{size: size, host: imported, pool: owner}
	if err := d.fillBlock(b, k); err != nil {
		d.destroyBlock(b)
		return nil, d.explain(err)
	}
	d.memory.edit(func(blocks []*block) []*block {
		at := sort.Search(len(blocks), func(i int) bool { return blocks[i].addr > b.addr })
		return slices.Insert(blocks, at, b)
	})
	return b, nil
}

func (d *Device) fillBlock(b *block, k kind) error {
	const usage = vk.BufferUsageTransferSrcBit | vk.BufferUsageTransferDstBit | vk.BufferUsageStorageBufferBit | vk.BufferUsageShaderDeviceAddressBit
	var bufferChain []vk.Extension
	chain := []vk.Extension{vk.MemoryAllocateFlagsInfo{Flags: vk.MemoryAllocateDeviceAddressBit}.New()}
	importable := vk.MemoryHostPointerPropertiesEXT{MemoryTypeBits: anyType}.New()
	if b.host != nil {
		bufferChain = append(bufferChain, vk.ExternalMemoryBufferCreateInfo{HandleTypes: hostAllocation}.New())
		chain = append(chain, vk.ImportMemoryHostPointerInfoEXT{HandleType: hostAllocation, PHostPointer: b.host}.New())
		if err := vk.GetMemoryHostPointerPropertiesEXT(d.handle, hostAllocation, b.host, importable); err != nil {
			return err
		}
	}
	if err := vk.CreateBuffer(d.handle, vk.BufferCreateInfo{Size: uint64(b.size), Usage: usage}.New(bufferChain...), &b.buffer); err != nil {
		return err
	}
	var needs vk.MemoryRequirements
	vk.GetBufferMemoryRequirements(d.handle, b.buffer, &needs)
	types := d.memoryTypes(k, needs.MemoryTypeBits&importable.MemoryTypeBits)
	err := errors.New("the driver has no suitable type of memory")
	for _, t := range types {
		heap := d.adapter.memory.MemoryHeaps[d.adapter.memory.MemoryTypes[t].HeapIndex]
		if needs.Size > heap.Size {
			err = vk.Result(vk.ErrorOutOfDeviceMemory)
		} else if err = vk.AllocateMemory(d.handle, vk.MemoryAllocateInfo{AllocationSize: needs.Size, MemoryTypeIndex: t}.New(chain...), &b.memory); err == nil {
			break
		}
	}
	if err != nil {
		b.memory = 0
		return err
	}
	if k.mapped && b.host == nil {
		err = vk.MapMemory(d.handle, b.memory, 0, uint64(b.size), 0, &b.host)
	}
	if err = cmp.Or(err, vk.BindBufferMemory(d.handle, b.buffer, b.memory, 0)); err == nil {
		b.addr = vk.GetBufferDeviceAddress(d.handle, vk.BufferDeviceAddressInfo{Buffer: b.buffer}.New())
	}
	return err
}

func (d *Device) destroyBlock(b *block) {
	d.memory.edit(func(blocks []*block) []*block {
		return slices.DeleteFunc(blocks, func(other *block) bool { return other == b })
	})
	vk.DestroyBuffer(d.handle, b.buffer)
	vk.FreeMemory(d.handle, b.memory)
	b.host = nil
}

func (m *memory) all() []*block {
	if blocks := m.blocks.Load(); blocks != nil {
		return *blocks
	}
	return nil
}

// edit changes a copy of the list, so that its readers need no lock.
func (m *memory) edit(change func([]*block) []*block) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blocks.Store(new(change(slices.Clone(m.all()))))
}

// find returns x as copies need it. Only a slice of FromPointer can be in no block.
func (m *memory) find(x device.Memory) (span, error) {
	blocks := m.all()
	if i := sort.Search(len(blocks), func(i int) bool { return blocks[i].addr > x.Addr }); i > 0 {
		if b := blocks[i-1]; x.Addr-b.addr+uint64(x.Size) <= uint64(b.size) {
			return span{b, int(x.Addr - b.addr), x.Size}, nil
		}
	}
	return span{}, fmt.Errorf("%w: the %d bytes at %#x are not memory of this Vulkan device", device.ErrUnsupported, x.Size, x.Addr)
}
