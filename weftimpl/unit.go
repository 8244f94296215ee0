package weftimpl

import (
	"crypto/sha256"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/device"
	"github.com/weft-gpu/weft/internal/ir"
	"github.com/weft-gpu/weft/weftimpl/source"
)

// Version1 is the first form of generated files. A file names the constant of its form, so one that
// is newer than this package does not compile. Every later release keeps the older constants.
const Version1 = 1

// Files is embed.FS, under a name that spares generated files an import which could collide.
type Files = source.Files

// Unit describes one generated file: the kernels of a package, or those of its tests.
type Unit struct {
	Version   int
	Path      string // the package's import path
	Main      bool   // the package is a command
	IR        string
	Files     Files // the package's own files that Decls name
	Decls     []Decl
	Instances []Instance

	source *source.Package
	open   sync.Once
	file   *ir.File
	err    error
}

// Decl is a Go declaration that kernels were generated from. It has a Hash or Lines.
type Decl struct {
	Package string // an import path; empty if File is relative to the unit's directory
	File    string
	Name    string // as in source.Decl
	Key     string // what the IR's positions call it, if they do
	Hash    uint64 // what it must hash to in the embedded file
	Lines   []int  // its lines of code, where the file is not embedded
}

// Register makes the instantiations in u known. It reads neither the IR nor the source.
func Register(u *Unit) *Unit {
	u.source = source.New(u.Files, 1)
	u.registerInstances()
	return u
}

// Kernel is a kernel of a unit, or one instantiation of a generic kernel.
type Kernel struct {
	// resolve loads the kernel on its first call. Its error wraps weft.ErrStale if the source has
	// changed since generating, or if the kernel was never instantiated.
	resolve func() (*device.Kernel, error)
}

// Kernel returns the kernel that the IR calls name. It depends on the given elements of u.Decls.
func (u *Unit) Kernel(name string, decls ...int) *Kernel {
	return &Kernel{sync.OnceValues(func() (*device.Kernel, error) { return u.load(name, decls) })}
}

func (u *Unit) load(name string, decls []int) (*device.Kernel, error) {
	sources, err := u.sources(name, decls)
	if err != nil {
		return nil, err
	}
	k := &device.Kernel{Name: name, Sources: sources}
	u.open.Do(func() { u.file, u.err = ir.Open(u.IR) })
	if err = u.err; err == nil {
		k.IR, err = u.file.Kernel(name)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the IR of kernel %s cannot be read (%w): run go generate on %s", weft.ErrStale, name, err, u.Path)
	}
	// Hashing the kernel's own IR costs no more in a large unit, and survives edits to its neighbours.
	digest := sha256.New()
	fmt.Fprint(digest, ir.PrintFile([]*ir.Kernel{k.IR}), sources)
	digest.Sum(k.Digest[:0])
	return k, nil
}

// sources locates the declarations that a kernel depends on, and fails if one has changed.
func (u *Unit) sources(kernel string, decls []int) (map[string]device.Source, error) {
	sources := map[string]device.Source{}
	for _, i := range decls {
		decl := &u.Decls[i]
		located, fresh := u.locate(decl)
		if !fresh {
			return nil, fmt.Errorf("%w: %s in %s has changed since kernel %s was generated: run go generate on %s",
				weft.ErrStale, decl.Name, located.File, kernel, strings.TrimSuffix(u.Path, "_test"))
		}
		if decl.Key != "" {
			sources[decl.Key] = located
		}
	}
	return sources, nil
}

// locate finds decl in this build, and reports whether it is still what was generated from.
func (u *Unit) locate(decl *Decl) (_ device.Source, fresh bool) {
	pkg, dir := u.source, decl.Package
	if decl.Package != "" {
		pkg = source.Lookup(decl.Package)
	}
	if pkg != nil {
		dir = pkg.Dir()
	}
	located := device.Source{File: path.Join(dir, decl.File), Lines: decl.Lines}
	if decl.Lines != nil || pkg == nil {
		return located, decl.Lines != nil
	}
	for _, now := range pkg.Decls(decl.File) {
		if now.Hash == decl.Hash && slices.Contains(now.Names, decl.Name) {
			located.Lines = now.Lines
			return located, true
		}
	}
	return located, false
}
