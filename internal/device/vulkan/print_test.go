package vulkan_test

import (
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/device/vulkan"
	"github.com/weft-gpu/weft/internal/target/spirv"
)

func TestPrintingMoreThanTheBufferHolds(t *testing.T) {
	const lines = spirv.OutputWords // of three words each
	for _, w := range []way{asItIs, discrete} {
		t.Run(w.name, func(t *testing.T) {
			a := vulkan.First(t)
			waits := a.Software() && !w.discrete
			if inChild() {
				dev, backend := open(t, a, w)
				s := dev.NewStream()
				launchSay(s, weft.Over(lines), 1, 3)
				must(t, s.Sync())
				if !waits {
					backend.PausePrinting()
				}
				launchSay(s, weft.Over(lines), 2, lines)
				must(t, s.Sync())
				launchSay(s, weft.Over(lines), 3, 5)
				must(t, s.Sync())
				return
			}
			out, err := rerun(t)
			must(t, err)
			want := [4]int{3, 0, 5, 1}
			if waits {
				want = [4]int{3, lines, 5, 0}
			}
			var got [4]int
			for i, part := range []string{"launch 1 ", "launch 2 ", "launch 3 ", "output is dropped"} {
				got[i] = strings.Count(out, part)
			}
			if got != want {
				t.Errorf("the three launches and the notice have %d lines, want %d", got, want)
			}
		})
	}
}
