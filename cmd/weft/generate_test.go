package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const kernelsSource = `package p

import "github.com/weft-gpu/weft/kernel"

//weft:kernel
func gather(t kernel.Thread, out, index []int) {
	out[0] = out[index[0]]
}

//weft:kernel
func fill[T any](t kernel.Thread, x []T, v T) { x[t.Global()] = v }

var _, _ = launchFill[int8], launchFill[float32]
`

// enterKernelModule changes to a new module that has kernelsSource and no generated files.
func enterKernelModule(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("the generator needs the go command")
	}
	checkout, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	goMod, err := newGoMod("p", checkout)
	if err != nil {
		t.Fatal(err)
	}
	goSum, err := os.ReadFile("../../go.sum")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(t.TempDir())
	t.Setenv("GOWORK", "off")
	for name, text := range map[string][]byte{"go.mod": goMod, "go.sum": goSum, "p.go": []byte(kernelsSource)} {
		if err := os.WriteFile(name, text, 0o666); err != nil {
			t.Fatal(err)
		}
	}
}

// expectCommand runs a command line, and looks for want in its output, or else in its complaint.
func expectCommand(t *testing.T, line string, status int, want ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if got := dispatch(strings.Fields(line), &stdout, &stderr); got != status {
		t.Errorf("weft %s: exit status %d, want %d\n%s", line, got, status, &stderr)
	}
	text := stdout.String()
	if status != 0 {
		text = stderr.String()
	}
	for _, part := range want {
		if !strings.Contains(text, part) {
			t.Errorf("weft %s: no %q in:\n%s", line, part, text)
		}
	}
	return text
}

func TestGenerateCheck(t *testing.T) {
	enterKernelModule(t)
	expectCommand(t, "generate -check", 1, "weft_gen.go is missing", "go generate")
	expectCommand(t, "generate -check -nosource", 1, "weft_gen.go is missing")
	expectCommand(t, "generate", 0)
	expectCommand(t, "generate ./... -check", 0)
	expectCommand(t, "generate -check -nosource", 1, "weft_gen.go is out of date")
	if err := os.WriteFile("p.go", []byte("package p\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	expectCommand(t, "generate -check", 1, "weft_gen.go is left over")
}
