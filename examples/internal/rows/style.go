package rows

import (
	"encoding/csv"
	"regexp"
	"slices"
	"strings"
)

// A style is how one file writes its rows.
type style struct {
	separator    rune // ' ' stands for any run of blanks
	decimalComma bool
	width        int // the commonest number of fields
}

// Separator returns the one of tab, semicolon, bar and comma that cuts most lines into the same number of fields,
// and of equals the first. It returns a space unless half of the lines have one of them outside quotes.
func Separator(lines []string) rune {
	best, mostAlike := ' ', 0
	for _, separator := range "\t;|," {
		having, alike, linesWith := 0, 0, map[int]int{}
		for _, line := range lines {
			if n := countUnquoted(line, separator); n > 0 {
				linesWith[n]++
				having, alike = having+1, max(alike, linesWith[n])
			}
		}
		if 2*having >= len(lines) && alike > mostAlike {
			best, mostAlike = separator, alike
		}
	}
	return best
}

func countUnquoted(line string, separator rune) (n int) {
	quoted := false
	for _, c := range line {
		if quoted = quoted != (c == '"'); c == separator && !quoted {
			n++
		}
	}
	return n
}

func styleOf(sample []string) *style {
	s := &style{separator: ' '}
	bare := make([]string, len(sample))
	for i, line := range sample {
		bare[i], _ = s.withoutNote(line)
	}
	if s.separator = Separator(bare); s.separator == ' ' && !isPlainNumbers(strings.Join(bare, " ")) {
		// What looks like a note may hold the separators, as in "Flat # 4,Oslo".
		if other := Separator(sample); !slices.ContainsFunc(sample, func(line string) bool { return countUnquoted(line, other) == 0 }) {
			s.separator = other
		}
	}
	var fields []string
	width, linesOf := 0, map[int]int{}
	for _, line := range sample {
		line, _ = s.withoutNote(line)
		more, _ := s.split(line) // Rows reports the error, in its turn
		fields = append(fields, more...)
		if linesOf[len(more)]++; linesOf[len(more)] > linesOf[width] {
			width = len(more)
		}
	}
	s.width = width
	s.decimalComma = DecimalComma(fields, s.separator)
	return s
}

var (
	attributes = regexp.MustCompile(` \{('.*)?\}$`) // which NetworkX writes after an edge
	amount     = regexp.MustCompile(`^[-+−]?[\d.,]+([eEdD][-+]?\d+)? ?%?$`)
)

// withoutNote drops a comment that follows a row, and an edge's attributes. hashed says that a " # " is left in a field.
func (s *style) withoutNote(line string) (_ string, hashed bool) {
	for i := 1; i < len(line)-1; i++ {
		if line[i] != '#' || line[i+1] != ' ' || line[i-1] != ' ' && line[i-1] != '\t' || strings.Count(line[:i], `"`)%2 != 0 {
			continue
		}
		if before := strings.TrimRight(line[:i], " \t"); s.endsRow(before, line) {
			line = before
			break
		}
		hashed = true
	}
	if strings.HasSuffix(line, "}") {
		if at := attributes.FindStringIndex(line); at != nil && strings.Count(line[:at[0]], `"`)%2 == 0 {
			line = line[:at[0]]
		}
	}
	return line, hashed
}

// endsRow reports whether the part of a line before a # is all of its row. Unless blanks separate the fields, one may
// be "Flat # 4". The file's width then decides, or else whether the field before the # is plainly whole.
func (s *style) endsRow(before, line string) bool {
	if s.separator == ' ' {
		return true
	}
	cut, _ := s.split(before)
	whole, _ := s.split(line)
	if len(cut) < len(whole) && (len(cut) == s.width || len(whole) == s.width) {
		return len(cut) == s.width
	}
	return len(cut) == 0 || strings.HasSuffix(before, `"`) || amount.MatchString(cut[len(cut)-1])
}

func (s *style) split(line string) ([]string, error) {
	var fields []string
	switch {
	case strings.Contains(line, `"`):
		if s.separator == ' ' {
			line = strings.TrimSpace(strings.ReplaceAll(line, "\t", " "))
		}
		r := csv.NewReader(strings.NewReader(line))
		r.Comma, r.TrimLeadingSpace, r.LazyQuotes = s.separator, s.separator != '\t', true
		var err error
		if fields, err = r.Read(); err != nil {
			return nil, err
		}
	case s.separator == ' ', s.separator == '\t' && (!strings.Contains(line, "\t") || isPlainNumbers(line) && !s.hasEmptyCell(line)):
		return strings.Fields(line), nil // editors mix tabs and spaces
	default:
		fields = strings.Split(line, string(s.separator))
	}
	for i := range fields {
		fields[i] = strings.TrimSpace(fields[i])
	}
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	return slices.Clip(fields), nil
}

// hasEmptyCell tells a missing number from tabs that only align the numbers.
func (s *style) hasEmptyCell(line string) bool {
	return strings.Count(line, "\t")+1 == s.width && len(strings.Fields(line)) < s.width
}

func isPlainNumbers(line string) bool { return strings.Trim(line, "0123456789+-.eE \t") == "" }
