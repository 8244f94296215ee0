package vulkan

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
	"github.com/weft-gpu/weft/internal/dynlib"
)

// apiVersion is Vulkan 1.3, the least that a device may have.
const apiVersion = 1<<22 | 3<<12

// switches are the words of WEFT_VULKAN.
type switches struct {
	// validate turns on the validation layer, and ends the process at its first error.
	validate bool
	// discrete treats any device as a GPU with memory of its own and several queues.
	discrete bool
}

func readSwitches() (s switches, err error) {
	for word := range strings.FieldsSeq(strings.ReplaceAll(os.Getenv("WEFT_VULKAN"), ",", " ")) {
		switch word {
		case "validate":
			s.validate = true
		case "discrete":
			s.discrete = true
		default:
			return s, fmt.Errorf("WEFT_VULKAN has the unknown word %q: the words are validate and discrete", word)
		}
	}
	return s, nil
}

var errNoDriver = device.Absent("the Vulkan loader finds no driver that has a device (VK_LOADER_DEBUG=error says why; NVIDIA's also needs libEGL.so.1)")

// MayHaveGPU is false if the system plainly has no GPU. Loading a software driver just to learn that would slow every program's start.
func MayHaveGPU() bool {
	if runtime.GOOS != "linux" {
		return true
	}
	nodes := []string{"/dev/dri/renderD*", "/dev/nvidiactl", "/dev/dxg", "/dev/mali*", "/dev/kgsl*"}
	return slices.ContainsFunc(nodes, func(pattern string) bool {
		found, _ := filepath.Glob(pattern) // which fails only for a bad pattern
		return len(found) > 0
	})
}

// Adapters lists the devices of all drivers, best first. Without any, its error is a device.Absent.
var Adapters = sync.OnceValues(func() ([]*Adapter, error) {
	instance, err := createInstance()
	if err != nil {
		return nil, err
	}
	handles, err := vk.List(0, func(n *uint32, p *vk.PhysicalDevice) error { return vk.EnumeratePhysicalDevices(instance, n, p) })
	if len(handles) == 0 || errors.Is(err, vk.Result(vk.ErrorInitializationFailed)) {
		return nil, errNoDriver
	}
	if err != nil {
		return nil, err
	}
	adapters := make([]*Adapter, len(handles))
	for i, handle := range handles {
		adapters[i] = describe(handle)
	}
	slices.SortStableFunc(adapters, func(a, b *Adapter) int { return cmp.Compare(a.rank(), b.rank()) })
	for i, a := range adapters {
		a.Info.Name = fmt.Sprint("vulkan:", i)
	}
	return adapters, nil
})

// createInstance makes the process's one instance, which lasts until it ends.
func createInstance() (instance vk.Instance, err error) {
	chosen, err := readSwitches()
	if err != nil {
		return 0, err
	}
	if err := vk.Load(); err != nil {
		return 0, device.Absent(err.Error())
	}
	info := vk.InstanceCreateInfo{PApplicationInfo: vk.ApplicationInfo{PEngineName: dynlib.CString("Weft"), ApiVersion: apiVersion}.New()}
	var extensions []string
	var chain []vk.Extension
	offered := extensionNames(func(n *uint32, p *vk.ExtensionProperties) error {
		return vk.EnumerateInstanceExtensionProperties(nil, n, p)
	})
	if offered[vk.KHRPortabilityEnumerationExtensionName] { // without which the loader hides MoltenVK
		extensions, info.Flags = append(extensions, vk.KHRPortabilityEnumerationExtensionName), vk.InstanceCreateEnumeratePortabilityBitKHR
	}
	if chosen.validate {
		info.EnabledLayerCount, info.PpEnabledLayerNames = cStrings("VK_LAYER_KHRONOS_validation")
		extensions = append(extensions, vk.EXTDebugUtilsExtensionName, vk.EXTValidationFeaturesExtensionName)
		chain = append(chain, vk.ValidationFeaturesEXT{
			EnabledValidationFeatureCount: 1, PEnabledValidationFeatures: new(uint32(vk.ValidationFeatureEnableSynchronizationValidationEXT)),
		}.New())
	}
	info.EnabledExtensionCount, info.PpEnabledExtensionNames = cStrings(extensions...)
	switch err := vk.CreateInstance(info.New(chain...), &instance); {
	case errors.Is(err, vk.Result(vk.ErrorLayerNotPresent)):
		return 0, errors.New("WEFT_VULKAN asks for validation, and the layer VK_LAYER_KHRONOS_validation is not installed")
	case errors.Is(err, vk.Result(vk.ErrorIncompatibleDriver)):
		return 0, errNoDriver
	case err != nil:
		return 0, device.Absent("the Vulkan loader does not start: " + err.Error())
	}
	if vk.Bind(instance); chosen.validate {
		err = vk.CreateDebugUtilsMessengerEXT(instance, vk.DebugUtilsMessengerCreateInfoEXT{
			MessageSeverity: vk.DebugUtilsMessageSeverityErrorBitEXT,
			MessageType:     vk.DebugUtilsMessageTypeValidationBitEXT,
			PfnUserCallback: dynlib.Function(reportInvalid),
		}.New(), new(vk.DebugUtilsMessengerEXT))
	}
	return instance, err
}

// reportInvalid ends the process, since an error could be dropped, or be taken for one that a test expects.
func reportInvalid(_, _, data uintptr) uintptr {
	message := dynlib.At[vk.DebugUtilsMessengerCallbackDataEXT](data)
	fmt.Fprintf(os.Stderr, "weft: Vulkan validation error %s: %s\n\n%s", goString(message.PMessageIdName), goString(message.PMessage), debug.Stack())
	os.Exit(2)
	return 0
}

func goString(text *byte) string { return dynlib.GoString(uintptr(unsafe.Pointer(text))) }

func beforeNUL(text []byte) string {
	text, _, _ = bytes.Cut(text, []byte{0})
	return string(text)
}

func cStrings(texts ...string) (uint32, **byte) {
	pointers := make([]*byte, len(texts))
	for i, text := range texts {
		pointers[i] = dynlib.CString(text)
	}
	return uint32(len(texts)), unsafe.SliceData(pointers)
}

// extensionNames returns none if the driver fails to list them: all are optional.
func extensionNames(list func(*uint32, *vk.ExtensionProperties) error) map[string]bool {
	extensions, _ := vk.List(vk.ExtensionProperties{}, list)
	names := map[string]bool{}
	for _, e := range extensions {
		names[beforeNUL(e.ExtensionName[:])] = true
	}
	return names
}
