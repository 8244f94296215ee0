package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/table/frame"
)

// A condition is what one -where says.
type condition struct{ column, op, literal string }

var (
	comparison = regexp.MustCompile(`^\s*(.+?)\s*(==|!=|<>|<=|>=|=|<|>)\s*([^\s=<>].*?)\s*$`)
	nullTest   = regexp.MustCompile(`(?i)^\s*(.+?)\s+(is|is not) null\s*$`)
	connective = regexp.MustCompile(`(?i)([=<>]|\snull).*(\s(and|or|&|\|)\s|[,;]|&&|\|\|).*([=<>]|is null|is not null)`)
	quoted     = regexp.MustCompile(`(^|[\s=<>])('[^']*'|"[^"]*")`)
	yearLast   = regexp.MustCompile(`^\d\d?(/\d\d?/\d\d|[-.]\d\d?[-.]\d{4}|[- ][[:alpha:]]{3}[- ]\d\d)`)
	call       = regexp.MustCompile(`^(\w+)\((.+)\)$`)

	funcs = map[string]frame.Func{"count": frame.Count, "sum": frame.Sum, "mean": frame.Mean, "avg": frame.Mean, "min": frame.Min, "max": frame.Max}
)

func parseCondition(text string) (condition, error) {
	if connective.MatchString(quoted.ReplaceAllString(text, "$1")) {
		return condition{}, errors.New("it takes one condition; repeat the flag for rows that meet several, or put the value in quotes")
	}
	if m := comparison.FindStringSubmatch(text); m != nil {
		return condition{unquote(m[1]), cmp.Or(map[string]string{"=": "==", "<>": "!="}[m[2]], m[2]), m[3]}, nil
	}
	if m := nullTest.FindStringSubmatch(text); m != nil {
		return condition{column: unquote(m[1]), op: strings.ToLower(m[2])}, nil
	}
	return condition{}, errors.New(`write it as "delay > 10", "origin = SFO" or "delay is not null"`)
}

func unquote(text string) string {
	if len(text) >= 2 && strings.Contains("\"'`", text[:1]) && text[0] == text[len(text)-1] {
		return text[1 : len(text)-1]
	}
	return text
}

// splitList cuts at the commas that are outside brackets.
func splitList(text string) (items []string) {
	depth, start := 0, 0
	for i, c := range text + "," {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == ',' && (depth <= 0 || i == len(text)):
			if item := strings.TrimSpace(text[start:i]); item != "" {
				items = append(items, item)
			}
			start = i + 1
		}
	}
	return items
}

func (t table) filter(s *weft.Stream, conditions []condition) (table, error) {
	tests := make([]frame.Condition, len(conditions))
	for i, cond := range conditions {
		c, err := t.column(cond.column)
		switch {
		case err != nil:
		case cond.op == "is":
			tests[i] = frame.HasValue(c).Not()
		case cond.op == "is not":
			tests[i] = frame.HasValue(c)
		case c.Kind == frame.Text:
			var signs weft.Slice[int64]
			tests[i], signs, err = compareText(s, c, cond.op, cond.literal)
			defer signs.Free()
		default:
			tests[i], err = frame.Compare(c, cond.op, unquote(cond.literal))
		}
		if err != nil {
			return nil, fmt.Errorf("-where: %w", err)
		}
	}
	rows := frame.Where(s, tests...)
	defer rows.Free()
	return t.take(s, rows, false), nil
}

// join names its columns as pandas does: a key with one name comes once, and other names that both have end in _x and _y.
func (t table) join(s *weft.Stream, other table, on []string, outer bool) (table, error) {
	if len(on) == 0 {
		if on = slices.DeleteFunc(t.names(), func(name string) bool { return !slices.Contains(other.names(), name) }); len(on) == 0 {
			return nil, errors.New("-join: the tables share no column's name, so say -on LEFT=RIGHT")
		}
	}
	var leftKeys, rightKeys table
	rest := slices.Clone(other)
	for _, pair := range on {
		leftName, rightName, differ := strings.Cut(pair, "=")
		if !differ {
			rightName = leftName
		}
		left, errLeft := t.column(strings.TrimSpace(leftName))
		right, errRight := other.column(strings.TrimSpace(rightName))
		if err := cmp.Or(errLeft, errRight); err != nil {
			return nil, fmt.Errorf("-on: %w", err)
		}
		leftKeys, rightKeys = append(leftKeys, left), append(rightKeys, right)
		rest = slices.DeleteFunc(rest, func(c frame.Column) bool { return c.Name == left.Name && c.Name == right.Name })
	}
	leftRows, rightRows, err := frame.Join(s, leftKeys, rightKeys, outer)
	if err != nil {
		return nil, fmt.Errorf("-join: %w", err)
	}
	defer leftRows.Free()
	defer rightRows.Free()
	left, right := t.take(s, leftRows, false), rest.take(s, rightRows, outer)
	for i := range left {
		if j := slices.Index(rest.names(), left[i].Name); j >= 0 {
			left[i].Name, right[j].Name = left[i].Name+"_x", right[j].Name+"_y"
		}
	}
	return append(left, right...), nil
}

func (t table) group(s *weft.Stream, by, calls []string, keepNulls bool) (table, error) {
	keys, err := t.columns(by)
	if err != nil {
		return nil, fmt.Errorf("-group: %w", err)
	}
	var aggregates []frame.Aggregate
	for _, text := range calls {
		a, err := t.aggregate(text)
		if err != nil {
			return nil, fmt.Errorf("-agg: %w", err)
		}
		aggregates = append(aggregates, a)
	}
	grouped, err := groupChecked(s, keys, aggregates)
	if err != nil || keepNulls || len(keys) == 0 {
		return grouped, err
	}
	defer grouped.free()
	var present []condition
	for _, name := range by {
		present = append(present, condition{column: name, op: "is not"})
	}
	return grouped.filter(s, present)
}

// groupChecked is frame.Group, but refuses a sum of integers that has wrapped. A mean, which is added in floats, shows that.
func groupChecked(s *weft.Stream, keys table, aggregates []frame.Aggregate) (table, error) {
	wanted := len(keys) + len(aggregates)
	var sums []int // their places in the result
	for i, a := range aggregates {
		if a.Func == frame.Sum && a.Of.Kind == frame.Int {
			sums = append(sums, len(keys)+i)
			aggregates = append(aggregates, frame.Aggregate{Func: frame.Mean, Of: a.Of}, frame.Aggregate{Func: frame.Count, Of: a.Of})
		}
	}
	all, err := frame.Group(s, keys, aggregates)
	if err != nil {
		return nil, err
	}
	result, extra := table(all[:wanted:wanted]), table(all[wanted:])
	defer extra.free()
	for i, at := range sums {
		totals, _ := weft.Download(s, result[at].Values)
		means, _ := weft.Download(s, weft.Reinterpret[float64](extra[2*i].Values))
		counts, err := weft.Download(s, extra[2*i+1].Values) // a stream keeps its first error
		for g := 0; err == nil && g < len(counts); g++ {
			if rough := means[g] * float64(counts[g]); math.Abs(rough-float64(totals[g])) > 1<<63 {
				err = fmt.Errorf("%s is about %.6g, which is too large for an integer of 64 bits", result[at].Name, rough)
			}
		}
		if err != nil {
			result.free()
			return nil, err
		}
	}
	return result, nil
}

func (t table) aggregate(text string) (a frame.Aggregate, err error) {
	if slices.Contains([]string{"count", "count(*)", "size"}, strings.ToLower(text)) {
		return frame.Aggregate{Name: text, Func: frame.Size, Of: t[0]}, nil
	}
	if m := call.FindStringSubmatch(text); m != nil {
		if f, known := funcs[strings.ToLower(m[1])]; known {
			c, err := t.column(unquote(strings.TrimSpace(m[2])))
			return frame.Aggregate{Name: text, Func: f, Of: c}, err
		}
	}
	return a, fmt.Errorf("%q is neither count, nor count, sum, mean, min or max of a (column)", text)
}
