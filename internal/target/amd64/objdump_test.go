package amd64

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var (
	// noise is what objdump's versions disagree on, or what the other operands imply.
	noise    = regexp.MustCompile(`^rex |^\{evex\} |[A-Z]+ PTR `)
	relative = regexp.MustCompile(`\[rip\+\w+\](.*?) # (\w+)$`)
)

// disassemble returns instructions in Intel's syntax. An address relative to RIP is given as its offset in the
// code, or in the pool, which follows the code.
func disassemble(t *testing.T, code []byte) (listing []string) {
	t.Helper()
	if _, err := exec.LookPath("objdump"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("needs objdump")
	}
	file := filepath.Join(t.TempDir(), "code")
	if err := os.WriteFile(file, code, 0o600); err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command("objdump", "-D", "-z", "-b", "binary", "-m", "i386:x86-64", "-M", "intel", "--no-show-raw-insn", file).CombinedOutput()
	if err != nil {
		if os.Getenv("CI") != "true" && !strings.Contains(string(out), "Disassembly") {
			t.Skipf("needs GNU objdump for x86-64: %s", out)
		}
		t.Fatalf("objdump: %v\n%s", err, out)
	}
	for line := range strings.Lines(string(out)) {
		_, text, ok := strings.Cut(line, ":\t")
		if text = noise.ReplaceAllString(strings.Join(strings.Fields(text), " "), ""); !ok || text == "int3" {
			continue
		}
		if m := relative.FindStringSubmatch(text); m != nil {
			at, _ := strconv.ParseInt(m[2], 0, 64)
			if at >= int64(len(code)) {
				m[2] = fmt.Sprintf("pool+%#x", at-int64(len(code)))
			}
			text = strings.Replace(text, m[0], "["+m[2]+"]"+m[1], 1)
		}
		listing = append(listing, text)
	}
	return listing
}

func expect(t *testing.T, code []byte, want []string) {
	t.Helper()
	got, wrong := disassemble(t, code), 0
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Errorf("instruction %d is %q, want %q", i, got[i], want[i])
			if wrong++; wrong == 10 {
				t.FailNow()
			}
		}
	}
	if len(got) != len(want) {
		t.Errorf("%d instructions, want %d", len(got), len(want))
	}
}
