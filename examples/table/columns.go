package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/internal/progress"
	"github.com/weft-gpu/weft/examples/internal/rows"
	"github.com/weft-gpu/weft/examples/table/frame"
)

// A hostColumn has an array of Int64, Float64 or LargeString.
type hostColumn struct {
	name   string
	values arrow.Array
}

// A table is equally long columns on the device. It has at least one.
type table []frame.Column

func load(s *weft.Stream, status io.Writer, path string) (table, error) {
	f, err := rows.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	bar := progress.New(status, f.Name, 0, "rows")
	defer bar.Close()
	var columns []hostColumn
	if magic, _ := f.Peek(4); string(magic) != "PAR1" {
		columns, err = readCSV(bar, f)
	} else if f.Gzipped {
		err = errors.New("it is Parquet inside gzip: unpack it first, with gunzip")
	} else if info, _ := os.Stat(path); info != nil && info.Mode().IsRegular() {
		columns, err = readParquet(bar, path)
	} else {
		err = errors.New("it is Parquet, which must be a file and not a pipe")
	}
	if err == nil && (len(columns) == 0 || columns[0].values.Len() > math.MaxInt32) {
		err = errors.New("a table must have a column, and fewer than 2³¹ rows")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name, err)
	}
	var t table
	for _, c := range columns {
		t = append(t, upload(s, c))
	}
	bar.Set(int64(t[0].Len()), "")
	return t, nil
}

// upload copies Arrow's buffers as they are. Text first becomes a dictionary.
func upload(s *weft.Stream, from hostColumn) frame.Column {
	c := frame.Column{Name: from.name}
	switch values := from.values.(type) {
	case *array.Int64:
		c.Values = weft.Upload(s, values.Int64Values())
	case *array.Float64:
		c.Kind, c.Values = frame.Float, weft.Reinterpret[int64](weft.Upload(s, values.Float64Values()))
	case *array.LargeString:
		words, indices := dictionary(values)
		c.Kind, c.Words, c.Values = frame.Text, words, weft.Upload(s, indices)
	}
	if from.values.NullN() > 0 {
		c.Valid = weft.Make[uint32](s, (c.Len()+31)/32)
		size := (c.Len() + 7) / 8
		weft.CopyIn(s, weft.Reinterpret[byte](c.Valid).Slice(0, size), from.values.NullBitmapBytes()[:size])
	}
	return c
}

func dictionary(texts *array.LargeString) (words []string, indices []int64) {
	places := map[string]int64{}
	for i := range texts.Len() {
		if texts.IsValid(i) {
			places[texts.Value(i)] = 0
		}
	}
	words, indices = slices.Sorted(maps.Keys(places)), make([]int64, texts.Len())
	for i, word := range words {
		places[word] = int64(i)
	}
	for i := range indices {
		indices[i] = places[texts.Value(i)]
	}
	return words, indices
}

func (t table) free() {
	for _, c := range t {
		c.Free()
	}
}

func (t table) names() (names []string) {
	for _, c := range t {
		names = append(names, c.Name)
	}
	return names
}

func (t table) column(name string) (frame.Column, error) {
	if i := slices.Index(t.names(), name); i >= 0 {
		return t[i], nil
	}
	return frame.Column{}, fmt.Errorf("no column is named %q; there are %s", name, strings.Join(t.names(), ", "))
}

func (t table) columns(names []string) (table, error) {
	picked := make(table, len(names))
	for i, name := range names {
		var err error
		if picked[i], err = t.column(name); err != nil {
			return nil, err
		}
	}
	return picked, nil
}

func (t table) take(s *weft.Stream, rows weft.Slice[int32], outer bool) (taken table) {
	for _, c := range t {
		taken = append(taken, frame.Take(s, c, rows, outer))
	}
	return taken
}

// download returns a function that adds the table's records to a CSV file. A null is an empty field.
func (t table) download(s *weft.Stream) (func(add func(...string)), error) {
	values, valid := make([][]int64, len(t)), make([][]uint32, len(t))
	for i, c := range t {
		var errValues, errValid error
		values[i], errValues = weft.Download(s, c.Values)
		valid[i], errValid = weft.Download(s, c.Valid)
		if err := cmp.Or(errValues, errValid); err != nil {
			return nil, err
		}
	}
	return func(add func(...string)) {
		record := t.names()
		add(record...)
		for row := range values[0] {
			for i, c := range t {
				if record[i] = ""; len(valid[i]) == 0 || valid[i][row/32]>>(row%32)&1 != 0 {
					record[i] = format(c, values[i][row])
				}
			}
			add(record...)
		}
	}, nil
}

func format(c frame.Column, value int64) string {
	switch x := math.Float64frombits(uint64(value)); {
	case c.Kind == frame.Text:
		return c.Words[value]
	case c.Kind == frame.Int:
		return strconv.FormatInt(value, 10)
	case x != x:
		return ""
	case math.Abs(x) >= 1e-5 && math.Abs(x) < 1e16:
		return strconv.FormatFloat(x, 'f', -1, 64)
	default:
		return strconv.FormatFloat(x, 'g', -1, 64)
	}
}
