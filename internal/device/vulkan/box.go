package vulkan

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"sync"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/ir"
)

// maxRegions is the most rows that a strided copy gives to Vulkan, whose drivers make a command of each.
const maxRegions = 64

// largeCopy is the size from which a kernel copies within a GPU's memory. NVIDIA's vkCmdCopyBuffer has a fifth of its bandwidth.
const largeCopy = 4 << 20

// boxIR is dst[z*dstPlane+y*dstRow+x] = src[z*srcPlane+y*srcRow+x], for elements of the type that replaces the verb.
const boxIR = `weft-ir 1

kernel @"weft_box" ("dst" []%[1]s, "src" []%[1]s, "dstRow" i64, "dstPlane" i64, "srcRow" i64, "srcPlane" i64) @"box" unchecked

func @"box" (%%0 slice, %%1 slice, %%2 i64, %%3 i64, %%4 i64, %%5 i64) () decl "box" {
	%%6 i64 = global.index #0
	%%7 i64 = global.index #1
	%%8 i64 = global.index #2
	%%9 i64 = mul %%8, %%3
	%%10 i64 = mul %%7, %%2
	%%11 i64 = add %%9, %%10
	%%12 i64 = add %%11, %%6
	%%13 i64 = mul %%8, %%5
	%%14 i64 = mul %%7, %%4
	%%15 i64 = add %%13, %%14
	%%16 i64 = add %%15, %%6
	%%17 ptr = extract #0 %%1
	%%18 ptr = index <%[1]s> %%17, %%16
	%%19 %[1]s = load %%18
	%%20 ptr = extract #0 %%0
	%%21 ptr = index <%[1]s> %%20, %%12
	store %%21, %%19
	return
}
`

// boxKernels has a kernel for bytes, and one for words.
var boxKernels = sync.OnceValue(func() map[int]*device.Kernel {
	kernels := map[int]*device.Kernel{}
	for size, element := range map[int]string{1: "i8", 4: "i32"} {
		file, err := ir.Open(fmt.Sprintf(boxIR, element))
		k := &device.Kernel{Name: "weft_box"}
		if err == nil {
			k.IR, err = file.Kernel(k.Name)
		}
		if err != nil {
			panic(err)
		}
		kernels[size] = k
	}
	return kernels
})

// simplify joins the rows of a strided copy that have no gaps between them. It turns one of many rows, or a large copy, into a launch.
func (d *Device) simplify(w device.Work) device.Work {
	if w.Kind == device.Copy && d.copiesFasterByKernel(w.Dst, w.Src) {
		return boxLaunch(w.Dst, w.Src, device.Box{Width: w.Dst.Size, Rows: 1, Planes: 1}, 4)
	}
	if w.Kind != device.CopyBox {
		return w
	}
	b, unit := *w.Box, 4
	if b.Dst.Row == b.Width && b.Src.Row == b.Width {
		b.Width, b.Rows = b.Width*b.Rows, 1
	}
	if (int(w.Dst.Addr|w.Src.Addr)|b.Width|b.Dst.Row|b.Dst.Plane|b.Src.Row|b.Src.Plane)%unit != 0 {
		unit = 1
	}
	if b.Rows*b.Planes <= maxRegions || unit == 1 && !d.features.Storage8 {
		w.Box = &b
		return w
	}
	return boxLaunch(w.Dst, w.Src, b, unit)
}

func (d *Device) copiesFasterByKernel(dst, src device.Memory) bool {
	return dst.Size >= largeCopy && (dst.Addr|src.Addr|uint64(dst.Size))%4 == 0 && !dst.Overlaps(src) &&
		dst.Place == device.OnDevice && src.Place == device.OnDevice && d.isDiscrete()
}

// boxLaunch copies b in elements of unit bytes.
func boxLaunch(dst, src device.Memory, b device.Box, unit int) device.Work {
	const threads = 256
	l := &device.Launch{Kernel: boxKernels()[unit], Over: true, Extent: [3]int{b.Width / unit, b.Rows, b.Planes}, Origin: device.Here()}
	across := min(1<<bits.Len(uint(l.Extent[0]-1)), device.WarpSize)
	if b.Rows == 1 {
		across = threads
	}
	l.Block = [3]int{across, threads / across, 1}
	for axis, side := range l.Block {
		l.Grid[axis] = (l.Extent[axis] + side - 1) / side
	}
	for _, m := range []device.Memory{dst, src} {
		l.Args = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(l.Args, m.Addr), uint64(m.Size/unit))
	}
	for _, pitch := range []int{b.Dst.Row, b.Dst.Plane, b.Src.Row, b.Src.Plane} {
		l.Args = binary.LittleEndian.AppendUint64(l.Args, uint64(pitch/unit))
	}
	return device.Work{Kind: device.Run, Launch: l}
}
