package vulkan

import (
	"cmp"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/host"
	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
	"github.com/weft-gpu/weft/internal/target/spirv"
)

// Adapter is what a driver tells about a device without opening it.
type Adapter struct {
	Info device.Info
	// Missing is a device.Absent that says why Weft cannot use the device, or nil.
	Missing error

	handle     vk.PhysicalDevice
	extensions map[string]bool
	general    vk.PhysicalDeviceProperties
	memory     vk.PhysicalDeviceMemoryProperties
	offered    *featureSet
	family     int // of queues
	queues     vk.QueueFamilyProperties
	processors int // 0 if that is not known

	core11     *vk.PhysicalDeviceVulkan11Properties
	core12     *vk.PhysicalDeviceVulkan12Properties
	core13     *vk.PhysicalDeviceVulkan13Properties
	hostMemory *vk.PhysicalDeviceExternalMemoryHostPropertiesEXT
	bus        *vk.PhysicalDevicePCIBusInfoPropertiesEXT
	nvidia     *vk.PhysicalDeviceShaderSMBuiltinsPropertiesNV
	amd        *vk.PhysicalDeviceShaderCoreProperties2AMD

	spare spareHandles

	probing sync.Mutex
	probed  *spirv.Features
}

// PCI's numbers for the makers of GPUs.
const (
	vendorAMD    = 0x1002
	vendorNVIDIA = 0x10de
	vendorIntel  = 0x8086
)

// Software tells whether the device is only a program on the host's processors.
func (a *Adapter) Software() bool { return a.general.DeviceType == vk.PhysicalDeviceTypeCPU }

func (a *Adapter) rank() int {
	order := []uint32{vk.PhysicalDeviceTypeDiscreteGPU, vk.PhysicalDeviceTypeIntegratedGPU, vk.PhysicalDeviceTypeVirtualGPU,
		vk.PhysicalDeviceTypeOther, vk.PhysicalDeviceTypeCPU}
	return slices.Index(order, a.general.DeviceType)
}

func (a *Adapter) model() string { return beforeNUL(a.general.DeviceName[:]) }

func describe(handle vk.PhysicalDevice) *Adapter {
	a := &Adapter{handle: handle}
	vk.GetPhysicalDeviceProperties(handle, &a.general)
	version := fmt.Sprintf("Vulkan %d.%d", a.general.ApiVersion>>22&0x7f, a.general.ApiVersion>>12&0x3ff)
	if a.general.ApiVersion < apiVersion {
		a.Missing = device.Absent(fmt.Sprintf("the driver is too old: %s has %s, and Weft needs 1.3", a.model(), version))
		return a
	}
	a.extensions = extensionNames(func(n *uint32, p *vk.ExtensionProperties) error {
		return vk.EnumerateDeviceExtensionProperties(handle, nil, n, p)
	})
	a.askProperties()
	a.offered = new(featureSet)
	root, _ := a.offered.chain(a.extensions)
	vk.GetPhysicalDeviceFeatures2(handle, root)
	a.offered.core10 = root.Features
	a.chooseQueues()
	a.Missing, a.processors = a.check(), a.multiprocessors()

	a.Info.SharedMemory = int(a.general.Limits.MaxComputeSharedMemorySize)
	for _, heap := range a.memory.MemoryHeaps[:a.memory.MemoryHeapCount] {
		if heap.Flags&vk.MemoryHeapDeviceLocalBit != 0 {
			a.Info.Memory = max(a.Info.Memory, int(heap.Size))
		}
	}
	a.Info.Description = fmt.Sprintf("%s, %s, %s %s", a.model(), version, beforeNUL(a.core12.DriverName[:]), beforeNUL(a.core12.DriverInfo[:]))
	if a.Software() {
		a.Info.Memory = min(a.Info.Memory, host.Capacity())
		a.Info.Description += "; a software driver, used only by name"
	}
	return a
}

// askProperties leaves zero what belongs to a missing extension.
func (a *Adapter) askProperties() {
	a.core11, a.core12 = vk.PhysicalDeviceVulkan11Properties{}.New(), vk.PhysicalDeviceVulkan12Properties{}.New()
	a.core13, a.hostMemory = vk.PhysicalDeviceVulkan13Properties{}.New(), vk.PhysicalDeviceExternalMemoryHostPropertiesEXT{}.New()
	a.bus, a.nvidia = vk.PhysicalDevicePCIBusInfoPropertiesEXT{}.New(), vk.PhysicalDeviceShaderSMBuiltinsPropertiesNV{}.New()
	a.amd = vk.PhysicalDeviceShaderCoreProperties2AMD{}.New()
	chain := []vk.Extension{a.core11, a.core12, a.core13}
	for name, properties := range map[string]vk.Extension{
		vk.EXTExternalMemoryHostExtensionName:    a.hostMemory,
		vk.EXTPCIBusInfoExtensionName:            a.bus,
		vk.NVShaderSMBuiltinsExtensionName:       a.nvidia,
		vk.AMDShaderCoreProperties2ExtensionName: a.amd,
	} {
		if a.extensions[name] {
			chain = append(chain, properties)
		}
	}
	vk.GetPhysicalDeviceProperties2(a.handle, vk.PhysicalDeviceProperties2{}.New(chain...))
	vk.GetPhysicalDeviceMemoryProperties(a.handle, &a.memory)
}

// chooseQueues prefers the queues that do no graphics, and so do not hold up the display.
func (a *Adapter) chooseQueues() {
	families, _ := vk.List(vk.QueueFamilyProperties{}, func(n *uint32, p *vk.QueueFamilyProperties) error {
		vk.GetPhysicalDeviceQueueFamilyProperties(a.handle, n, p)
		return nil
	})
	for i, f := range families {
		better := a.queues.QueueCount == 0 || a.queues.QueueFlags&^f.QueueFlags&vk.QueueGraphicsBit != 0
		if f.QueueFlags&vk.QueueComputeBit != 0 && f.TimestampValidBits > 0 && better {
			a.family, a.queues = i, f
		}
	}
}

// check names all that the device lacks of what Weft requires.
func (a *Adapter) check() error {
	var lacks []string
	for _, f := range a.offered.required() {
		if *f.value != vk.True {
			lacks = append(lacks, f.name)
		}
	}
	if a.queues.QueueCount == 0 {
		lacks = append(lacks, "a compute queue with timestamps")
	}
	if len(lacks) > 0 {
		return device.Absent(fmt.Sprintf("%s lacks what Weft needs: %s", a.model(), strings.Join(lacks, ", ")))
	}
	return nil
}

// multiprocessors returns how many blocks of any kernel the device runs side by side, or 0 if it does not tell.
func (a *Adapter) multiprocessors() int {
	switch {
	case a.core12.DriverID == vk.DriverIDMesaLLVMPipe: // each of its threads runs a block
		const mostThreads = 16
		threads, err := strconv.Atoi(os.Getenv("LP_NUM_THREADS"))
		if err != nil {
			threads = runtime.NumCPU()
		}
		return min(max(threads, 1), mostThreads)
	case a.isRDNA(): // which gives a block a pair of compute units
		return int(a.amd.ActiveComputeUnitCount / 2)
	}
	return int(max(a.nvidia.ShaderSMCount, a.amd.ActiveComputeUnitCount))
}

func (a *Adapter) isRDNA() bool {
	return a.general.VendorID == vendorAMD && a.core13.MinSubgroupSize == device.WarpSize
}

// residentBlocks is how many blocks are sure to run at once. Vulkan itself promises only one.
func (a *Adapter) residentBlocks() int { return max(a.processors, 1) }

// Properties implements device.Inspector.
func (d *Device) Properties() device.Properties { return d.properties }

// properties has nothing of clocks, caches or registers, which Vulkan does not tell.
func (a *Adapter) properties() device.Properties {
	const guessedMultiprocessors = 32
	limits, id := &a.general.Limits, a.core11.DeviceUUID
	threads := min(int(limits.MaxComputeWorkGroupInvocations), device.MaxBlockThreads)
	p := device.Properties{
		Name: a.model(),
		UUID: fmt.Sprintf("GPU-%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]),

		Multiprocessors:             cmp.Or(a.processors, guessedMultiprocessors),
		WarpSize:                    device.WarpSize,
		MaxThreadsPerBlock:          threads,
		MaxThreadsPerMultiprocessor: max(threads, int(a.nvidia.ShaderWarpsPerSM)*device.WarpSize),
		MaxBlocksPerMultiprocessor:  16,

		SharedMemoryPerBlock:          a.Info.SharedMemory,
		SharedMemoryPerMultiprocessor: a.Info.SharedMemory,
		Memory:                        a.Info.Memory,

		Integrated:        a.general.DeviceType != vk.PhysicalDeviceTypeDiscreteGPU,
		Watchdog:          !a.Software(),
		ConcurrentUnified: true,
		GridBarrier:       a.processors > 0,
		Software:          a.Software(),
	}
	if a.Software() {
		p.MaxBlocksPerMultiprocessor = 1
	}
	if a.extensions[vk.EXTPCIBusInfoExtensionName] {
		p.PCIBusID = fmt.Sprintf("%04X:%02X:%02X.%X", a.bus.PciDomain, a.bus.PciBus, a.bus.PciDevice, a.bus.PciFunction)
	}
	return p
}
