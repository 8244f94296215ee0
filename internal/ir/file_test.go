package ir

import (
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// sample is frozen: files of format 1 must open for good.
func sample(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile("testdata/v1.ir")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func parse(text string) (*Kernel, error) {
	file, err := Open(text)
	if err != nil {
		return nil, err
	}
	return file.Kernel("scale")
}

func TestFileRoundTrips(t *testing.T) {
	want := sample(t)
	for _, text := range []string{want, strings.ReplaceAll(want, "\n", "\r\n")} {
		k, err := parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := PrintFile([]*Kernel{k}); got != want {
			t.Errorf("printed again:\n%s", got)
		}
	}
}

func TestMalformedFilesAreRefused(t *testing.T) {
	for _, c := range []struct{ old, new, want string }{
		{"weft-ir 1", "weft-ir 2", "upgrade Weft"},
		{"weft-ir 1", "package p", "not a Weft IR file"},
		{"fmul", "fmull", `line 8: unknown operation "fmull"`},
		{"f32(0.5)", "f64(0.5)", "types differ"},
		{"lt.u %2, %3", "lt.u %2", "wrong number of operands"},
		{"\t\tsync\n", "\t\t%20 f32 = fneg %13\n", "not visible"},
		{"break L2", "break L0 %6", "does not enclose"},
		{"continue L0 %7,", "continue L0", "want ["},
		{"\t\tbreak L2\n", "", "terminator"},
		{"extract #1", "extract #3", "no such part"},
		{`call @"half"`, `call @"whole"`, `no func "whole"`},
		{"0000803f", "", "does not hold 8 bytes"},
		{`"a" const f32`, `"a" f64`, "does not fit"},
	} {
		_, err := parse(strings.Replace(sample(t), c.old, c.new, 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %q for %q: got %v, want %q", c.new, c.old, err, c.want)
		}
	}
}

func TestDamagedFilesOpenWholeOrNotAtAll(t *testing.T) {
	text := sample(t)
	for end := range len(text) - len("\n") {
		if _, err := parse(text[:end]); err == nil {
			t.Fatalf("a file cut at byte %d opened", end)
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		damaged := []byte(text)
		damaged[random.IntN(len(text))] = text[random.IntN(len(text))]
		if k, err := parse(string(damaged)); err == nil {
			if _, err := parse(PrintFile([]*Kernel{k})); err != nil {
				t.Fatalf("opened, but its printed form does not: %v\n%s", err, damaged)
			}
		}
	}
}

func TestFormat(t *testing.T) {
	for _, c := range []struct {
		format string
		args   []int64
		want   string
	}{
		{IndexFault, []int64{5, 3}, "runtime error: index out of range [5] with length 3"},
		{IndexFault, []int64{-1, 3}, "runtime error: index out of range [-1]"},
		{Slice3LowFault, []int64{-1, 3}, "runtime error: slice bounds out of range [-1::]"},
		{"%u%[ of %d%]", []int64{-1, 3}, "18446744073709551615 of 3"},
		{"%s: %t 100%% (%f%Fi)", []int64{1, 2, 1, 0x3fc00000, 0}, "bc: true 100% (1.5+0i)"},
	} {
		if got := Format(c.format, c.args, "abcd"); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}
