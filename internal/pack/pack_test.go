package main

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/internal/devices"
)

func needHost(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" {
		t.Skip("the archive is for linux/amd64")
	}
	for _, tool := range []string{"bash", "tar", "awk", "timeout"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") != "true" {
			t.Skipf("%s is not on PATH", tool)
		}
	}
}

// runScript fails t unless the run script in dir ends with that status and prints each of want.
func runScript(t *testing.T, dir string, env, steps []string, status int, want ...string) {
	t.Helper()
	cmd := exec.Command("bash", append([]string{filepath.Join(dir, "run")}, steps...)...)
	cmd.Env = slices.Concat(cmd.Environ(), []string{"WEFT_DEVICE=", "WEFT_REQUIRE=", "LOGS=", "PACKAGES="}, env)
	out, err := cmd.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	missing := slices.DeleteFunc(want, func(s string) bool { return strings.Contains(string(out), s) })
	if got := cmd.ProcessState.ExitCode(); got != status || len(missing) > 0 {
		t.Errorf("%v run %q: exit status %d, want %d; missing %q in:\n%s", env, steps, got, status, missing, out)
	}
}

func TestOnlyTestsThatUseDevicesArePacked(t *testing.T) {
	packages, err := testedPackages(nil)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]bool{"/internal/demo": true, "/bench": true, "/llm": true, "/nn": true, "/collective": true, "/examples/heat": true, "/internal/demo/picture": false} {
		if got := slices.ContainsFunc(packages, func(p goPackage) bool { return p.ImportPath == weftModule+name }); got != want {
			t.Errorf("%s is packed: %v, want %v", name, got, want)
		}
	}
	if _, err := testedPackages([]string{weftModule + "/bench/data"}); err == nil {
		t.Error("picked a package without tests")
	}
}

func TestArchiveRunsWithoutGo(t *testing.T) {
	needHost(t)
	if testing.Short() {
		t.Skip("it links four programs")
	}
	dir := t.TempDir()
	archive := filepath.Join(dir, "packed.tar.gz")
	if err := pack(archive, "", []string{weftModule + "/internal/demo"}, io.Discard); err != nil {
		t.Fatal(err)
	}
	if out, err := exec.Command("tar", "xzf", archive, "-C", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	dir = filepath.Join(dir, "weft-gpu")
	if _, err := os.Stat(filepath.Join(dir, checkout, "docs", "kernels.md")); err != nil {
		t.Errorf("some tests read the manual: %v", err)
	}
	const path, tests = "PATH=/usr/bin:/bin", "tests -test.run ^TestFilter$"
	runScript(t, dir, []string{path, "WEFT_DEVICE=debug", "WEFT_REQUIRE=debug"}, []string{tests, "weft info"}, 0,
		"2 passed, 0 failed, 0 skipped", "weft.Open gives debug")
	runScript(t, dir, []string{path, "PYTHON=ls"}, []string{"torch " + filepath.Join(dir, "torch/weft_torch/kernels.json")}, 0, "test_gpu.py", "ok    torch")
	runScript(t, dir, []string{path, "WEFT_DEVICE=debug"}, []string{"tensor -small -rounds 1 -run softmax"}, 0, "× copy", "ok    tensor")
	if _, err := exec.LookPath("ispc"); err == nil || os.Getenv("CI") == "true" {
		runScript(t, dir, []string{path, "WEFT_DEVICE=debug"}, []string{"cpu -small -run suite/triad"}, 0, "the faster of ISPC and gcc")
	}
	if devices.List()[0].Missing != nil {
		runScript(t, dir, []string{path}, []string{tests, "demo", "bench", "collective -alone"}, 1,
			"FAIL  weft/internal/demo/demo.test", "FAIL  demo", "FAIL  bench", "FAIL  collective", "collective: rank ", "cannot open cuda")
	}
}

func TestScriptGoesOnAfterAFailure(t *testing.T) {
	needHost(t)
	dir := t.TempDir()
	if err := os.CopyFS(dir, scripts); err != nil {
		t.Fatal(err)
	}
	for name, script := range map[string]string{
		"weft/a/a.test":         "echo '--- FAIL: TestA (0s)'; echo '=== RUN   TestDies'; exit 1",
		"weft/demo/demo.test":   "printf '=== RUN   TestB\\n    b_test.go:1: no reason to run\\n--- SKIP: TestB (0s)\\n--- PASS: TestC (0s)\\n'",
		"bin/bench":             `echo "bench got $# arguments"`,
		"bin/compute-sanitizer": `case "$*" in *racecheck*) echo "1 hazard"; exit 9;; esac`,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o777)); err != nil {
			t.Fatal(err)
		}
	}
	runScript(t, dir, []string{"JOBS=2"}, []string{"tests", "bench -run x"}, 1,
		"FAIL  weft/a/a.test", "1 passed, 2 failed, 1 skipped", "1 skipped: no reason to run", "bench got 2 arguments")
	runScript(t, dir, nil, []string{"cpu -run x"}, 0, "bench got 4 arguments")
	runScript(t, dir, []string{"PACKAGES=demo"}, []string{"tests"}, 0, "1 passed, 0 failed")
	runScript(t, dir, []string{"PACKAGES=absent"}, []string{"tests"}, 1, "no packed test matches absent")
	runScript(t, dir, []string{"PATH=" + filepath.Join(dir, "bin") + ":" + os.Getenv("PATH")}, []string{"sanitize"}, 1,
		"ok    memcheck weft demo", "FAIL  racecheck weft/demo/demo.test", "1 hazard", "ok    synccheck")
	runScript(t, dir, nil, []string{"tests", "benchmark"}, 2, "Usage")
}
