// Package source lets generated code compare a program's source with what its kernels were
// generated from. It is for the files that weft generate writes, not for direct use.
//
// It imports nothing else of Weft, so a package that only lends functions to kernels stays light.
package source

import (
	"embed"
	"path"
	"runtime"
	"sync"
)

// Files is embed.FS, under a name that spares generated files an import which could collide.
type Files = embed.FS

// Package is the embedded source of a Go package.
type Package struct {
	files  Files
	caller [1]uintptr // in a generated file, which stands in the package's directory
	parsed sync.Map   // file name → []Decl
}

var packages sync.Map // import path → *Package

// Register makes a package's files known to the kernels of other packages in its module.
// The generated file that embeds them calls it.
func Register(importPath string, files Files) *Package {
	p := New(files, 1)
	packages.Store(importPath, p)
	return p
}

// Lookup returns the package registered under importPath, or nil.
func Lookup(importPath string) *Package {
	found, _ := packages.Load(importPath)
	p, _ := found.(*Package)
	return p
}

// New returns the package that embeds files. Its directory is that of the code skip frames above
// the caller of New.
func New(files Files, skip int) *Package {
	p := &Package{files: files}
	runtime.Callers(skip+2, p.caller[:])
	return p
}

// Dir returns the package's directory as the Go runtime reports it.
func (p *Package) Dir() string {
	frame, _ := runtime.CallersFrames(p.caller[:]).Next()
	return path.Dir(frame.File)
}

// Decls returns the declarations of one file, and none if it is not embedded. The result is shared.
func (p *Package) Decls(file string) []Decl {
	if decls, ok := p.parsed.Load(file); ok {
		return decls.([]Decl)
	}
	text, err := p.files.ReadFile(file)
	if err != nil {
		return nil
	}
	decls := Decls(text)
	p.parsed.Store(file, decls)
	return decls
}
