package repotest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

const weftModule = "github.com/weft-gpu/weft"

var root, binDir string

func TestMain(m *testing.M) {
	var err error
	if root, err = filepath.Abs("../.."); err == nil {
		binDir, err = os.MkdirTemp("", "weft-bin")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

// A shell runs commands in one folder, with some additions to the environment.
type shell struct {
	dir string
	env []string
}

func (s shell) try(program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = s.dir, &stderr
	cmd.Env = append(append(cmd.Environ(), "GOWORK=off"), s.env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s%s", cmd, err, out, &stderr)
	}
	return string(out), nil
}

func (s shell) run(t *testing.T, program string, args ...string) string {
	t.Helper()
	out, err := s.try(program, args...)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func need(t *testing.T, tool string) {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") != "true" {
		t.Skipf("%s is not on PATH", tool)
	}
}

func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds programs")
	}
	t.Parallel()
}

var install = sync.OnceValues(func() (string, error) {
	return shell{root, []string{"GOBIN=" + binDir}}.try("go", "install", "./cmd/weft")
})

// installed returns the weft command, as "go install" gives it.
func installed(t *testing.T) string {
	t.Helper()
	if _, err := install(); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(binDir, "weft")
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
}
