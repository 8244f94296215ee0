package repotest

import (
	"image/png"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

// offline returns an environment in which the go command finds Weft's requirements in this
// machine's module cache, and reaches no network.
func offline(t *testing.T) []string {
	t.Helper()
	cache := strings.TrimSpace(shell{dir: root}.run(t, "go", "env", "GOMODCACHE"))
	return []string{
		"GOPROXY=" + fileURL(filepath.Join(cache, "cache", "download")), "GOSUMDB=off", "GOPRIVATE=", "GONOPROXY=",
		"GIT_ALLOW_PROTOCOL=file", "CGO_ENABLED=0",
	}
}

// newExample returns a module outside the checkout that holds the example's source alone.
func newExample(t *testing.T, env ...string) shell {
	t.Helper()
	installed(t) // so that the module cache holds the generator's requirements
	module := shell{t.TempDir(), append(offline(t), env...)}
	write(t, filepath.Join(module.dir, "main.go"), read(t, root, "examples/saxpy/main.go"))
	module.run(t, "go", "mod", "init", "example/outside")
	return module
}

func wantOutput(t *testing.T, module shell, want string) {
	t.Helper()
	if got := module.run(t, "go", "run", "."); strings.TrimSpace(got) != want {
		t.Errorf("the example prints %q, want %s", got, want)
	}
}

func TestModuleGetsWeftByReplace(t *testing.T) {
	slow(t)
	module := newExample(t)
	module.run(t, "go", "mod", "edit", "-replace", weftModule+"="+root)
	module.run(t, "go", "get", "-tool", weftModule+"/cmd/weft@v0.0.0")
	module.run(t, "go", "generate")
	wantOutput(t, module, "[72]")
}

func TestModuleGetsWeftFromGit(t *testing.T) {
	need(t, "git")
	slow(t)
	noSettings := []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}
	clone := shell{t.TempDir(), noSettings}
	copyCheckout(t, clone.dir)
	clone.run(t, "git", "init")
	clone.run(t, "git", "add", ".")
	clone.run(t, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Copy the checkout")
	clone.run(t, "git", "tag", "v0.1.0")

	module := newExample(t, append(noSettings,
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url."+fileURL(clone.dir)+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+weftModule,
		"GOPRIVATE="+weftModule,
		// The made-up version must stay out of the real module cache.
		"GOMODCACHE="+t.TempDir(), "GOFLAGS=-modcacherw",
	)...)
	module.run(t, "go", "get", "-tool", weftModule+"/cmd/weft@v0.1.0")
	module.run(t, "go", "generate")
	wantOutput(t, module, "[72]")
}

// eachFile visits the checkout's files, but for hidden ones and packed binaries.
func eachFile(t *testing.T, visit func(name string)) {
	t.Helper()
	err := fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case entry.IsDir() && (name == "dist" || entry.Name()[0] == '.'):
			return fs.SkipDir
		case entry.Type().IsRegular() && entry.Name()[0] != '.':
			visit(name)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func copyCheckout(t *testing.T, to string) {
	t.Helper()
	eachFile(t, func(name string) { write(t, filepath.Join(to, name), read(t, root, name)) })
}

func TestInitMakesAModuleThatRunsAndNoticesEdits(t *testing.T) {
	slow(t)
	elsewhere := shell{t.TempDir(), offline(t)}
	elsewhere.run(t, installed(t), "init", "my kernels")
	module := shell{filepath.Join(elsewhere.dir, "my kernels"), elsewhere.env}
	wantOutput(t, module, "[72]")

	source := filepath.Join(module.dir, "main.go")
	write(t, source, strings.Replace(read(t, source), "y[i] += a", "y[i] -= a", 1))
	if _, err := module.try("go", "run", "."); err == nil || !strings.Contains(err.Error(), "go generate") {
		t.Errorf("after an edit to a kernel: got %v, want an error that names go generate", err)
	}
	module.run(t, "go", "generate")
	wantOutput(t, module, "[48]")
}

func TestInstalledDemoRunsAnywhere(t *testing.T) {
	slow(t)
	elsewhere := shell{t.TempDir(), []string{"PATH="}}
	if out := elsewhere.run(t, installed(t), "demo"); strings.Count(out, "correct") != 5 {
		t.Errorf("want five correct jobs in:\n%s", out)
	}
	if _, err := png.Decode(strings.NewReader(read(t, elsewhere.dir, "weft-demo.png"))); err != nil {
		t.Error(err)
	}
}
