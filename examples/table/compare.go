package main

import (
	"cmp"
	"fmt"
	"log"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/table/frame"
	"github.com/weft-gpu/weft/par"
)

// A meaning is what a column of text may stand for, which has several spellings.
type meaning struct {
	name, example string
	// against gives nil if the literal has another meaning, and the comparison fails for a word that has.
	against func(literal string) func(word string) (sign int, ok bool)
}

var meanings = []meaning{{"booleans", "true", againstBoolean}, {"dates", "2024-03-14", againstDate}, {"durations", "2 days 01:30:00", againstDuration}}

// compareText compares by meaning if all of c's words have one. The host does that once for each word, and the
// device gives each row its word's sign. The caller frees those.
func compareText(s *weft.Stream, c frame.Column, op, literal string) (_ frame.Condition, signs weft.Slice[int64], err error) {
	ofWord, err := signsOf(c, op, literal)
	if err != nil {
		return frame.Condition{}, signs, err
	} else if ofWord != nil {
		lookup := weft.Upload(s, ofWord)
		defer lookup.Free()
		signs = weft.MakeUninit[int64](s, c.Len())
		par.Gather(s, signs, lookup, c.Values)
		c, literal = frame.Column{Values: signs, Valid: c.Valid}, "0"
	}
	test, err := frame.Compare(c, op, unquote(literal))
	return test, signs, err
}

// signsOf gives nil if the words are to be compared letter by letter.
func signsOf(c frame.Column, op, literal string) ([]int64, error) {
	if len(c.Words) == 0 {
		return nil, nil
	}
	text, ordered := unquote(literal), strings.ContainsAny(op, "<>")
	const hint = "to compare it letter by letter, put %s in quotes"
	for _, m := range meanings {
		signs, _ := signsBy(m.against(m.example), c.Words[:1])
		if signs == nil {
			continue
		}
		compare, odd := m.against(text), ""
		if compare != nil {
			if signs, odd = signsBy(compare, c.Words); signs != nil {
				return signs, nil
			}
		} else if signs, _ = signsBy(m.against(m.example), c.Words); signs != nil && text == literal {
			return nil, fmt.Errorf("column %q has %s, so write %s as %s; or "+hint, c.Name, m.name, literal, m.example, literal)
		}
		if odd != "" && ordered && text == literal {
			return nil, fmt.Errorf("column %q has %s, but also %.40q; "+hint, c.Name, m.name, odd, literal)
		}
	}
	isDate := yearLast.MatchString(text) || againstDate(text) != nil
	switch _, found := slices.BinarySearch(c.Words, text); {
	case ordered && isNumber(literal):
		return nil, fmt.Errorf("column %q has text; "+hint, c.Name, literal)
	case ordered && (yearLast.MatchString(text) || isDate && yearLast.MatchString(c.Words[0])):
		return nil, fmt.Errorf("the order of day and month is unknown, so %s and column %q must both be written as 2024-03-14", literal, c.Name)
	case ordered && text == literal && (isDate || againstDuration(text) != nil):
		return nil, fmt.Errorf("column %q has text such as %.40q; "+hint, c.Name, c.Words[0], literal)
	case !ordered && !found:
		log.Printf("-where: column %q never has the text %q; it has such as %.40q", c.Name, text, c.Words[0])
	}
	return nil, nil
}

// signsBy gives nil, and the word, if one fails.
func signsBy(compare func(string) (int, bool), words []string) (signs []int64, odd string) {
	for _, word := range words {
		sign, ok := compare(word)
		if !ok {
			return nil, word
		}
		signs = append(signs, int64(sign))
	}
	return signs, ""
}

func againstBoolean(literal string) func(string) (int, bool) {
	want := slices.Index([]string{"false", "true", "f", "t", "no", "yes", "n", "y", "0", "1"}, strings.ToLower(literal))
	if want < 0 {
		return nil
	}
	return func(word string) (int, bool) {
		got := slices.Index([]string{"false", "true"}, strings.ToLower(word)) // in a column, F or NO may be anything
		return cmp.Compare(got, want%2), got >= 0
	}
}

// A fraction may follow any layout's seconds.
var dateLayouts = []string{
	"2006-1-2", "2006-1-2 15:04:05", "2006-1-2 15:04:05Z07:00", "2006-1-2 15:04:05Z0700", "2006-1-2 15:04:05Z07",
	"2006-1-2 15:04", "2006-1-2 15:04Z07:00", "2006-01", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006",
}

func parseDate(text string) (t time.Time, zoned, ok bool) {
	text = strings.Replace(strings.ReplaceAll(text, "/", "-"), " UTC", "Z", 1)
	if len(text) > 10 && text[10] == 'T' {
		text = text[:10] + " " + text[11:]
	}
	for _, layout := range dateLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, strings.Contains(layout, "Z"), true
		}
	}
	return t, false, false
}

func againstDate(literal string) func(string) (int, bool) {
	want, zoned, ok := parseDate(literal)
	if !ok {
		return nil
	}
	return func(word string) (int, bool) {
		got, _, ok := parseDate(word)
		if _, offset := got.Zone(); !zoned { // the literal is then in the word's zone, as in pandas
			got = got.Add(time.Duration(offset) * time.Second)
		}
		return got.Compare(want), ok
	}
}

var daysAndClock = regexp.MustCompile(`^(?:(-?\d+) ?(?:days?|d),? ?)?(?:([-+]?\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?)?$`)

// parseDuration reads pandas's and Python's "2 days 01:30:00", either half of that, and Go's "1h30m".
func parseDuration(text string) (time.Duration, bool) {
	days := 0
	if m := daysAndClock.FindStringSubmatch(text); m != nil && text != "" {
		days, _ = strconv.Atoi(m[1]) // 0 if there are none
		text = fmt.Sprintf("%sh0%sm0%ss", cmp.Or(m[2], "0"), m[3], m[4])
	}
	rest, err := time.ParseDuration(text)
	const mostDays = 100_000 // or the nanoseconds would overflow
	return time.Duration(days)*24*time.Hour + rest, err == nil && max(days, -days) <= mostDays
}

func againstDuration(literal string) func(string) (int, bool) {
	want, ok := parseDuration(literal)
	if !ok {
		return nil
	}
	return func(word string) (int, bool) {
		got, ok := parseDuration(word)
		return cmp.Compare(got, want), ok
	}
}

// misorderedDurations reports whether all the words are durations, which their letters put in another order.
func misorderedDurations(words []string) bool {
	var lengths []time.Duration
	for _, word := range slices.Sorted(slices.Values(words)) {
		length, ok := parseDuration(word)
		if !ok {
			return false
		}
		lengths = append(lengths, length)
	}
	return !slices.IsSorted(lengths)
}
