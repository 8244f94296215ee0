package source

import (
	"bytes"
	"go/scanner"
	"go/token"
	"strings"
)

// Directive starts the comment that marks a kernel.
const Directive = "//weft:kernel"

// CodeLines returns the lines of the Go text on which a token starts, counted from 0. Comments and
// the semicolons that Go inserts at the ends of lines are not tokens here.
func CodeLines(text []byte) []int {
	var lines []int
	for s := newTokens(text); s.tok != token.EOF; s.next() {
		if s.startsLine {
			lines = append(lines, s.line)
		}
	}
	return lines
}

// tokens steps through Go text, skipping comments.
type tokens struct {
	tok        token.Token
	lit        string
	offset     int
	line       int    // from 0, and unaffected by //line directives
	startsLine bool   // no other token starts on this line before it
	directive  string // the kernel directive between the token before and this one

	text     []byte
	codeLine int
	file     *token.File
	scanner  scanner.Scanner
}

// newTokens returns a scanner at the first token of text.
func newTokens(text []byte) *tokens {
	s := &tokens{text: text, codeLine: -1, file: token.NewFileSet().AddFile("", -1, len(text))}
	s.scanner.Init(s.file, text, nil, scanner.ScanComments)
	s.next()
	return s
}

func (s *tokens) next() {
	var pos token.Pos
	s.directive = ""
	for {
		if pos, s.tok, s.lit = s.scanner.Scan(); s.tok != token.COMMENT {
			break
		}
		if options, ok := strings.CutPrefix(s.lit, Directive); ok {
			options, _, _ = strings.Cut(options, "//")
			s.directive += strings.Join(strings.Fields(Directive+options), " ")
		}
	}
	offset := s.file.Offset(pos)
	s.line += bytes.Count(s.text[s.offset:offset], []byte{'\n'})
	s.offset = offset
	automatic := s.tok == token.SEMICOLON && s.lit != ";"
	if s.startsLine = s.line != s.codeLine && !automatic; s.startsLine {
		s.codeLine = s.line
	}
}
