package vulkan_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan"
	"github.com/weft-gpu/weft/internal/device/vulkan/vk"
)

func TestAMissingFeatureIsNamed(t *testing.T) {
	_, err := vulkan.First(t).Without(true).Open()
	if wantError(t, err, "bufferDeviceAddress"); !errors.Is(err, weft.ErrUnsupported) {
		t.Errorf("%v is not ErrUnsupported", err)
	}

	dev, _ := open(t, vulkan.First(t).Without(false), asItIs)
	s := dev.NewStream()
	launchSquare(s, weft.Over(1), weft.Make[float64](s, 1))
	if wantError(t, s.Sync(), "shaderFloat64", "kernels_test.go:"); !errors.Is(s.Sync(), weft.ErrUnsupported) {
		t.Errorf("%v is not ErrUnsupported", s.Sync())
	}
}

func TestALostDeviceIsAnError(t *testing.T) {
	for _, function := range []string{"vkQueueSubmit2", "vkWaitSemaphores"} {
		t.Run(function, func(t *testing.T) {
			a := vulkan.First(t)
			if !a.Software() {
				t.Skip("on a GPU, a waiter's own polling may see the work end first")
			}
			dev, backend := open(t, a, asItIs)
			s, other := dev.NewStream(), dev.NewStream()
			x := weft.MakeUninit[byte](s, 8)
			undo := vk.Intercept(function, func() vk.Result {
				if function == "vkWaitSemaphores" {
					_ = backend.WaitIdle() // a lost device runs nothing
				}
				return vk.ErrorDeviceLost
			})
			weft.Clear(s, x)
			_, err := weft.Download(s, x)
			s.Reset()
			for _, err := range []error{err, s.Sync(), other.Record().Sync(), other.Sync()} {
				wantError(t, err, "is lost", "VK_ERROR_DEVICE_LOST")
			}
			must(t, dev.Close())
			undo()

			dev, _ = open(t, a, asItIs)
			s = dev.NewStream()
			wantContents(t, s, weft.Upload(s, []byte{1}), []byte{1})
		})
	}
}

// Until the driver says that work has ended, its commands and its memory must not be used again.
func TestALostDeviceStillWaitsForItsWork(t *testing.T) {
	dev, _ := open(t, vulkan.First(t), asItIs)
	s := dev.NewStream()
	releaseFirst := hold(t, s)
	s.Record()
	releaseSecond := hold(t, s)
	end := s.Record()
	undo := vk.Intercept("vkQueueSubmit2", func() vk.Result { return vk.ErrorDeviceLost })
	s.Record()
	undo()
	releaseFirst()
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := end.SyncContext(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("while a kernel runs, the wait gives %v", err)
	}
	releaseSecond()
	wantError(t, end.Sync(), "is lost")
}

func TestAStreamOutlivesTheDriversLackOfMemory(t *testing.T) {
	for _, function := range []string{"vkAllocateMemory", "vkCreateCommandPool", "vkQueueSubmit2", "vkCreateComputePipelines"} {
		t.Run(function, func(t *testing.T) {
			dev, _ := open(t, vulkan.First(t), discrete)
			s := dev.NewStream()
			work := func() weft.Slice[byte] {
				x := weft.Make[byte](s, 1)
				launchAdd(s, weft.Over(1), x, 3)
				return x
			}
			undo := vk.Intercept(function, func() vk.Result { return vk.ErrorOutOfDeviceMemory })
			work()
			err := s.Sync()
			if undo(); !errors.Is(err, weft.ErrOutOfMemory) {
				t.Errorf("got %v, want ErrOutOfMemory", err)
			}
			s.Reset()
			wantContents(t, s, work(), []byte{3})
		})
	}
}

func TestAValidationErrorEndsTheProcess(t *testing.T) {
	if a := vulkan.First(t); inChild() {
		_, backend := open(t, a, asItIs)
		s, err := backend.NewStream(device.StreamOptions{})
		must(t, err)
		m, err := s.Alloc(4, false)
		must(t, err)
		s.(*vulkan.Stream).WriteTwice(m)
		must(t, s.Close())
		return
	}
	if !strings.Contains(os.Getenv("WEFT_VULKAN"), "validate") {
		t.Skip("WEFT_VULKAN turns validation off")
	}
	if out, err := rerun(t); err == nil || !strings.Contains(out, "SYNC-HAZARD-WRITE-AFTER-WRITE") {
		t.Errorf("got %v:\n%s", err, out)
	}
}

func TestAMissingDriverIsExplained(t *testing.T) {
	if inChild() {
		_, err := weft.OpenNamed("vulkan")
		t.Logf("%v; unsupported: %v", err, errors.Is(err, weft.ErrUnsupported))
		return
	}
	vulkan.First(t)
	for env, want := range map[string]string{
		"VK_LOADER_DRIVERS_DISABLE=*": "cannot open vulkan: the Vulkan loader finds no driver that has a device (VK_LOADER_DEBUG=error says why; NVIDIA's also needs libEGL.so.1); unsupported: true",
		"WEFT_VULKAN=check":           `the unknown word "check"`,
	} {
		if out, err := rerun(t, "WEFT_VULKAN=", env); err != nil || !strings.Contains(out, want) {
			t.Errorf("with %s: got %v:\n%s", env, err, out)
		}
	}
}

func TestPipelinesGoThroughTheDiskCache(t *testing.T) {
	a, cache := vulkan.First(t), t.TempDir()
	t.Setenv("WEFT_CACHE", cache)
	for range 2 {
		dev, _ := open(t, a, asItIs)
		s := dev.NewStream()
		x := weft.Make[byte](s, 1)
		launchAdd(s, weft.Over(1), x, 5)
		wantContents(t, s, x, []byte{5})
		if files, _ := filepath.Glob(filepath.Join(cache, "*")); len(files) != 1 {
			t.Errorf("the cache has %q, want one file", files)
		}
	}
}
