package generate

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

// A package can embed only its own files. So one whose declarations are used by the kernels of
// another package lends them its files, through a generated file of its own.

// borrowedDecl matches what render writes for such a declaration.
var borrowedDecl = regexp.MustCompile(`(?m)^\s*\{Package: "([^"]+)", File: "([^"]+)", .* Hash: `)

// loans has the names of the files that each package lends, by import path.
type loans map[string]map[string]bool

func (l loans) addFrom(unitText []byte) {
	for _, match := range borrowedDecl.FindAllSubmatch(unitText, -1) {
		lender := string(match[1])
		if l[lender] == nil {
			l[lender] = map[string]bool{}
		}
		l[lender][string(match[2])] = true
	}
}

// planLending adds to wanted the lending files of the targets, and of the packages that the targets
// borrow from or used to.
func planLending(targets []*target, wanted map[string][]byte) error {
	byModule := map[string]loans{}
	for _, t := range targets {
		lenders := loans{}
		if _, err := os.Lstat(filepath.Join(t.dir, lendingFile)); err == nil {
			lenders[t.importPath()] = nil
		}
		for _, name := range unitFiles {
			path := filepath.Join(t.dir, name)
			old, _ := os.ReadFile(path) // compare reports the errors that matter
			lenders.addFrom(old)
			lenders.addFrom(wanted[path])
		}
		if len(lenders) > 0 && byModule[t.module.Dir] == nil {
			byModule[t.module.Dir] = moduleLoans(t.module, wanted)
		}
		for lender := range lenders {
			within, ok := strings.CutPrefix(lender+"/", t.module.Path+"/")
			if !ok || !filepath.IsLocal("./"+within) {
				continue // the module had another path
			}
			dir := filepath.Join(t.module.Dir, within)
			content, err := renderLending(lender, dir, byModule[t.module.Dir][lender])
			if err != nil {
				return err
			}
			wanted[filepath.Join(dir, lendingFile)] = content
		}
	}
	return nil
}

// moduleLoans finds what all the packages of a module borrow, once the wanted files are written.
func moduleLoans(module *packages.Module, wanted map[string][]byte) loans {
	all := loans{}
	for _, content := range wanted {
		all.addFrom(content)
	}
	// What cannot be read cannot be built either, and borrows nothing.
	_ = filepath.WalkDir(module.Dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || filepath.Clean(path) == module.Dir {
			return nil
		}
		if entry.IsDir() {
			if _, err := os.Stat(filepath.Join(path, "go.mod")); err == nil || entry.Name() == "vendor" || entry.Name()[0] == '.' {
				return fs.SkipDir
			}
		} else if _, replaced := wanted[path]; !replaced && slices.Contains(unitFiles[:], entry.Name()) {
			text, _ := os.ReadFile(path)
			all.addFrom(text)
		}
		return nil
	})
	return all
}

// renderLending returns nil if there is nothing to lend.
func renderLending(importPath, dir string, names map[string]bool) ([]byte, error) {
	var packageName string
	var present []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		// A package that has not been generated since may still ask for a file that is gone.
		if clause, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, parser.PackageClauseOnly); err == nil {
			packageName, present = clause.Name.Name, append(present, name)
		}
	}
	if present == nil {
		return nil, nil
	}
	return formatted(fmt.Sprintf(`%s

package %s

import (
	_ "embed"

	weftsource %q
)

// Kernels in other packages of this module use these files, and refuse to run if they have changed.
//
%s
var weftLentFiles weftsource.Files

var _ = weftsource.Register(%q, weftLentFiles)
`, header, packageName, sourcePath, embedDirective(present), importPath))
}
