package vulkan

import (
	"sync"
	"time"

	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
)

// NVIDIA's driver takes up to a second to create a logical device and destroy it, and holds up the GPU's other processes
// meanwhile. So the handle of a closed device, which is empty, waits this long for a program that opens one for each test.
const handleLingers = 3 * time.Second

// spareHandles has the timer that will destroy each of an adapter's waiting handles.
type spareHandles struct {
	mu     sync.Mutex
	timers map[vk.Device]*time.Timer
}

// takeHandle returns a logical device with a queue for each priority.
func (a *Adapter) takeHandle(priorities []float32) (handle vk.Device, err error) {
	if handle = a.spare.take(); handle != 0 {
		return handle, nil
	}
	root, extensions := a.offered.wanted().chain(a.extensions)
	for _, name := range []string{vk.EXTExternalMemoryHostExtensionName, vk.KHRPortabilitySubsetExtensionName} {
		if a.extensions[name] {
			extensions = append(extensions, name)
		}
	}
	info := vk.DeviceCreateInfo{QueueCreateInfoCount: 1, PQueueCreateInfos: vk.DeviceQueueCreateInfo{
		QueueFamilyIndex: uint32(a.family), QueueCount: uint32(len(priorities)), PQueuePriorities: &priorities[0],
	}.New()}
	info.EnabledExtensionCount, info.PpEnabledExtensionNames = cStrings(extensions...)
	err = vk.CreateDevice(a.handle, info.New(root), &handle)
	return handle, err
}

// returnHandle destroys a software driver's at once, so that the validation layer reports what has leaked.
func (a *Adapter) returnHandle(handle vk.Device, healthy bool) {
	if healthy && !a.Software() {
		a.spare.keep(handle, handleLingers, vk.DestroyDevice)
	} else {
		vk.DestroyDevice(handle)
	}
}

func (s *spareHandles) keep(handle vk.Device, wait time.Duration, destroy func(vk.Device)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timers == nil {
		s.timers = map[vk.Device]*time.Timer{}
	}
	s.timers[handle] = time.AfterFunc(wait, func() {
		s.mu.Lock()
		delete(s.timers, handle)
		s.mu.Unlock()
		destroy(handle)
	})
}

// take returns a handle whose time is not up, or 0.
func (s *spareHandles) take() vk.Device {
	s.mu.Lock()
	defer s.mu.Unlock()
	for handle, timer := range s.timers {
		if timer.Stop() {
			delete(s.timers, handle)
			return handle
		}
	}
	return 0
}
