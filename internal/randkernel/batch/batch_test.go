package batch

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/internal/randkernel"
	"github.com/weft-gpu/weft/internal/randkernel/compare"
)

func needGo(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("random kernels are built with the go command, which this host lacks")
	}
}

func TestRandomKernelsAgree(t *testing.T) {
	needGo(t)
	kernels := Seeds(0, 150)
	results, err := Run(t.Context(), kernels, "sim,cpu")
	if err != nil {
		t.Fatal(err)
	}
	var total compare.Tally
	for i, r := range results {
		if total.Add(r); r.Mismatch != "" && total.Mismatches <= 3 {
			t.Errorf("%s\nto shrink it: go run ./internal/randkernel/fuzz -n 1 -reduce -from %d", compare.Report(r, kernels[i]), r.Seed)
		}
	}
	// A launch that panics shows nothing about its output, so both kinds must be common.
	if total.Mismatches > 0 || total.Panics < total.Launches/20 || total.Panics > total.Launches/3 {
		t.Error(total)
	}
}

// Editing the Go functions after their IR is generated stands in for a faulty compiler.
func TestDifferencesAreFound(t *testing.T) {
	needGo(t)
	edits := []struct{ old, new, want string }{
		{"out[i] = h", "out[i] = h + 1", "out[0] is "},
		{"h := uint64(i)", "h := uint64(i); _ = a[z]", "got no panic"},
		{"h := uint64(i)", "h := uint64(i); for i == 0 {}", "no result after"},
		{"h := uint64(i)", "h := uint64(i); go func() { panic(7) }(); select {}", "the process died (exit status 2): panic: 7"},
		{"h := uint64(i)", "h := uint64(i)", ""},
	}
	var k *randkernel.Kernel
	for seed := uint64(0); k == nil; seed++ {
		// One whose every thread reaches the last line.
		k = randkernel.Generate(seed)
		if text := k.Source(""); !strings.Contains(text, edits[0].old) || strings.Contains(text, "return") || k.Launches[0].Blocks > 0 {
			k = nil
		}
	}
	var kernels []*randkernel.Kernel
	for range edits {
		kernels = append(kernels, k)
	}
	dir := t.TempDir()
	if err := prepare(t.Context(), dir, kernels); err != nil {
		t.Fatal(err)
	}
	file, program := filepath.Join(dir, "part0", randkernel.KernelFile), filepath.Join(dir, "edited.exe")
	source, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	pieces := strings.SplitAfter(string(source), "//weft:kernel")
	for i, e := range edits {
		pieces[i+1] = strings.Replace(pieces[i+1], e.old, e.new, 1)
	}
	if err := os.WriteFile(file, []byte(strings.Join(pieces, "")), 0o666); err != nil {
		t.Fatal(err)
	}
	if err := compile(t.Context(), dir, program); err != nil {
		t.Fatal(err)
	}
	results, err := execute(t.Context(), program, len(edits), "-device=sim", "-timeout=2s")
	if err != nil {
		t.Fatal(err)
	}
	for i, e := range edits {
		if got := results[i].Mismatch; !strings.Contains(got, e.want) || (got == "") != (e.want == "") {
			t.Errorf("with %q: got %q, want %q", e.new, got, e.want)
		}
	}
}

func TestReduceKeepsOnlyWhatMatters(t *testing.T) {
	const culprit = "kernel.Shuffle"
	run := func(candidates []*randkernel.Kernel) ([]compare.Result, error) {
		results := make([]compare.Result, len(candidates))
		for i, k := range candidates {
			if strings.Contains(k.Source(""), culprit) {
				results[i].Mismatch = culprit
			}
		}
		return results, nil
	}
	before, after := 0, 0
	for _, k := range Seeds(0, 40) {
		if !strings.Contains(k.Source(""), culprit) {
			continue
		}
		small, _, err := reduce(k, compare.Result{Mismatch: culprit}, run)
		if err != nil || strings.Count(small.Source(""), culprit) != 1 {
			t.Errorf("seed %d: got %v and\n%s", k.Seed, err, small.Source("k"))
		}
		before, after = before+k.Size(), after+small.Size()
	}
	if after >= before/2 {
		t.Errorf("%d lines became %d", before, after)
	}
}
