package rows

import (
	"errors"
	"fmt"
	"log"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Table is a file's numbers.
type Table struct {
	Names  []string  // of the columns, if a row above the numbers has one for each
	Width  int       // numbers in a row
	Values []float64 // row after row, all finite
	Lines  []int     // where each row stands in the file
}

// Len returns the number of rows.
func (t *Table) Len() int { return len(t.Lines) }

// Row returns the numbers of row i.
func (t *Table) Row(i int) []float64 { return t.Values[i*t.Width:][:t.Width] }

// Read reads a file whose rows, below any titles, all have the same count of numbers. There is at least one row.
func Read(path string) (*Table, error) {
	t := new(Table)
	err := Each(path, func(r Row) error {
		if t.Len() == 0 {
			if r.IsTitle() {
				log.Printf("%s:%d: %.40q is taken for a title", path, r.Line, strings.Join(r.Fields, " "))
				t.Names = r.Fields
				return nil
			}
			t.Width = len(r.Fields)
		}
		values, err := r.Numbers()
		if err != nil {
			return err
		}
		if len(values) != t.Width {
			return fmt.Errorf("the row has %d numbers, but that on line %d has %d", len(values), t.Lines[0], t.Width)
		}
		t.Values, t.Lines = append(t.Values, values...), append(t.Lines, r.Line)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if t.Len() == 0 {
		return nil, fmt.Errorf("%s has no rows of numbers", path)
	}
	if len(t.Names) != t.Width {
		t.Names = nil
	}
	return t, nil
}

// IsTitle reports whether r is words: it begins with no number, and at most half of its fields are numbers.
// A first row of data with a slip in it is thus an error, and not skipped.
func (r Row) IsTitle() bool {
	numbers := 0
	for i, field := range r.Fields {
		if _, err := Parse(field, r.decimalComma); err == nil {
			if numbers++; i == 0 {
				return false
			}
		}
	}
	first := r.Fields[0]
	return 2*numbers <= len(r.Fields) && (numbers == 0 || first != "" && !strings.ContainsAny(first[:1], "0123456789+-."))
}

// missingWords are those of pandas.
var missingWords = []string{
	"", "NA", "N/A", "n/a", "#NA", "#N/A", "#N/A N/A", "<NA>", "NULL", "null", "None",
	"NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN",
}

// IsMissing reports whether a field is empty, or a word such as NA.
func IsMissing(field string) bool { return slices.Contains(missingWords, field) }

// Number returns field i, counted from 0, which must be a finite number.
func (r Row) Number(i int) (float64, error) {
	if i >= len(r.Fields) || r.Fields[i] == "" {
		return 0, fmt.Errorf("column %d is empty", i+1)
	}
	x, err := Parse(r.Fields[i], r.decimalComma)
	if err == nil && (math.IsNaN(x) || math.IsInf(x, 0)) {
		err = errors.New("is not a finite number")
	}
	if err != nil {
		return 0, fmt.Errorf("%.40q in column %d %w", r.Fields[i], i+1, err)
	}
	return x, nil
}

// Numbers returns all the fields, as [Row.Number] does.
func (r Row) Numbers() ([]float64, error) {
	values := make([]float64, len(r.Fields))
	for i := range values {
		var err error
		if values[i], err = r.Number(i); err != nil {
			return nil, err
		}
	}
	return values, nil
}

var (
	withPoint = regexp.MustCompile(`^[-+−]?\d*\.\d+([eE][-+]?\d+)?$`)
	withComma = regexp.MustCompile(`^[-+−]?\d*,\d+([eE][-+]?\d+)?$`)
	thousands = regexp.MustCompile(`^[-+−]?[1-9]\d{0,2}[,.]\d{3}$`)

	respell = strings.NewReplacer("−", "-", "D", "e", "d", "e", ",", ".") // D is Fortran's exponent

	errNoNumber   = errors.New("is not a number")
	errComma      = errors.New("has a comma: write numbers with a decimal point and no thousands separators")
	errMixedMarks = errors.New("has a point, but other numbers of the file have a decimal comma")
)

// DecimalComma judges from a sample of a file's fields whether it writes a half as 0,5. A field such as 1,234
// proves it only between semicolons, which spreadsheets use where the comma is decimal. If all its points
// there could separate thousands, it says so in the log.
func DecimalComma(fields []string, separator rune) bool {
	points, commas := 0, 0
	var doubtful []string
	for _, field := range fields {
		switch field = strings.TrimRight(field, " %"); {
		case !strings.ContainsAny(field, ".,"):
		case withPoint.MatchString(field):
			if points++; separator == ';' && thousands.MatchString(field) {
				doubtful = append(doubtful, field)
			}
		case withComma.MatchString(field) && (separator == ';' || !thousands.MatchString(field)):
			commas++
		}
	}
	if points >= commas && points > 0 && len(doubtful) == points {
		log.Printf("the point in %s is taken for a decimal point; if it separates thousands, save the file without it", doubtful[0])
	}
	return commas > points
}

// Parse reads a number, which may be NaN or infinite. Its error continues a sentence that begins with the field.
func Parse(field string, decimalComma bool) (float64, error) {
	x, err := strconv.ParseFloat(field, 64)
	if err != nil {
		x, err = strconv.ParseFloat(respell.Replace(field), 64)
	}
	switch {
	case err != nil && !errors.Is(err, strconv.ErrRange), strings.ContainsAny(field, "_xX"):
		return 0, errNoNumber
	case decimalComma && strings.Contains(field, "."):
		return 0, errMixedMarks
	case !decimalComma && strings.Contains(field, ","):
		return 0, errComma
	}
	return x, nil
}
