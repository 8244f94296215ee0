package main

import (
	"fmt"
	"log"
	"regexp"
	"slices"
	"strconv"

	"github.com/weft-gpu/weft/examples/internal/rows"
)

// doubt points out nodes that are more likely a title or a slip.
func (l *edgeList) doubt(untitled bool) string {
	var words []string
	for _, name := range l.names {
		x, err := rows.Parse(name, false)
		if err != nil {
			words = append(words, name)
		} else if plain := strconv.FormatFloat(x, 'f', -1, 64); plain != name && x < 1<<53 {
			if _, too := l.numbers[plain]; too {
				return fmt.Sprintf("%.40q and %.40q are taken for two nodes, since names are compared as text", plain, name)
			}
		}
	}
	if len(words) > 0 && 4*len(words) < len(l.names) {
		return fmt.Sprintf("most nodes are numbers, but %.40q is taken for one too", words[0])
	}
	inFirstEdge := func(v int32) bool { return v < 2 }
	if untitled && len(words) > 0 && len(l.From) > 1 && !slices.ContainsFunc(l.From[1:], inFirstEdge) && !slices.ContainsFunc(l.To[1:], inFirstEdge) {
		return fmt.Sprintf("%.40q is taken for a node; if the first row is a title, say -header", l.names[0])
	}
	return ""
}

const headingEnd = `[ _]?(node)?[ _]?(id)?$`

var (
	fromHeading   = regexp.MustCompile(`(?i)^(source|src|from|origin|start|(node|vertex|id|user)[ _]?[1a])` + headingEnd)
	toHeading     = regexp.MustCompile(`(?i)^(target|dst|dest|destination|to|end|(node|vertex|id|user)[ _]?[2b])` + headingEnd)
	weightHeading = regexp.MustCompile(`(?i)^weights?$`)
)

// columns says where an edge's parts stand in a row, from 0.
type columns struct{ from, to, weight int }

func find(r rows.Row, heading *regexp.Regexp) int {
	return slices.IndexFunc(r.Fields, heading.MatchString)
}

// columnsOf follows a title's well-known headings. The weights are otherwise in the first column after both nodes.
func columnsOf(title rows.Row, width int) columns {
	c := columns{find(title, fromHeading), find(title, toHeading), find(title, weightHeading)}
	if c.from < 0 || c.to < 0 || len(title.Fields) != width { // as in "Trips from Oslo to Rome"
		return columns{0, 1, 2}
	} else if c.weight < 0 {
		c.weight = max(c.from, c.to) + 1
	}
	return c
}

// countTitles takes for titles the rows down to one of well-known headings, or else words that stand above numbers.
func countTitles(top []rows.Row, header bool) int {
	for i, r := range top {
		from, to := find(r, fromHeading), find(r, toHeading)
		if from < 0 || to < 0 || max(from, to) >= len(top[len(top)-1].Fields) {
			continue
		}
		// Nodes may have such names too, but then other edges have them.
		if recurs(top, r, from, to) {
			continue
		}
		if !slices.ContainsFunc(top[:i], func(above rows.Row) bool { return isEdge(top, above) }) {
			return i + 1
		}
		log.Printf("line %d is taken for an edge, since edges stand above it; if all down to it are titles, say -titles %d", r.Line, i+1)
		break
	}
	numbered := slices.IndexFunc(top, func(r rows.Row) bool { return !r.IsTitle() })
	if numbered > 0 && !slices.ContainsFunc(top[numbered:], namesWord) {
		return numbered
	}
	if header {
		return 1
	}
	return 0
}

// recurs reports whether another row has either of two fields of r.
func recurs(top []rows.Row, r rows.Row, i, j int) bool {
	return slices.ContainsFunc(top, func(other rows.Row) bool {
		return other.Line != r.Line && (slices.Contains(other.Fields, r.Fields[i]) || slices.Contains(other.Fields, r.Fields[j]))
	})
}

// isEdge reports whether r begins with two numbers, or is as wide as the last row and shares a node with another.
func isEdge(top []rows.Row, r rows.Row) bool {
	return len(r.Fields) > 1 && (!namesWord(r) || len(r.Fields) == len(top[len(top)-1].Fields) && recurs(top, r, 0, 1))
}

func namesWord(r rows.Row) bool {
	_, first := r.Number(0)
	_, second := r.Number(1)
	return len(r.Fields) > 1 && (first != nil || second != nil)
}
