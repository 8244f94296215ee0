package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/internal/finding"
)

func TestCheckAProgram(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("the command needs the go command")
	}
	t.Chdir("../../examples/saxpy")
	t.Setenv("WEFT_DEVICE", "debug") // which the command overrides
	var stdout, stderr strings.Builder
	if status := dispatch([]string{"check", "-strict", "-perf"}, &stdout, &stderr); status != 1 {
		t.Errorf("exit status %d, want 1", status)
	}
	for output, parts := range map[string][]string{
		stdout.String(): {"[72]\n", "in 2 kernels"},
		stderr.String(): {"\nmain.go:", ": leak: this line leaves 4 bytes", "total := weft.Make", "called from main.go:", "remedy: ", "3 findings in 2 launches"},
	} {
		for _, part := range parts {
			if !strings.Contains(output, part) {
				t.Errorf("no %q in:\n%s", part, output)
			}
		}
	}
}

func TestCheckCommandLine(t *testing.T) {
	expectCommand(t, "check -run X .", 2, "need -test")
	expectCommand(t, "check ./a ./b", 2, "name one program")
	expectCommand(t, "check -races", 2, "-races")

	args := strings.Fields("-test ./a -run X ./b/... -short -- -timeout 1m")
	target, err := parseTarget(flag.NewFlagSet("check", flag.ContinueOnError), checkUsage, args, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := target.testArguments(), strings.Fields("-count=1 -run=X -short ./a ./b/... -timeout 1m"); !slices.Equal(got, want) {
		t.Errorf("go test gets %q, want %q", got, want)
	}
}

func TestVerdicts(t *testing.T) {
	crash := errors.New("the program failed")
	launch := func(l *finding.Log) { l.CountQueued(); l.CountChecked() }
	leaveOpen := func(l *finding.Log) {
		launch(l)
		l.OpenAccount("gone.go", 7).Set(finding.Balance{Cause: finding.NeverClosed, Slices: 2, Bytes: 24})
	}
	panics := func(l *finding.Log) {
		launch(l)
		l.Report(finding.Finding{Kind: finding.Panic, Kernel: "k", Places: []finding.Place{{File: "k.go", Line: 3}}})
	}
	drops := func(l *finding.Log) {
		launch(l)
		l.Report(finding.Finding{Kind: finding.Unawaited, Message: "freed", Places: []finding.Place{{File: "k.go", Line: 4}}})
	}
	inLibrary := func(l *finding.Log) {
		launch(l)
		place := finding.Place{File: "/lib/scan.go", Line: 3, Callers: []finding.Call{{File: "/lib/scan.go", Line: 5}, {File: "k.go", Line: 9}}}
		for _, name := range []string{"k", "other[int32]", "other[float32]"} {
			l.Report(finding.Finding{Kind: finding.Panic, Kernel: name, Places: []finding.Place{place}})
		}
	}
	for _, c := range []struct {
		name    string
		program func(*finding.Log)
		failure error
		passes  bool
		want    string
	}{
		{"clean", launch, nil, true, "no findings in 1 launch\n"},
		{"idle", func(*finding.Log) {}, nil, false, "nothing was checked"},
		{"never run", (*finding.Log).CountQueued, nil, false, "nothing was checked"},
		{"partly run", func(l *finding.Log) { launch(l); l.CountQueued() }, nil, true, "1 of 2 launches did not run"},
		{"failed", launch, crash, false, "the program failed"},
		{"left open", leaveOpen, nil, false, "gone.go:7: leak: this line leaves 24 bytes in 2 slices"},
		{"panic", panics, nil, false, "k.go:3: panic: kernel k"},
		{"dropped error", drops, nil, false, "k.go:4: unawaited-error: freed"},
		{"dropped error in tests", drops, nil, true, "a stream failed at k.go:4"},
		{"panic in tests", panics, nil, true, "kernel k panicked at k.go:3"},
		{"panic that fails in tests", panics, crash, false, "k.go:3: panic: kernel k"},
		{"in a library", inLibrary, nil, false, "\nk.go:9: panic: kernel k"},
		{"helper of two kernels", inLibrary, nil, false, "2 findings"},
		{"cut short", leaveOpen, crash, false, "do not count as leaks"},
	} {
		dir := t.TempDir()
		c.program(finding.NewLog(finding.Settings{Dir: dir}))
		summary, err := finding.Read(dir)
		if err != nil {
			t.Fatal(err)
		}
		var output strings.Builder
		err = printVerdict(&output, summary, strings.HasSuffix(c.name, "in tests"), c.failure, &sourceFiles{find: filepath.Clean})
		if text := fmt.Sprint(&output, err); (err == nil) != c.passes || !strings.Contains(text, c.want) {
			t.Errorf("%s: got %q; want %q, and passing to be %t", c.name, text, c.want, c.passes)
		}
	}
}
