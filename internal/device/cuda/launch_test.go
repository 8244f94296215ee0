//go:build linux && (amd64 || arm64) && !weft_nocuda

package cuda_test

import (
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/demo/kernels"
	"github.com/weft-gpu/weft/internal/race"
)

func launcher(t testing.TB) func() {
	s := loadFake(t).open().NewStream()
	a, b, c := weft.Make[float32](s, 256), weft.Make[float32](s, 256), weft.Make[float32](s, 256)
	return func() { kernels.LaunchAdd(s, weft.Over(256), a, b, c) }
}

func TestLaunchAllocatesNothing(t *testing.T) {
	if n := testing.AllocsPerRun(100, launcher(t)); n > 0 && !race.Enabled { // which empties pools at random
		t.Errorf("a launch allocates %v times", n)
	}
}

// BenchmarkLaunch times Weft's own part of a launch.
func BenchmarkLaunch(b *testing.B) {
	launch := launcher(b)
	for b.Loop() {
		launch()
	}
}
