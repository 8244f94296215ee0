package weft_test

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft-gpu/weft"
)

// below returns how an error starts that is blamed on the line after its call.
func below() string {
	_, file, line, _ := runtime.Caller(1)
	return fmt.Sprintf("%s:%d: ", file, line+1)
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got error %q, want one with %q", err, part)
		}
	}
}

func wantIs(t *testing.T, err, target error, parts ...string) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
	wantError(t, err, parts...)
}

func wantContents[T comparable](t *testing.T, s *weft.Stream, x weft.Slice[T], want ...T) {
	t.Helper()
	got, err := weft.Download(s, x)
	switch {
	case err != nil:
		t.Error(err)
	case slices.Equal(got, want):
	case len(want) > 32:
		t.Errorf("the %d elements differ from the %d wanted", len(got), len(want))
	default:
		t.Errorf("got %v, want %v", got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reopen opens dev a second time.
func reopen(t *testing.T, dev *weft.Device, options ...weft.Option) *weft.Device {
	t.Helper()
	again, err := weft.OpenNamed(dev.Name(), options...)
	must(t, err)
	t.Cleanup(func() { must(t, again.Close()) })
	return again
}

func isCUDA(dev *weft.Device) bool   { return strings.HasPrefix(dev.Name(), "cuda") }
func isVulkan(dev *weft.Device) bool { return strings.HasPrefix(dev.Name(), "vulkan") }
func isGPU(dev *weft.Device) bool    { return isCUDA(dev) || isVulkan(dev) }

func count(n int) []int32 {
	numbers := make([]int32, n)
	for i := range numbers {
		numbers[i] = int32(i)
	}
	return numbers
}

// hold keeps s busy until release is called. A GPU may wait for its running kernels before it loads
// another, so a test launches its kernels once beforehand, and there the hold ends after some seconds.
func hold(t *testing.T, dev *weft.Device, s *weft.Stream) (release func()) {
	t.Helper()
	other := dev.NewStream()
	flag, done := weft.Make[int32](other, 1), weft.Make[int32](other, 1)
	launchRaise(other, weft.Over(1), flag)
	launchAwait(other, weft.Over(1), 1, flag, done)
	weft.Clear(other, flag)
	must(t, other.Sync())

	if isVulkan(dev) {
		return holdFromHost(t, s)
	}
	polls := 1 << 40
	if isGPU(dev) {
		polls = 1 << 25
	}
	launchAwait(s, weft.Over(1), polls, flag, done)
	release = sync.OnceFunc(func() { launchRaise(other, weft.Over(1), flag) })
	t.Cleanup(release)
	return release
}

// holdFromHost is hold for a device whose streams may share a queue, so that none could release another.
func holdFromHost(t *testing.T, s *weft.Stream) (release func()) {
	t.Helper()
	flag := weft.MakePinned[int32](s, 1)
	host, err := flag.Host()
	must(t, err)
	polls := 1 << 30
	if !s.Device().Properties().Software {
		polls = 1 << 22 // about two seconds, since the kernel may never see the release
	}
	launchAwaitHost(s, weft.Over(1), polls, flag)
	release = sync.OnceFunc(func() { atomic.StoreInt32(&host[0], 1) })
	t.Cleanup(release)
	return release
}

// eventually collects garbage until done holds.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !done(); time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}
