package main

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"log"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weft-gpu/weft/examples/internal/command"
	"github.com/weft-gpu/weft/examples/internal/progress"
	"github.com/weft-gpu/weft/examples/internal/rows"
)

const (
	sampleRows = 200       // from which the separator, the header and the decimal mark are judged
	endMark    = "\x00end" // follows the last line, so that a field which swallows the rest is noticed
)

// readCSV reads every field as text, and then gives each column the narrowest type that holds all of it.
func readCSV(bar *progress.Bar, f *rows.File) ([]hostColumn, error) {
	start, _ := f.Peek(f.Size()) // an error comes again below
	if bytes.Contains(start, []byte{0}) {
		return nil, errors.New("it is neither Parquet nor text in UTF-8, or in UTF-16 with a byte-order mark")
	}
	if end := bytes.LastIndexByte(start, '\n'); len(start) == f.Size() && end >= 0 {
		start = start[:end] // half a row would look short
	}
	separator := separatorOf(f.Name, string(start))
	records, lines := sample(string(start), separator)
	if len(records) == 0 {
		return nil, errors.New("it has no row of column names")
	}
	header := findHeader(records)
	names, headerLine := columnNames(records[header]), lines[header]
	for i, record := range records[:header] {
		if !isComment(record) || len(record) == len(names) {
			log.Printf("line %d is taken for a title: %.60q", lines[i], strings.Join(trimmed(record), string(separator)))
		}
	}
	if !slices.ContainsFunc(names, func(name string) bool { return !isNumber(name) }) {
		log.Printf("line %d is taken for the columns' names, although it has only numbers", headerLine)
	}
	for range headerLine - 1 { // a title need not be well quoted
		_, _ = f.ReadString('\n')
	}
	texts, err := readBody(bar, newReader(io.MultiReader(f, strings.NewReader("\n"+endMark)), separator), len(names), headerLine-1)
	if err != nil {
		return nil, err
	}
	columns := make([]hostColumn, len(names))
	for i, name := range names {
		columns[i] = hostColumn{name, typed(name, texts[i].NewLargeStringArray(), separator)}
	}
	return columns, nil
}

func separatorOf(path, start string) rune {
	lines := slices.DeleteFunc(strings.Split(start, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" || line[0] == '#' })
	separator := rows.Separator(lines[:min(len(lines), sampleRows)])
	switch {
	case separator != ' ':
		return separator
	case command.Format(strings.TrimSuffix(path, ".gz")) == ".csv":
		return ',' // one column
	}
	if records, _ := sample(start, ' '); len(records) > 0 && !blanksSeparate(records) {
		log.Print("each line is taken for one field; if blanks separate the fields, begin titles with # and fill every row")
		return '\t'
	}
	return ' '
}

// blanksSeparate tells columns from a list such as "name", "Ann Lee", "Bo Ek", whose first line is no title.
// Either all lines have as many words, or most rows have numbers and the names above them have none.
func blanksSeparate(records [][]string) bool {
	header := findHeader(records)
	body := slices.DeleteFunc(slices.Clone(records[header+1:]), isComment)
	even := !slices.ContainsFunc(slices.Concat(records[:header], body), func(other []string) bool {
		return !isComment(other) && filled(other) != filled(records[header])
	})
	count, wordy := len(body), len(slices.DeleteFunc(body, hasNumber))
	return even || 2*wordy < count && filled(records[header]) > 1 && !hasNumber(records[header])
}

func newReader(r io.Reader, separator rune) *csv.Reader {
	records := csv.NewReader(r)
	records.Comma, records.FieldsPerRecord, records.TrimLeadingSpace = separator, -1, separator != '\t'
	records.LazyQuotes = true // for 5'10", which pandas reads too
	return records
}

func filled(record []string) (n int) {
	for _, field := range record {
		if strings.TrimSpace(field) != "" {
			n++
		}
	}
	return n
}

// trimmed drops the empty fields at the end of a record that has others.
func trimmed(record []string) []string {
	for filled(record[len(record)-1:]) == 0 {
		record = record[:len(record)-1]
	}
	return record
}

// sample returns the first records that are not empty, and their lines.
func sample(start string, separator rune) (records [][]string, lines []int) {
	r := newReader(strings.NewReader(start), separator)
	for len(records) < sampleRows {
		record, err := r.Read()
		if err != nil {
			break
		}
		if line, _ := r.FieldPos(0); filled(record) > 0 && !strings.HasPrefix(record[0], "sep=") {
			records, lines = append(records, record), append(lines, line)
		}
	}
	return records, lines
}

// findHeader passes over comments, and over titles, which have fewer fields than the rows below.
func findHeader(records [][]string) (i int) {
	for i+1 < len(records) && isPreamble(records[i], records[i+1:]) {
		i++
	}
	return i
}

func isPreamble(record []string, below [][]string) bool {
	width, rowsOf, wider := 0, map[int]int{}, 0 // the commonest width, and the rows that have a value beyond the record's
	for _, other := range below {
		if rowsOf[len(other)]++; rowsOf[len(other)] > rowsOf[width] {
			width = len(other)
		}
		if len(trimmed(other)) > len(record) {
			wider++
		}
	}
	namesFollow := !hasNumber(below[0])
	switch {
	case isComment(record) && (len(record) != width || strings.HasPrefix(record[0], "# ") && namesFollow):
		return true
	case filled(record) == 1 && record[0] != "":
		return width > 1 && slices.ContainsFunc(below, func(other []string) bool { return filled(other) > 1 })
	}
	// Rows that merely end in separators make no title of the header.
	return len(record) < width && namesFollow && (2*wider > len(below) || len(trimmed(below[0])) > len(record))
}

func isComment(record []string) bool { return strings.HasPrefix(record[0], "#") }
func hasNumber(record []string) bool { return slices.ContainsFunc(record, isNumber) }

// parseFloat takes a D for Fortran's exponent only after a decimal mark, since 12D3 is more likely a code.
func parseFloat(field string, decimalComma bool) (float64, error) {
	if strings.ContainsAny(field, "dD") && !strings.ContainsAny(field, ".,") {
		return 0, errors.New("is not a number")
	}
	return rows.Parse(field, decimalComma)
}

func isNumber(field string) bool {
	_, err := parseFloat(strings.TrimSpace(field), strings.Contains(field, ","))
	return err == nil
}

// columnNames names unnamed and repeated columns as pandas does, but drops the unnamed ones at the end.
func columnNames(record []string) (names []string) {
	for i, field := range trimmed(record) {
		base := cmp.Or(strings.TrimSpace(field), fmt.Sprint("Unnamed: ", i))
		name := base
		for n := 1; slices.Contains(names, name); n++ {
			name = fmt.Sprint(base, ".", n)
		}
		names = append(names, name)
	}
	return names
}

var numbered = regexp.MustCompile(`^#\d`) // as orders and tickets are, so it begins no comment

// readBody starts at the header, below some skipped lines.
func readBody(bar *progress.Bar, r *csv.Reader, width, skipped int) ([]*array.LargeStringBuilder, error) {
	texts := make([]*array.LargeStringBuilder, width)
	for i := range texts {
		texts[i] = array.NewLargeStringBuilder(memory.DefaultAllocator)
	}
	r.ReuseRecord = true
	doubted, dropped := false, false
	for count := 0; ; count++ {
		record, err := r.Read()
		if err != nil {
			return nil, err
		}
		line, _ := r.FieldPos(0)
		if record[0] == endMark {
			return texts, nil
		} else if strings.HasSuffix(record[len(record)-1], endMark) {
			return nil, fmt.Errorf("line %d: a quote is never closed", line+skipped)
		}
		fits := len(record) >= width && filled(record[width:]) == 0
		if count == 0 || filled(record) == 0 || record[0] == "\x1a" {
			continue
		}
		if !fits && isComment(record) && !numbered.MatchString(record[0]) {
			if !dropped && strings.Trim(strings.Fields(record[0])[0], "#") != "" { // it may be a short row, such as #fff
				dropped = true
				log.Printf("line %d is taken for a comment, as are all that begin with # and lack a field for each column", line+skipped)
			}
			continue
		}
		if !fits {
			return nil, fmt.Errorf("line %d has %d fields, and the header names %d columns", line+skipped, len(record), width)
		}
		if !doubted && strings.HasPrefix(record[0], "# ") {
			doubted = true
			log.Printf("line %d is taken for a row and not a comment, since it has a field for each column", line+skipped)
		}
		for i, column := range texts {
			if field := strings.TrimSpace(record[i]); rows.IsMissing(field) {
				column.AppendNull()
			} else {
				column.Append(field)
			}
		}
		if count%(1<<14) == 0 {
			bar.Set(int64(count), "")
		}
	}
}

func typed(name string, texts *array.LargeString, separator rune) arrow.Array {
	ints, err := parseAll(texts, array.NewInt64Builder(memory.DefaultAllocator), parseInt)
	if err == nil && texts.NullN() < texts.Len() {
		return ints
	}
	var sample []string
	for i := 0; i < texts.Len() && len(sample) < sampleRows; i++ {
		if texts.IsValid(i) {
			sample = append(sample, texts.Value(i))
		}
	}
	if !errors.Is(err, errTooLong) { // or floats would make long ids equal
		decimalComma := rows.DecimalComma(sample, separator)
		floats, floatErr := parseAll(texts, array.NewFloat64Builder(memory.DefaultAllocator), func(field string) (float64, error) { return parseFloat(field, decimalComma) })
		if err = floatErr; err == nil {
			return floats
		}
	}
	if words := slices.DeleteFunc(slices.Clone(sample), isNumber); 2*len(words) < len(sample) {
		log.Printf("column %q is text, since %v", name, err)
	} else if len(sample) > 0 && yearLast.MatchString(sample[0]) {
		log.Printf("column %q has dates such as %s, which are ordered as text; only those such as 2024-03-14 are then in order", name, sample[0])
	} else if misorderedDurations(sample) {
		log.Printf("column %q has durations such as %s, which -group, min and max order as text", name, sample[0])
	}
	return texts
}

var errTooLong = errors.New("is too long for an integer of 64 bits")

func parseInt(field string) (int64, error) {
	n, err := strconv.ParseInt(field, 10, 64)
	if errors.Is(err, strconv.ErrRange) && strings.Trim(field[1:], "0123456789") == "" {
		err = errTooLong
	}
	return n, err
}

type builder[T any] interface {
	array.Builder
	Append(T)
}

func parseAll[T any](texts *array.LargeString, b builder[T], parse func(string) (T, error)) (arrow.Array, error) {
	for i := range texts.Len() {
		if texts.IsNull(i) {
			b.AppendNull()
			continue
		}
		x, err := parse(texts.Value(i))
		if err != nil {
			return nil, fmt.Errorf("%.40q in row %d %w", texts.Value(i), i+1, err)
		}
		b.Append(x)
	}
	return b.NewArray(), nil
}
