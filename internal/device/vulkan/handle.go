package vulkan

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
)

// NVIDIA's driver takes up to a second to create a logical device and destroy it, and holds up the GPU's other processes
// meanwhile. So the handle of a closed device, which is empty, waits this long for a program that opens one for each test.
const handleLingers = 3 * time.Second

// handlesInUse counts the open devices. While there is one, spare handles stay: NVIDIA's driver waits for running
// kernels to destroy a handle, and holds up the process's other calls meanwhile.
var handlesInUse atomic.Int32

// spareHandles has the timer that will destroy each of an adapter's waiting handles.
type spareHandles struct {
	mu     sync.Mutex
	timers map[vk.Device]*time.Timer
}

// takeHandle returns a logical device with a queue for each priority.
func (a *Adapter) takeHandle(priorities []float32) (handle vk.Device, err error) {
	handlesInUse.Add(1)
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
	if err = vk.CreateDevice(a.handle, info.New(root), &handle); err != nil {
		handlesInUse.Add(-1)
	}
	return handle, err
}

// returnHandle destroys a software driver's at once, so that the validation layer reports what has leaked.
func (a *Adapter) returnHandle(handle vk.Device, healthy bool) {
	if handlesInUse.Add(-1); healthy && !a.Software() {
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
		if s.expire(handle, wait) {
			destroy(handle)
		}
	})
}

// expire gives up a handle whose time is up, or else has it wait again.
func (s *spareHandles) expire(handle vk.Device, wait time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if handlesInUse.Load() > 0 {
		s.timers[handle].Reset(wait)
		return false
	}
	delete(s.timers, handle)
	return true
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
