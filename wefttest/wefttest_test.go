package wefttest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
)

func TestPlan(t *testing.T) {
	for _, c := range []struct{ only, required, want string }{
		{"", "", "[{cuda false} {cpu false} {debug false} {sim false}]"},
		{"", "cuda", "[{cuda true} {cpu false} {debug false} {sim false}]"},
		{"", "sim, vulkan", "{sim true} {vulkan true}]"},
		{"sim", "", "[{sim true}]"},
		{"cuda:1", "cuda", "[{cuda:1 true}]"},
		{"debug", "cuda", "WEFT_DEVICE allows only debug"},
	} {
		if got := fmt.Sprint(plan(c.only, c.required)); !strings.Contains(got, c.want) {
			t.Errorf("plan(%q, %q) = %s, want %s", c.only, c.required, got, c.want)
		}
	}
}

func TestEachOpensAndClosesTheDevices(t *testing.T) {
	t.Setenv("WEFT_DEVICE", "")
	var names []string
	var streams []*weft.Stream
	Each(t, func(t *testing.T, dev *weft.Device) {
		names, streams = append(names, dev.Name()), append(streams, dev.NewStream())
	})
	if !slices.Contains(names, "debug") || !slices.Contains(names, "sim") {
		t.Errorf("ran on %v, want debug and sim among them", names)
	}
	for i, s := range streams {
		if s.Sync() == nil {
			t.Errorf("%s is still open", names[i])
		}
	}
}
