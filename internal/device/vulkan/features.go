package vulkan

import (
	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
	"github.com/weft-gpu/weft/internal/target/spirv"
)

// A featureSet is the features that a device offers, or those that it is opened with.
type featureSet struct {
	core10        vk.PhysicalDeviceFeatures
	core11        vk.PhysicalDeviceVulkan11Features
	core12        vk.PhysicalDeviceVulkan12Features
	core13        vk.PhysicalDeviceVulkan13Features
	atomicFloat   vk.PhysicalDeviceShaderAtomicFloatFeaturesEXT
	layout        vk.PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR
	reconvergence vk.PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR
	matrices      vk.PhysicalDeviceCooperativeMatrixFeaturesKHR
}

// chain links the parts of f whose extensions are offered, and returns their names.
func (f *featureSet) chain(offered map[string]bool) (root *vk.PhysicalDeviceFeatures2, extensions []string) {
	f.core11, f.core12, f.core13 = *f.core11.New(), *f.core12.New(), *f.core13.New()
	f.atomicFloat, f.layout, f.reconvergence, f.matrices = *f.atomicFloat.New(), *f.layout.New(), *f.reconvergence.New(), *f.matrices.New()
	chain := []vk.Extension{&f.core11, &f.core12, &f.core13}
	for name, part := range map[string]vk.Extension{
		vk.EXTShaderAtomicFloatExtensionName:             &f.atomicFloat,
		vk.KHRWorkgroupMemoryExplicitLayoutExtensionName: &f.layout,
		vk.KHRShaderMaximalReconvergenceExtensionName:    &f.reconvergence,
		vk.KHRCooperativeMatrixExtensionName:             &f.matrices,
	} {
		if offered[name] {
			chain, extensions = append(chain, part), append(extensions, name)
		}
	}
	return vk.PhysicalDeviceFeatures2{Features: f.core10}.New(chain...), extensions
}

type feature struct {
	name  string
	value *vk.Bool
}

func (f *featureSet) required() []feature {
	return []feature{
		{"shaderInt64", &f.core10.ShaderInt64},
		{"bufferDeviceAddress", &f.core12.BufferDeviceAddress},
		{"timelineSemaphore", &f.core12.TimelineSemaphore},
		{"hostQueryReset", &f.core12.HostQueryReset},
		{"vulkanMemoryModel", &f.core12.VulkanMemoryModel},
		{"vulkanMemoryModelDeviceScope", &f.core12.VulkanMemoryModelDeviceScope},
		{"synchronization2", &f.core13.Synchronization2},
	}
}

// optional lists what kernels use where it is offered.
func (f *featureSet) optional() []*vk.Bool {
	return []*vk.Bool{
		&f.core10.ShaderInt16, &f.core10.ShaderFloat64,
		&f.core11.StorageBuffer16BitAccess, &f.core11.StoragePushConstant16,
		&f.core12.StorageBuffer8BitAccess, &f.core12.StoragePushConstant8, &f.core12.ShaderInt8, &f.core12.ShaderFloat16,
		&f.core12.ShaderBufferInt64Atomics, &f.core12.ShaderSharedInt64Atomics, &f.core12.ScalarBlockLayout, &f.core12.ShaderSubgroupExtendedTypes,
		&f.core13.SubgroupSizeControl, &f.core13.ComputeFullSubgroups, &f.core13.Maintenance4,
		&f.core13.ShaderIntegerDotProduct, &f.core13.ShaderZeroInitializeWorkgroupMemory,
		&f.atomicFloat.ShaderBufferFloat32AtomicAdd, &f.atomicFloat.ShaderBufferFloat64AtomicAdd, &f.atomicFloat.ShaderSharedFloat32AtomicAdd,
		&f.layout.WorkgroupMemoryExplicitLayout, &f.layout.WorkgroupMemoryExplicitLayoutScalarBlockLayout,
		&f.layout.WorkgroupMemoryExplicitLayout8BitAccess, &f.layout.WorkgroupMemoryExplicitLayout16BitAccess,
		&f.reconvergence.ShaderMaximalReconvergence, &f.matrices.CooperativeMatrix,
	}
}

// wanted returns the part of f that Weft uses. Others, such as robust buffer access, cost time.
func (f *featureSet) wanted() *featureSet {
	wanted := new(featureSet)
	for _, required := range wanted.required() {
		*required.value = vk.True
	}
	offered := f.optional()
	for i, value := range wanted.optional() {
		*value = *offered[i]
	}
	return wanted
}

func all(values ...vk.Bool) bool {
	for _, v := range values {
		if v != vk.True {
			return false
		}
	}
	return true
}

// maxPushConstants is the most that a pipeline takes, whatever the driver allows.
const maxPushConstants = 256

// compilerFeatures tells the compiler what the device has.
func (a *Adapter) compilerFeatures() spirv.Features {
	f, limits, vendor := a.offered, &a.general.Limits, a.general.VendorID
	features := spirv.Features{
		Storage8:  all(f.core12.StorageBuffer8BitAccess, f.core12.ShaderInt8),
		Storage16: all(f.core11.StorageBuffer16BitAccess, f.core10.ShaderInt16),
		Float16:   all(f.core12.ShaderFloat16),
		Float64:   all(f.core10.ShaderFloat64),

		BufferAtomics64:  all(f.core12.ShaderBufferInt64Atomics),
		SharedAtomics64:  all(f.core12.ShaderSharedInt64Atomics),
		BufferAddFloat32: all(f.atomicFloat.ShaderBufferFloat32AtomicAdd),
		BufferAddFloat64: all(f.atomicFloat.ShaderBufferFloat64AtomicAdd),
		SharedAddFloat32: all(f.atomicFloat.ShaderSharedFloat32AtomicAdd),

		ExplicitLayout: all(f.layout.WorkgroupMemoryExplicitLayout, f.layout.WorkgroupMemoryExplicitLayout8BitAccess,
			f.layout.WorkgroupMemoryExplicitLayout16BitAccess),
		MaximalReconvergence: all(f.reconvergence.ShaderMaximalReconvergence),
		SubgroupSize:         a.subgroupSize(),
		MaxSubgroups:         int(a.core13.MaxComputeWorkgroupSubgroups),
		Matrices:             a.matrices(),

		FusedFMA:      vendor == vendorNVIDIA || vendor == vendorIntel || a.isRDNA(),
		ExactDivision: a.core12.DriverID == vk.DriverIDMesaLLVMPipe,
		FairSubgroups: vendor == vendorNVIDIA || vendor == vendorAMD || vendor == vendorIntel,
		MaskedLoads:   vendor == vendorNVIDIA || vendor == vendorAMD || vendor == vendorIntel,
		TightBuiltins: vendor == vendorNVIDIA,

		Software:        a.Software(),
		SharedMemory:    a.Info.SharedMemory,
		PushConstants:   min(int(limits.MaxPushConstantsSize), maxPushConstants),
		Multiprocessors: a.processors,
	}
	p := a.core12
	features.SignedZeroInfNaN = floatControl(vk.ShaderFloatControlsIndependenceAll,
		p.ShaderSignedZeroInfNanPreserveFloat16, p.ShaderSignedZeroInfNanPreserveFloat32, p.ShaderSignedZeroInfNanPreserveFloat64)
	features.Subnormals = floatControl(p.DenormBehaviorIndependence,
		p.ShaderDenormPreserveFloat16, p.ShaderDenormPreserveFloat32, p.ShaderDenormPreserveFloat64)
	features.RoundToEven = floatControl(p.RoundingModeIndependence,
		p.ShaderRoundingModeRTEFloat16, p.ShaderRoundingModeRTEFloat32, p.ShaderRoundingModeRTEFloat64)
	return features
}

// floatControl tells for which widths a mode can be asked. Widths that are tied together have it all, or not at all.
func floatControl(independence uint32, half, single, double vk.Bool) [3]bool {
	switch independence {
	case vk.ShaderFloatControlsIndependenceAll:
		return [3]bool{all(half), all(single), all(double)}
	case vk.ShaderFloatControlsIndependence32BitOnly:
		return [3]bool{all(half, double), all(single), all(half, double)}
	}
	tied := all(half, single, double)
	return [3]bool{tied, tied, tied}
}

// subgroupSize returns the size nearest to a warp's that a pipeline can require, or 0.
func (a *Adapter) subgroupSize() int {
	const operations = vk.SubgroupFeatureBasicBit | vk.SubgroupFeatureBallotBit | vk.SubgroupFeatureShuffleBit
	if !all(a.offered.core13.SubgroupSizeControl, a.offered.core13.ComputeFullSubgroups) ||
		a.core13.RequiredSubgroupSizeStages&a.core11.SubgroupSupportedStages&vk.ShaderStageComputeBit == 0 ||
		a.core11.SubgroupSupportedOperations&operations != operations {
		return 0
	}
	return int(min(max(device.WarpSize, a.core13.MinSubgroupSize), a.core13.MaxSubgroupSize))
}

func (a *Adapter) matrices() (matrices []spirv.Matrix) {
	if !all(a.offered.matrices.CooperativeMatrix) {
		return nil
	}
	// Without the list, tiles are only slower.
	offered, _ := vk.List(*vk.CooperativeMatrixPropertiesKHR{}.New(), func(n *uint32, p *vk.CooperativeMatrixPropertiesKHR) error {
		return vk.GetPhysicalDeviceCooperativeMatrixPropertiesKHR(a.handle, n, p)
	})
	for _, m := range offered {
		if m.Scope == vk.ScopeSubgroupKHR && m.SaturatingAccumulation != vk.True && m.AType == m.BType && m.CType == m.ResultType {
			matrices = append(matrices, spirv.Matrix{M: int(m.MSize), N: int(m.NSize), K: int(m.KSize), A: spirv.Component(m.AType), Sum: spirv.Component(m.CType)})
		}
	}
	return matrices
}
