package source

import (
	"go/token"
	"strings"
)

// Decl is a function, a method, or one spec of an import, const, type or var declaration.
type Decl struct {
	// Names has the declared identifiers, "Type.method" for a method, and "import path" for an import.
	Names []string
	// Offset is where the func keyword or the spec starts.
	Offset int
	// Lines has the file's line, from 1, for each line of code: see [CodeLines].
	Lines []int
	// Hash covers the tokens, the line breaks between them and a kernel's directive. For a constant
	// it also covers what its group adds: a repeated expression, and the value of iota.
	// Generated files store it, so its definition never changes.
	Hash uint64
}

// Decls splits a Go file into its declarations. It expects a file that compiles.
func Decls(text []byte) []Decl {
	s := splitter{tokens: newTokens(text)}
	for s.tok != token.EOF {
		switch keyword := s.tok; keyword {
		case token.FUNC:
			s.function()
		case token.IMPORT, token.CONST, token.TYPE, token.VAR:
			s.next()
			s.specs(keyword)
		default:
			s.next()
		}
	}
	return s.decls
}

type splitter struct {
	*tokens
	decls []Decl
	// Of the declaration being read:
	decl  Decl
	depth int
	iota  bool
}

func (s *splitter) begin(keyword token.Token) {
	s.decl = Decl{Offset: s.offset, Hash: mix(hashStart, keyword.String())}
	s.depth, s.iota = 0, false
}

// take adds the current token to the declaration and moves on.
func (s *splitter) take() {
	if s.startsLine || len(s.decl.Lines) == 0 {
		s.decl.Lines = append(s.decl.Lines, s.line+1)
		s.decl.Hash = mix(s.decl.Hash, "\n")
	}
	if s.tok.IsLiteral() {
		s.decl.Hash = mix(s.decl.Hash, s.lit)
	} else {
		s.decl.Hash = mix(s.decl.Hash, s.tok.String())
	}
	switch s.tok {
	case token.LPAREN, token.LBRACK, token.LBRACE:
		s.depth++
	case token.RPAREN, token.RBRACK, token.RBRACE:
		s.depth--
	case token.IDENT:
		s.iota = s.iota || s.lit == "iota"
	}
	s.next()
}

func (s *splitter) atEnd() bool {
	return s.tok == token.EOF || s.depth == 0 && (s.tok == token.SEMICOLON || s.tok == token.RPAREN)
}

func (s *splitter) function() {
	s.begin(token.FUNC)
	s.decl.Hash = mix(s.decl.Hash, s.directive)
	s.take()
	receiver, inTypeParams := "", false
	for s.tok != token.EOF && (s.tok == token.LPAREN || s.depth > 0) {
		if inTypeParams = inTypeParams || s.tok == token.LBRACK; s.tok == token.IDENT && !inTypeParams {
			receiver = s.lit + "."
		}
		s.take()
	}
	s.decl.Names = []string{receiver + s.lit}
	for !s.atEnd() {
		s.take()
	}
	s.decls = append(s.decls, s.decl)
}

func (s *splitter) specs(keyword token.Token) {
	grouped := s.tok == token.LPAREN
	if grouped {
		s.next()
	}
	var repeated uint64 // the hash of the last constant with an expression
	var usesIota bool
	for index := 0; s.tok != token.RPAREN && s.tok != token.EOF; index++ {
		s.begin(keyword)
		s.names(keyword)
		implicit := s.atEnd()
		for !s.atEnd() {
			s.take()
		}
		if keyword == token.CONST {
			if implicit {
				s.decl.Hash = mixNumber(s.decl.Hash, repeated)
			} else {
				repeated, usesIota = s.decl.Hash, s.iota
			}
			if usesIota {
				s.decl.Hash = mixNumber(s.decl.Hash, uint64(index))
			}
		}
		s.decls = append(s.decls, s.decl)
		if !grouped {
			return
		}
		if s.tok == token.SEMICOLON {
			s.next()
		}
	}
}

func (s *splitter) names(keyword token.Token) {
	if keyword == token.IMPORT {
		if s.tok != token.STRING {
			s.take()
		}
		s.decl.Names = []string{"import " + strings.Trim(s.lit, "\"`")}
		return
	}
	for s.tok == token.IDENT {
		s.decl.Names = append(s.decl.Names, s.lit)
		if s.take(); s.tok != token.COMMA {
			return
		}
		s.take()
	}
}

// The hash is FNV-1a, written out because hash.Hash would allocate for each token.
const (
	hashStart = 14695981039346656037
	hashPrime = 1099511628211
)

// mix adds s and a separator to the hash h.
func mix(h uint64, s string) uint64 {
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * hashPrime
	}
	return h * hashPrime
}

func mixNumber(h, n uint64) uint64 {
	for range 8 {
		h, n = (h^n&0xff)*hashPrime, n>>8
	}
	return h
}
