package frontend

import (
	"errors"
	"fmt"
	"go/ast"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/ssa"
	"golang.org/x/tools/go/ssa/ssautil"

	"github.com/weft-gpu/weft/internal/ir"
)

var loadTestdata = sync.OnceValues(func() ([]*packages.Package, error) {
	config := &packages.Config{Mode: packages.LoadAllSyntax, Env: append(os.Environ(), "CGO_ENABLED=0")}
	pkgs, err := packages.Load(config, "./testdata/accepted", "./testdata/refused")
	if err == nil && packages.PrintErrors(pkgs) > 0 {
		err = errors.New("the test data does not compile")
	}
	return pkgs, err
})

// An outcome is what came of lowering one kernel of the test data.
type outcome struct {
	name string
	decl *ast.FuncDecl
	*Result
	err error
}

// lowerAll lowers each function in a package of the test data that has a kernel's directive.
func lowerAll(t *testing.T, name string) (*packages.Package, []outcome) {
	t.Helper()
	pkgs, err := loadTestdata()
	if err != nil {
		t.Fatal(err)
	}
	pkg := pkgs[slices.IndexFunc(pkgs, func(p *packages.Package) bool { return p.Name == name })]
	prog, _ := ssautil.AllPackages(pkgs, Mode)
	lowerer := New(prog, []*packages.Package{pkg})
	var outcomes []outcome
	for _, file := range pkg.Syntax {
		for _, decl := range file.Decls {
			decl, ok := decl.(*ast.FuncDecl)
			if !ok || decl.Doc == nil {
				continue
			}
			rest, isKernel := strings.CutPrefix(decl.Doc.List[len(decl.Doc.List)-1].Text, "//weft:kernel")
			if !isKernel {
				continue
			}
			o, opts := outcome{name: decl.Name.Name, decl: decl}, Options{Name: decl.Name.Name}
			if names, ok := strings.CutPrefix(rest, " const="); ok {
				opts.Const = strings.Split(names, ",")
			}
			o.Result, o.err = lowerer.Kernel(prog.Package(pkg.Types).Members[o.name].(*ssa.Function), opts)
			outcomes = append(outcomes, o)
		}
	}
	return pkg, outcomes
}

var cachedOutcomes []outcome

// accepted returns the kernels of testdata/accepted.
func accepted(t *testing.T) []outcome {
	t.Helper()
	if cachedOutcomes == nil {
		_, cachedOutcomes = lowerAll(t, "accepted")
	}
	return slices.DeleteFunc(slices.Clone(cachedOutcomes), func(o outcome) bool {
		if o.err != nil {
			t.Errorf("%s: %v", o.name, o.err)
		}
		return o.err != nil
	})
}

func kernelsOf(outcomes []outcome) []*ir.Kernel {
	var kernels []*ir.Kernel
	for _, o := range outcomes {
		if o.err == nil {
			kernels = append(kernels, o.Kernel)
		}
	}
	return kernels
}

func named(t *testing.T, name string) outcome {
	t.Helper()
	all := accepted(t)
	i := slices.IndexFunc(all, func(o outcome) bool { return o.name == name })
	if i < 0 {
		t.Fatalf("no kernel %s", name)
	}
	return all[i]
}

// A file stores one function of each name, so every kernel must come back from it as it was.
func TestKernelsSurviveOneFile(t *testing.T) {
	kernels := kernelsOf(accepted(t))
	file, err := ir.Open(ir.PrintFile(kernels))
	if err != nil {
		t.Fatal(err)
	}
	for _, k := range kernels {
		stored, err := file.Kernel(k.Name)
		if err != nil {
			t.Errorf("%s: %v", k.Name, err)
		} else if ir.PrintFile([]*ir.Kernel{stored}) != ir.PrintFile([]*ir.Kernel{k}) {
			t.Errorf("%s differs after it is stored with the others", k.Name)
		}
	}
}

func TestOutputIsDeterministic(t *testing.T) {
	_, again := lowerAll(t, "accepted")
	if ir.PrintFile(kernelsOf(again)) != ir.PrintFile(kernelsOf(accepted(t))) {
		t.Error("two runs gave different IR")
	}
}

var quoted = regexp.MustCompile("`([^`]*)`")

// A comment "want `pattern`" stands on each line at which a kernel is refused, and on no other.
func TestRefusals(t *testing.T) {
	pkg, outcomes := lowerAll(t, "refused")
	wanted := map[string]*regexp.Regexp{}
	for _, file := range pkg.Syntax {
		for _, group := range file.Comments {
			for _, c := range group.List {
				if pos := pkg.Fset.Position(c.Pos()); strings.HasPrefix(c.Text, "// want ") {
					wanted[fmt.Sprint(pos.Filename, ":", pos.Line)] = regexp.MustCompile("(?s)" + quoted.FindStringSubmatch(c.Text)[1])
				}
			}
		}
	}
	for _, o := range outcomes {
		var r *Refusal
		if !errors.As(o.err, &r) {
			t.Errorf("%s: got error %v, want a refusal", o.name, o.err)
			continue
		}
		line := fmt.Sprint(r.Pos.Filename, ":", r.Pos.Line)
		text := strings.ReplaceAll(r.Error(), filepath.Dir(r.Pos.Filename)+string(filepath.Separator), "")
		if wanted[line] == nil || !wanted[line].MatchString(text) || r.Remedy == "" || r.Pos.Column == 0 {
			t.Errorf("%s: got\n%s\nwant %v, a column and a remedy", o.name, text, wanted[line])
		}
		delete(wanted, line)
	}
	for line, pattern := range wanted {
		t.Errorf("%s: nothing was refused, want %v", line, pattern)
	}
}

// A line "ir: `a` `b`" in a kernel's comment says that its function's text matches a and then b.
// With "no ir:" it must not.
func TestForms(t *testing.T) {
	for _, o := range accepted(t) {
		text := o.Kernel.Funcs()[1].String()
		for line := range strings.Lines(o.decl.Doc.Text()) {
			line, forbidden := strings.CutPrefix(line, "no ")
			if !strings.HasPrefix(line, "ir: ") {
				continue
			}
			var patterns []string
			for _, match := range quoted.FindAllStringSubmatch(line, -1) {
				patterns = append(patterns, match[1])
			}
			if regexp.MustCompile(strings.Join(patterns, "(?s:.*)")).MatchString(text) == forbidden {
				t.Errorf("%s: want match %t for %sin\n%s", o.name, !forbidden, line, text)
			}
		}
	}
}

func TestParametersAreFlattened(t *testing.T) {
	var got []string
	for _, p := range named(t, "flattened").Kernel.Params {
		got = append(got, fmt.Sprintf("%s %s %t %t", p.Name, p.Type, p.Slice, p.Const))
	}
	want := []string{
		"s.size {i32, i32} false true", "s.planes[0] f32 true false", "s.planes[1] f32 true false",
		"s.inner.ids i16 true false", "n i64 false false",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestDeclarationsLeaveOutLibraries(t *testing.T) {
	o := named(t, "depends")
	var keys, uses []string
	for _, d := range o.Decls {
		keys = append(keys, strings.TrimPrefix(d.Key, weftPath+"/internal/frontend/testdata/"))
	}
	for _, obj := range o.Uses {
		uses = append(uses, obj.Name())
	}
	if want := []string{"accepted.depends", "other.Ring.Push", "other.Primes"}; !slices.Equal(keys, want) {
		t.Errorf("got declarations %q, want %q", keys, want)
	}
	if want := []string{"depends", "Push", "Primes"}; !slices.Equal(uses, want) {
		t.Errorf("got uses %q, want %q", uses, want)
	}
}
