package source

import (
	"bytes"
	"go/scanner"
	"go/token"
)

// CodeLines returns the lines of the Go text on which a token starts, counted from 0. Comments and
// the semicolons that Go inserts at the ends of lines are not tokens here.
func CodeLines(text []byte) []int {
	var lines []int
	for s := newScanner(text); s.next(); {
		if len(lines) == 0 || lines[len(lines)-1] != s.line {
			if !s.automatic() {
				lines = append(lines, s.line)
			}
		}
	}
	return lines
}

// tokens steps through Go text, skipping comments.
type tokens struct {
	tok    token.Token
	lit    string
	line   int // from 0, and unaffected by //line directives
	offset int

	text    []byte
	file    *token.File
	scanner scanner.Scanner
}

func newScanner(text []byte) *tokens {
	s := &tokens{text: text, file: token.NewFileSet().AddFile("", -1, len(text))}
	s.scanner.Init(s.file, text, nil, 0)
	return s
}

func (s *tokens) next() bool {
	var pos token.Pos
	pos, s.tok, s.lit = s.scanner.Scan()
	offset := s.file.Offset(pos)
	s.line += bytes.Count(s.text[s.offset:offset], []byte{'\n'})
	s.offset = offset
	return s.tok != token.EOF
}

// automatic reports whether the token is a semicolon that the text does not hold.
func (s *tokens) automatic() bool { return s.tok == token.SEMICOLON && s.lit != ";" }
