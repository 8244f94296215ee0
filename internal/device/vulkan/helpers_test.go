package vulkan_test

import (
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/core"
	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/device/vulkan"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}

func wantContents[T comparable](t *testing.T, s *weft.Stream, x weft.Slice[T], want []T) {
	t.Helper()
	got, err := weft.Download(s, x)
	if must(t, err); !slices.Equal(got, want) {
		t.Fatalf("the %d elements differ from those wanted", len(got))
	}
}

// A way is one of the kinds of device that a driver can be taken for.
type way struct {
	name                          string
	discrete, noImport, hostTimes bool
}

var (
	asItIs   = way{name: "as it is"}
	discrete = way{name: "discrete", discrete: true}
	ways     = []way{asItIs, discrete, {name: "discrete without imports", discrete: true, noImport: true}}
)

func open(t *testing.T, a *vulkan.Adapter, w way) (*weft.Device, *vulkan.Device) {
	t.Helper()
	backend, err := a.OpenWith(w.discrete, w.noImport, w.hostTimes)
	must(t, err)
	dev := (*weft.Device)(core.NewDevice(backend, core.Options{MemoryLimit: math.MaxInt, Panic: func(p *device.Panic) error { return p }}))
	t.Cleanup(func() { must(t, dev.Close()) })
	return dev, backend
}

// hold keeps s, and the streams that share its queue, busy until release is called. lavapipe compiles nothing
// meanwhile, so a test launches its kernels once beforehand.
func hold(t *testing.T, s *weft.Stream) (release func()) {
	t.Helper()
	turns := 1 << 34
	if !s.Device().Properties().Software {
		turns = 1 << 22 // about two seconds, since the kernel may never see the release
	}
	return holdUntil(t, s, func(flag weft.Slice[int32]) { launchAwait(s, weft.Over(1), flag, turns) })
}

// holdLong is hold in many short submissions, since a GPU's watchdog ends one that lasts for seconds.
func holdLong(t *testing.T, s *weft.Stream) (release func()) {
	t.Helper()
	if s.Device().Properties().Software {
		return hold(t, s)
	}
	return holdUntil(t, s, func(flag weft.Slice[int32]) {
		for range 400 {
			launchAwait(s, weft.Over(1), flag, 1<<16)
			s.Record()
		}
	})
}

func holdUntil(t *testing.T, s *weft.Stream, await func(flag weft.Slice[int32])) (release func()) {
	t.Helper()
	flag := weft.MakePinned[int32](s, 1)
	host, err := flag.Host()
	must(t, err)
	await(flag)
	release = sync.OnceFunc(func() { atomic.StoreInt32(&host[0], 1) })
	t.Cleanup(release)
	return release
}

const childVariable = "WEFT_VULKAN_TEST_CHILD"

func inChild() bool { return os.Getenv(childVariable) != "" }

// rerun runs the test again in a process of its own, which has its own instance.
func rerun(t *testing.T, env ...string) (output string, err error) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	cmd := exec.Command(self, "-test.run=^"+t.Name()+"$", "-test.v")
	cmd.Env = slices.Concat(cmd.Environ(), env, []string{childVariable + "=1"})
	out, err := cmd.CombinedOutput()
	return string(out), err
}
