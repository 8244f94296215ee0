package repotest

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestReadmeProgramRuns(t *testing.T) {
	slow(t)
	_, code, _ := strings.Cut(read(t, root, "README.md"), "```go")
	code, _, _ = strings.Cut(code, "```")
	example := read(t, root, "examples/saxpy/main.go")
	imports, _, _ := strings.Cut(example, "//go:generate")
	_, main, _ := strings.Cut(example, "func main()")

	module := shell{t.TempDir(), offline(t)}
	module.run(t, installed(t), "init", ".")
	write(t, filepath.Join(module.dir, "main.go"), imports+code+"func main()"+main)
	module.run(t, "go", "generate")
	wantOutput(t, module, "[12 24 36]")
}

func TestLinksLeadToFiles(t *testing.T) {
	code := regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	link := regexp.MustCompile(`\]\(([^)#:]+)[)#]`)
	eachFile(t, func(name string) {
		if path.Ext(name) != ".md" {
			return
		}
		for _, match := range link.FindAllStringSubmatch(code.ReplaceAllString(read(t, root, name), ""), -1) {
			if _, err := os.Stat(filepath.Join(root, path.Dir(name), match[1])); err != nil {
				t.Errorf("%s links to %s, which does not exist", name, match[1])
			}
		}
	})
}
