package source

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const sample = `package p

import (
	"math"
	b "math/bits"
)

const (
	x = iota * 2
	y
	z, w = 7, 8
)

type pair[K comparable, V any] struct {
	k K

	// The value.
	v V
}

func (p *pair[K, V]) get() V { return p.v }

//weft:kernel const=n
func f(n int) string {
	n++
	return ` + "`two\nlines`" + `
}
`

func find(t *testing.T, text, name string) Decl {
	t.Helper()
	for _, d := range Decls([]byte(text)) {
		if slices.Contains(d.Names, name) {
			return d
		}
	}
	t.Fatalf("no declaration of %s", name)
	return Decl{}
}

func TestLines(t *testing.T) {
	for name, want := range map[string][]int{
		"import math/bits": {5}, "y": {10}, "w": {11}, "pair": {14, 15, 18, 19}, "pair.get": {21}, "f": {24, 25, 26, 28},
	} {
		d := find(t, sample, name)
		if !slices.Equal(d.Lines, want) {
			t.Errorf("%s has lines %v, want %v", name, d.Lines, want)
		}
		// The front end counts lines with CodeLines, and a launch looks them up in Decl.Lines.
		for i, line := range CodeLines([]byte(sample[d.Offset:]))[:len(want)] {
			if line+want[0] != want[i] {
				t.Errorf("%s: CodeLines puts line %d at %d", name, want[i], line+want[0])
			}
		}
	}
}

func TestHash(t *testing.T) {
	for _, c := range []struct {
		name, old, new string
		changes        bool
	}{
		{"f", "\n", "\r\n", false},
		{"f", "package", "\uFEFFpackage", false},
		{"f", "\tn++", "\n  /* a\nb */ n ++ // c\n//line other.go:99\n", false},
		{"f", "kernel const", "kernel \t const", false},
		{"f", "const=n", "const=n // a remark", false},
		{"f", "const=n\n", "const=n\n// A comment.\n", false},
		{"z", "\ty\n", "", false},
		{"f", "const=n", "unchecked", true},
		{"f", "n++", "n--", true},
		{"f", "n++\n", "n++;", true},
		{"f", "two\n", "two \n", true},
		{"y", "iota * 2", "iota * 3", true},
		{"y", "\ty\n", "\t_\n\ty\n", true},
		{"import math/bits", `b "`, `c "`, true},
	} {
		edited := strings.ReplaceAll(sample, c.old, c.new)
		if changed := find(t, edited, c.name).Hash != find(t, sample, c.name).Hash; changed != c.changes {
			t.Errorf("%s: replacing %q by %q changes the hash: %t", c.name, c.old, c.new, changed)
		}
	}
}

// TestAgreesWithParser splits the compiler's files, as a body of varied Go.
func TestAgreesWithParser(t *testing.T) {
	paths, _ := filepath.Glob("../../internal/*/*.go")
	if len(paths) == 0 {
		t.Skip("the test runs away from the repository")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, text, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		var got, want []int
		for _, d := range Decls(text) {
			got = append(got, d.Offset)
		}
		for _, decl := range file.Decls {
			if group, ok := decl.(*ast.GenDecl); ok {
				for _, spec := range group.Specs {
					want = append(want, int(spec.Pos()-file.FileStart))
				}
			} else {
				want = append(want, int(decl.Pos()-file.FileStart))
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: declarations start at %v, want %v", path, got, want)
		}
	}
}

func TestTruncatedText(t *testing.T) {
	for end := range len(sample) {
		if n := len(Decls([]byte(sample[:end]))); n > 8 {
			t.Errorf("the first %d bytes have %d declarations", end, n)
		}
	}
}
