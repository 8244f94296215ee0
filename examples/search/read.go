package main

import (
	"cmp"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/weft-gpu/weft/examples/internal/command"
	"github.com/weft-gpu/weft/examples/internal/rows"
	"github.com/weft-gpu/weft/examples/search/nearest"
)

// A dataset is vectors on the host.
type dataset struct {
	values []float32
	dim    int
	ids    []string // nil if the vectors go by their numbers, from 0
}

func (d dataset) len() int               { return len(d.values) / d.dim }
func (d dataset) vector(i int) []float32 { return d.values[i*d.dim:][:d.dim] }

func (d dataset) id(i int) string {
	if d.ids == nil {
		return strconv.Itoa(i)
	}
	return d.ids[i]
}

// sample returns n of the vectors, evenly spaced.
func (d dataset) sample(n int) dataset {
	picked := dataset{dim: d.dim}
	for i := range n {
		picked.values, picked.ids = append(picked.values, d.vector(i*d.len()/n)...), append(picked.ids, d.id(i*d.len()/n))
	}
	return picked
}

// blobs makes vectors in overlapping clusters.
func blobs(n, dim int) dataset {
	random, d := rand.New(rand.NewPCG(1, 2)), dataset{values: make([]float32, n*dim), dim: dim}
	for i := range n {
		centre := rand.New(rand.NewPCG(random.Uint64N(50), 3))
		for j := range dim {
			d.values[i*dim+j] = float32(centre.NormFloat64() + random.NormFloat64())
		}
	}
	return d
}

// readVectors reads a file by its name's ending. idColumn is a value of the flag -id. A text file
// that is no wider than dim has no ids.
func readVectors(path, idColumn string, dim int) (d dataset, err error) {
	switch command.Format(path) {
	case ".fvecs":
		d, err = readFvecs(path)
	case ".npy":
		d, err = readNumPy(path)
	default:
		d, err = readText(path, idColumn, dim)
	}
	if err != nil {
		return d, err
	}
	if len(d.values) == 0 || d.len() > math.MaxInt32 {
		return d, fmt.Errorf("%s must have from 1 to 2³¹-1 vectors", path)
	}
	if i := slices.IndexFunc(d.values, func(x float32) bool { return !(math.Abs(float64(x)) <= nearest.Largest) }); i >= 0 {
		return d, fmt.Errorf("%s: vector %s has %v, and elements must be within ±%v", path, d.id(i/d.dim), d.values[i], nearest.Largest)
	}
	return d, nil
}

// readText keeps a row's first and last fields as text too, until the whole file shows whether either is an id.
func readText(path, idColumn string, dim int) (dataset, error) {
	var d dataset
	var ends [2]end
	var heading []string
	err := rows.Each(path, func(r rows.Row) error {
		if d.dim == 0 && isHeading(r) {
			log.Printf("%s:%d: %.40q is taken for a title", path, r.Line, strings.Join(r.Fields, " "))
			heading = r.Fields
			return nil
		}
		if d.dim == 0 {
			d.dim = len(r.Fields)
		} else if len(r.Fields) != d.dim {
			return fmt.Errorf("the row has %d fields, but the first has %d", len(r.Fields), d.dim)
		}
		for i := range d.dim {
			x, err := r.Number(i)
			if side := min(i, 1); i == 0 || i == d.dim-1 {
				ends[side].add(r, i, x, err)
			} else if err != nil {
				return err
			}
			d.values = append(d.values, float32(x))
		}
		return nil
	})
	if err != nil || d.dim == 0 {
		return d, err
	}
	side := slices.Index([]string{"first", "last"}, idColumn)
	if len(heading) == d.dim {
		ends[0].name, ends[1].name = cmp.Or(heading[0], "index"), heading[d.dim-1]
	}
	if d.dim == 1 || d.dim <= dim {
		side = -1
	} else if idColumn == "auto" {
		side = slices.IndexFunc(ends[:], end.isID)
	}
	for i, e := range ends {
		if i != side && e.err != nil {
			return d, fmt.Errorf("%s:%w", path, e.err)
		}
	}
	if side >= 0 {
		log.Printf("%s: column %d is taken for ids; -id none makes it an element", path, 1+side*(d.dim-1))
		d = d.withoutColumn(side * (d.dim - 1))
		d.ids = ends[side].texts
	}
	return d, nil
}

// isHeading tells a row of words from one that begins with a word for its id. It also knows pandas's ",0,1,2".
func isHeading(r rows.Row) bool {
	_, last := r.Number(len(r.Fields) - 1)
	_, second := r.Number(1)
	counts := len(r.Fields) > 2 && r.Fields[0] == "" && rows.Counts(r.Fields[1:])
	return counts || r.IsTitle() && (last != nil || second != nil) && !isVectorWithGaps(r)
}

// isVectorWithGaps reports whether r has only numbers and missing values, but for an id at one end.
func isVectorWithGaps(r rows.Row) bool {
	words, values := 0, 0
	for i, field := range r.Fields {
		switch _, err := r.Number(i); {
		case field == "":
		case err == nil || rows.IsMissing(field) || field == "?":
			values++
		case i == 0 || i == len(r.Fields)-1:
			words++
		default:
			return false
		}
	}
	return values > 0 && words <= 1
}

// An end is a file's first or last column.
type end struct {
	name     string
	texts    []string
	words    int
	err      error // about the first field that is no number
	previous float64
	jumps    bool // a number is not one more than that above it
}

func (e *end) add(r rows.Row, column int, x float64, err error) {
	if err != nil && e.err == nil {
		e.err = fmt.Errorf("%d: %w", r.Line, err)
	}
	if err != nil && strings.ContainsFunc(r.Fields[column], unicode.IsLetter) {
		e.words++
	}
	e.jumps = e.jumps || len(e.texts) > 0 && x != e.previous+1
	e.texts, e.previous = append(e.texts, strings.Clone(r.Fields[column])), x
}

var idName = regexp.MustCompile(`(?i)^(.*[_ ])?(id|index|name|label)$`)

func (e end) isID() bool {
	return 2*e.words > len(e.texts) || idName.MatchString(e.name) || !e.jumps && len(e.texts) >= 10
}

func (d dataset) withoutColumn(column int) dataset {
	kept := d.values[:0]
	for i, x := range d.values {
		if i%d.dim != column {
			kept = append(kept, x)
		}
	}
	return dataset{values: kept, dim: d.dim - 1}
}
