package generate_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
	"golang.org/x/tools/txtar"

	"github.com/weft-gpu/weft/internal/generate"
)

// workspace is a temporary folder with one or more modules that use this checkout of Weft.
type workspace struct {
	*testing.T
	root string
}

// unpack makes a workspace from an archive in testdata. It completes each go.mod there.
func unpack(t *testing.T, name string) workspace {
	t.Helper()
	needGo(t)
	w := workspace{t, must(filepath.EvalSymlinks(t.TempDir()))}
	checkout := must(filepath.Abs("../.."))
	own := must(modfile.Parse("go.mod", must(os.ReadFile("../../go.mod")), nil))
	requirements := "\ngo " + own.Go.Version + "\nrequire github.com/weft-gpu/weft v0.0.0\n" +
		"replace github.com/weft-gpu/weft => " + modfile.AutoQuote(filepath.ToSlash(checkout)) + "\n"
	for _, r := range own.Require {
		requirements += "require " + r.Mod.Path + " " + r.Mod.Version + "\n"
	}
	for _, f := range must(txtar.ParseFile(filepath.Join("testdata", name+".txtar"))).Files {
		text := string(f.Data)
		if dir, isMod := strings.CutSuffix(f.Name, "go.mod"); isMod {
			text += requirements
			w.write(dir+"go.sum", string(must(os.ReadFile("../../go.sum"))))
		}
		w.write(f.Name, text)
	}
	return w
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (w workspace) in(dir string) workspace { return workspace{w.T, w.path(dir)} }
func (w workspace) path(name string) string { return filepath.Join(w.root, name) }
func (w workspace) read(name string) string { return string(must(os.ReadFile(w.path(name)))) }

func (w workspace) check(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w workspace) write(name, text string) {
	w.Helper()
	w.check(os.MkdirAll(filepath.Dir(w.path(name)), 0o777))
	w.check(os.WriteFile(w.path(name), []byte(text), 0o666))
}

// edit replaces the first occurrence of each old text by the new one that follows it.
func (w workspace) edit(name string, oldNew ...string) {
	w.Helper()
	text := w.read(name)
	for pair := range slices.Chunk(oldNew, 2) {
		if !strings.Contains(text, pair[0]) {
			w.Fatalf("%s has no %q", name, pair[0])
		}
		text = strings.Replace(text, pair[0], pair[1], 1)
	}
	w.write(name, text)
}

// contents returns every file by its relative path.
func (w workspace) contents() map[string]string {
	files := map[string]string{}
	w.check(fs.WalkDir(os.DirFS(w.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = w.read(name)
		}
		return err
	}))
	return files
}

func (w workspace) plan(patterns ...string) ([]generate.Change, error) {
	return generate.Plan(generate.Request{Dir: w.root, Patterns: patterns}, false)
}

// generate runs the generator, and compares what it did with want: "+file", "~file" and "-file" for
// one that is added, changed and removed.
func (w workspace) generate(pattern string, want ...string) {
	w.Helper()
	changes, err := w.plan(pattern)
	w.check(err)
	var got []string
	for _, c := range changes {
		mark := "~"
		if !c.Exists {
			mark = "+"
		} else if c.Content == nil {
			mark = "-"
		}
		got = append(got, mark+filepath.ToSlash(must(filepath.Rel(w.root, c.Path))))
	}
	if !slices.Equal(got, want) {
		w.Errorf("generate %s changed %q, want %q", pattern, got, want)
	}
	w.check(generate.Apply(changes))
}

// goCommand runs the go command, which must succeed, and returns its output.
func (w workspace) goCommand(args ...string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), "go", args...)
	cmd.Dir = w.root
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, out)
	}
	return string(out)
}

// run builds and runs a command, leaving out the debugging information that slows the linker.
func (w workspace) run(pkg string) string {
	w.Helper()
	return w.goCommand("run", "-ldflags=-s -w", pkg)
}

func (w workspace) contains(text string, parts ...string) {
	w.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			w.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// needGo skips where the tests run as a packed binary, away from Go and from the checkout.
func needGo(t *testing.T) {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip("the generator needs the go command")
	}
	t.Setenv("GOWORK", "off")
	t.Setenv("WEFT_CACHE", "off")
}
