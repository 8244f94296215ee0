package main

import (
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/cpu"
)

func wantReport(t *testing.T, report string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(report, text) {
			t.Errorf("the report lacks %q:\n%s", text, report)
		}
	}
}

// runSmall plays the CPU contest with debug on Weft's side.
func runSmall(t *testing.T, o options) (string, error) {
	t.Setenv("WEFT_DEVICE", "debug")
	o.device, o.small, o.timeout = "cpu", true, time.Minute
	var out strings.Builder
	err := run(t.Context(), o, &out)
	return out.String(), err
}

func TestCPUPeersAgreeWithPlainGo(t *testing.T) {
	if testing.Short() {
		t.Skip("the peers take seconds to compile")
	}
	for _, c := range []struct{ pattern, tool, want string }{
		{"suite/", "ispc", "suite, against the faster of ISPC and gcc: geometric mean"},
		{"barriers/", "poclcc", "barriers, against PoCL: geometric mean"},
	} {
		t.Run(c.tool, func(t *testing.T) {
			for _, tool := range []string{"gcc", c.tool} {
				if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") != "true" {
					t.Skipf("%s is not on PATH", tool)
				}
			}
			if c.tool == "ispc" && !cpu.X86.HasAVX2 {
				t.Skip("the ISPC peer needs AVX2")
			}
			report, err := runSmall(t, options{pattern: c.pattern})
			if err != nil {
				t.Errorf("%v\n%s", err, report)
			}
			wantReport(t, report, c.want)
		})
	}
}

func TestMissingToolsCostOnlyTheirColumns(t *testing.T) {
	if testing.Short() {
		t.Skip("it times thousands of launches")
	}
	t.Setenv("PATH", t.TempDir())
	report, err := runSmall(t, options{pattern: "suite/copy|barriers/dot|go/|scaling/|runtime/"})
	if err != nil {
		t.Error(err)
	}
	wantReport(t, report, "gcc is MISSING: gcc is not on PATH", "suite: INCOMPLETE, measured without ISPC, gcc",
		"barriers: INCOMPLETE, measured without PoCL", "over 3 of 3 cases", "× from 1 core to", "its wait: ", "its first launch: ")
	if strings.Contains(report, "suite, against") {
		t.Errorf("a mean without a rival:\n%s", report)
	}
}

func TestWrongBuildGetsNoTime(t *testing.T) {
	t.Setenv("WEFT_DEVICE", "debug")
	cases, err := pick(cpuCases(), "suite/dot")
	if err != nil {
		t.Fatal(err)
	}
	cases[0].size = cases[0].small
	c := &contest{device: "cpu", timeout: time.Minute}
	if c.self, err = os.Executable(); err != nil {
		t.Fatal(err)
	}
	c.weft = c.newWeft()
	c.expect(cases)
	right := rival{name: gccName, builds: []build{{"right", c.newWeft()}}}
	wrong := rival{name: ispcName, builds: []build{{"wrong", c.newWeft(faultyVariable + "=1")}}}

	if o := c.race(t.Context(), cases[0], []rival{wrong}); o.err == nil || o.seconds[0] != 0 {
		t.Errorf("with only a wrong rival: got %v and the time %v", o.err, o.seconds)
	}
	var out strings.Builder
	if err := c.playHeats(t.Context(), cases, []rival{wrong, right}, &out); err == nil {
		t.Error("a wrong build passed")
	}
	wantReport(t, out.String(), "FAIL wrong: the samples differ", "over 1 of 1 cases", "INCOMPLETE")
}

func TestEveryCPUCaseHasSizes(t *testing.T) {
	for _, b := range cpuCases() {
		if sizes := cpuSizes[path.Base(b.name)]; b.onCPU && (sizes.few == 0 || sizes.many < sizes.few) {
			t.Errorf("%s has the sizes %v", b.name, sizes)
		}
	}
}

func TestPhysicalCores(t *testing.T) {
	const cpuinfo = "processor\t: 0\nphysical id\t: 0\ncore id\t\t: 0\n\n" +
		"processor\t: 1\nphysical id\t: 0\ncore id\t\t: 0\n\n" +
		"processor\t: 2\nphysical id\t: 0\ncore id\t\t: 1\n\n" +
		"processor\t: 3\nphysical id\t: 1\ncore id\t\t: 0\n\n"
	for status, want := range map[string]int{"": 3, "Cpus_allowed:\t3\n": 1, "Cpus_allowed:\t00000000,0000000a\n": 2} {
		if got := physicalCores(cpuinfo, status); got != want {
			t.Errorf("%q: got %d, want %d", status, got, want)
		}
	}
}
