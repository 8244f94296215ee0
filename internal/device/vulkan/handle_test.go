package vulkan

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
)

func TestASpareHandleIsTakenOnceOrDestroyed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var spare spareHandles
		destroyed := make(chan vk.Device, 2)
		destroy := func(handle vk.Device) { destroyed <- handle }
		spare.keep(1, time.Second, destroy)
		spare.keep(2, 3*time.Second, destroy)
		time.Sleep(2 * time.Second)
		if got := []vk.Device{spare.take(), spare.take()}; !slices.Equal(got, []vk.Device{2, 0}) {
			t.Errorf("took %v, want the second and then none", got)
		}
		time.Sleep(time.Minute)
		if first := <-destroyed; first != 1 || len(destroyed) > 0 {
			t.Errorf("destroyed %v and %d more, want only the first", first, len(destroyed))
		}
	})
}

func TestASpareHandleStaysWhileADeviceIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var spare spareHandles
		destroyed := make(chan vk.Device, 2)
		handlesInUse.Add(1)
		spare.keep(1, time.Second, func(handle vk.Device) { destroyed <- handle })
		time.Sleep(time.Minute)
		early := len(destroyed)
		handlesInUse.Add(-1)
		if time.Sleep(time.Minute); early != 0 || len(destroyed) != 1 {
			t.Errorf("destroyed %d beside the device and %d in all, want 0 and 1", early, len(destroyed))
		}
	})
}
