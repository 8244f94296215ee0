package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"strconv"
	"strings"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/graph/network"
	"github.com/weft-gpu/weft/examples/internal/progress"
	"github.com/weft-gpu/weft/examples/internal/rows"
	"github.com/weft-gpu/weft/sparse"
)

const (
	titleRows  = 20 // among which the titles are looked for
	mostWeight = 1e290
	banner     = "%%MatrixMarket"
)

// An edgeList numbers the nodes in the order in which the file first names them.
type edgeList struct {
	network.Edges
	names   []string
	numbers map[string]int32

	at       columns
	weighted bool // the weights are read
	ignored  bool // there are other columns than the nodes', and they are not
}

func readEdges(s *weft.Stream, status io.Writer, o options) (*edgeList, error) {
	l := &edgeList{numbers: map[string]int32{}, weighted: o.weighted}
	l.Directed = o.directed
	f, err := rows.Open(o.file)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if start, _ := f.Peek(len(banner)); strings.EqualFold(string(start), banner) {
		if err = l.readMatrix(s, f); err != nil {
			err = fmt.Errorf("%s: %w", o.file, err)
		}
	} else {
		err = l.readRows(status, f, o)
	}
	if err != nil {
		return nil, err
	}
	if l.Nodes = len(l.names); len(l.From) == 0 {
		return nil, fmt.Errorf("%s has no edges: each line should name two nodes", o.file)
	}
	if l.ignored {
		log.Print("only the nodes' columns are used; -weighted reads PageRank's weights too")
	}
	return l, nil
}

func (l *edgeList) readRows(status io.Writer, f *rows.File, o options) error {
	bar := progress.New(status, "reading", 0, "edges")
	defer bar.Close()
	add := func(r rows.Row) error {
		if len(l.From)%(1<<16) == 0 {
			bar.Set(int64(len(l.From)), "")
		}
		return l.addRow(r)
	}
	var top []rows.Row
	for r, err := range f.Rows() {
		if err != nil {
			return err
		}
		if top = append(top, r); len(top) == titleRows {
			break
		}
	}
	titles := o.titles
	if titles < 0 {
		titles = countTitles(top, o.header)
	}
	titles = min(titles, len(top))
	if l.at = (columns{0, 1, 2}); titles > 0 {
		l.at = columnsOf(top[titles-1], len(top[len(top)-1].Fields))
	}
	for i, r := range top {
		if i < titles {
			log.Printf("line %d is taken for a title: %.60q; -titles says how many there are", r.Line, strings.Join(r.Fields, " "))
		} else if err := add(r); err != nil {
			return f.At(r, err)
		}
	}
	for r, err := range f.Rows() {
		if err != nil {
			return err
		}
		if err := add(r); err != nil {
			return f.At(r, err)
		}
	}
	bar.Set(int64(len(l.From)), "")
	if doubt := l.doubt(titles == 0 && o.titles < 0); doubt != "" {
		log.Print(doubt)
	}
	return nil
}

func (l *edgeList) addRow(r rows.Row) error {
	switch {
	case len(r.Fields) <= max(l.at.from, l.at.to) || r.Fields[l.at.from] == "" || r.Fields[l.at.to] == "":
		return fmt.Errorf("%.60q does not name two nodes", strings.Join(r.Fields, " "))
	case len(l.names) >= math.MaxInt32-2:
		return errors.New("there are too many nodes")
	}
	weight := 1.0
	if l.weighted {
		var err error
		if weight, err = r.Number(l.at.weight); err != nil {
			return fmt.Errorf("-weighted: %w", err)
		}
	}
	l.ignored = l.ignored || !l.weighted && len(r.Fields) > 2
	return l.add(l.number(r.Fields[l.at.from]), l.number(r.Fields[l.at.to]), weight)
}

func (l *edgeList) add(from, to int32, weight float64) error {
	l.From, l.To = append(l.From, from), append(l.To, to)
	if l.weighted {
		if !(weight >= 0 && weight <= mostWeight) {
			return fmt.Errorf("a weight is %v, and PageRank's must be from 0 to %v", weight, mostWeight)
		}
		l.Weights = append(l.Weights, weight)
	}
	return nil
}

func (l *edgeList) number(name string) int32 {
	v, known := l.numbers[name]
	if !known {
		name, v = strings.Clone(name), int32(len(l.names)) // or the name would keep its whole line alive
		l.numbers[name], l.names = v, append(l.names, name)
	}
	return v
}

// readMatrix takes each entry for an edge from its row to its column, which are named as in the file, from 1.
func (l *edgeList) readMatrix(s *weft.Stream, r io.Reader) error {
	m, err := sparse.ReadMatrixMarket[float64](s, r)
	if err != nil {
		return err
	}
	defer m.RowIndices.Free()
	defer m.ColIndices.Free()
	defer m.Values.Free()
	switch {
	case m.Rows != m.Cols:
		return fmt.Errorf("a graph's matrix is square, and this one is %d×%d", m.Rows, m.Cols)
	case m.Rows > 1<<20+100*m.Values.Len():
		return fmt.Errorf("it claims %d nodes for only %d edges", m.Rows, m.Values.Len())
	}
	from, _ := weft.Download(s, m.RowIndices)
	to, _ := weft.Download(s, m.ColIndices)
	weights, err := weft.Download(s, m.Values) // a stream keeps its first error
	if err != nil {
		return err
	}
	for v := range m.Rows {
		l.number(strconv.Itoa(v + 1))
	}
	for i := range weights {
		if err := l.add(from[i], to[i], weights[i]); err != nil {
			return err
		}
	}
	return nil
}
