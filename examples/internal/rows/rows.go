// Package rows reads tables from text files as people save them: in UTF-8 or UTF-16, with any line ends,
// comments (# % //), blank lines, a title, and tabs, semicolons, bars, commas or blanks between the fields.
//
// encoding/csv splits the lines that have quotes. It cannot do the rest: it knows no runs of blanks, and must be
// told the separator.
package rows

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weft-gpu/weft/examples/internal/command"
)

const (
	sampleLines = 200     // from which a file's style is judged
	longestLine = 1 << 24 // bytes
)

// A Row is a line that is neither blank nor a comment.
type Row struct {
	Line      int      // from 1
	Fields    []string // without quotes, blanks around them, or empty ones at the end
	Separator rune     // ' ' stands for any run of blanks

	decimalComma bool
}

// Each calls visit for every row of a file, titles included. Its errors, and visit's, name the file and the line.
func Each(path string, visit func(Row) error) error {
	f, err := Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	for r, err := range f.Rows() {
		if err != nil {
			return err
		}
		if err := visit(r); err != nil {
			return f.At(r, err)
		}
	}
	return nil
}

// A File is a text file, which may be compressed with gzip. Its Reader gives UTF-8, with no byte-order mark and
// with "\n" for every kind of line end.
type File struct {
	*bufio.Reader
	io.Closer
	Name    string // for messages
	Gzipped bool

	lines            *bufio.Scanner
	count            int    // of the lines read
	ahead            []line // read, but not yet split
	style            *style
	started, doubted bool // a row has been yielded; a comment has been pointed out
	hashed           bool // a # within a field has been pointed out
}

type line struct {
	number  int
	text    string
	comment bool // with no blank after its mark, so it may be a row
}

// Open opens a file, or standard input for "-".
func Open(path string) (*File, error) {
	f, err := command.Open(path)
	if err != nil {
		return nil, err
	}
	path = f.Name
	raw := bufio.NewReader(f)
	text := io.Reader(raw)
	magic, _ := raw.Peek(2)
	gzipped := string(magic) == "\x1f\x8b"
	if gzipped {
		if text, err = gzip.NewReader(raw); err != nil {
			f.Close()
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	file := &File{Reader: bufio.NewReaderSize(decode(text), 1<<16), Closer: f, Name: path, Gzipped: gzipped}
	file.lines = bufio.NewScanner(file.Reader)
	file.lines.Buffer(nil, longestLine)
	return file, nil
}

// At adds the file's name and r's line to an error.
func (f *File) At(r Row, err error) error { return fmt.Errorf("%s:%d: %w", f.Name, r.Line, err) }

// Rows yields the rows that no earlier loop has had. An error comes last.
func (f *File) Rows() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for {
			if len(f.ahead) == 0 {
				if err := f.readAhead(); err != nil {
					yield(Row{}, err)
					return
				} else if len(f.ahead) == 0 {
					return
				}
			}
			next := f.ahead[0]
			f.ahead = f.ahead[1:]
			text, hashed := f.style.withoutNote(next.text)
			fields, err := f.style.split(text)
			if next.comment {
				f.doubtComment(next, fields)
				continue
			}
			if hashed && !f.hashed {
				f.hashed = true
				log.Printf("%s:%d: the # in %.40q is taken for part of a field; if it begins a comment, give that a line of its own", f.Name, next.number, text)
			}
			r := Row{next.number, fields, f.style.separator, f.style.decimalComma}
			if err != nil {
				yield(r, f.At(r, err))
				return
			}
			if len(fields) == 0 {
				continue
			}
			if !f.started && f.style.separator != ' ' && len(fields) > 2 && Counts(fields) {
				log.Printf("%s:%d: 0, 1, 2 and so on are taken for data; if pandas wrote them as a heading, save with header=False", f.Name, r.Line)
			}
			if f.started = true; !yield(r, nil) {
				return
			}
		}
	}
}

// Counts reports whether the fields are 0, 1, 2 and so on, which is how pandas heads columns that have no names.
func Counts(fields []string) bool {
	for i, field := range fields {
		if field != strconv.Itoa(i) {
			return false
		}
	}
	return true
}

// doubtComment points out the first comment that may be data, such as a hashtag's row.
func (f *File) doubtComment(l line, fields []string) {
	if !f.doubted && len(fields) > 1 && len(fields) == f.style.width {
		f.doubted = true
		log.Printf("%s:%d: %.40q is taken for a comment; if such lines are rows, put their first fields in quotes", f.Name, l.number, l.text)
	}
}

func (f *File) readAhead() error {
	for rows := 0; rows < sampleLines && f.lines.Scan(); {
		f.count++
		text := f.lines.Text()
		if strings.Contains(text, "\x00") {
			return fmt.Errorf("%s is not text in UTF-8, or in UTF-16 with a byte-order mark", f.Name)
		}
		if kept := withoutComment(text); kept != "" {
			f.ahead, rows = append(f.ahead, line{f.count, kept, false}), rows+1
		} else if joinedMark.MatchString(text) {
			f.ahead = append(f.ahead, line{f.count, text, true})
		}
	}
	if err := f.lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("%s:%d: the line is longer than %d MB", f.Name, f.count+1, longestLine>>20)
	} else if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	if f.style == nil {
		var sample []string
		for _, l := range f.ahead {
			if !l.comment {
				sample = append(sample, l.text)
			}
		}
		f.style = styleOf(sample)
	}
	return nil
}

func decode(r io.Reader) io.Reader {
	return transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), new(newlines)))
}

type newlines struct{ afterReturn bool }

func (n *newlines) Reset() { n.afterReturn = false }

func (n *newlines) Transform(dst, src []byte, _ bool) (written, read int, err error) {
	for ; read < len(src); read++ {
		if written == len(dst) {
			return written, read, transform.ErrShortDst
		}
		c := src[read]
		repeated := c == '\n' && n.afterReturn
		if n.afterReturn = c == '\r'; n.afterReturn {
			c = '\n'
		}
		if !repeated {
			dst[written] = c
			written++
		}
	}
	return written, read, nil
}

// failedCell is a spreadsheet's error, such as #N/A or #DIV/0!. Its row must not vanish as a comment.
var failedCell = regexp.MustCompile(`^#(N/A|(DIV/0|VALUE|REF|NUM|NULL)!|NAME\?)`)

var joinedMark = regexp.MustCompile(`^\s*[#%][^\s#%]`)

// withoutComment empties a line that is a comment, or a spreadsheet's "sep=;". It drops the end-of-file mark of DOS.
func withoutComment(line string) string {
	line = strings.TrimRight(line, " \t\x1a")
	text := strings.TrimSpace(line)
	for _, mark := range []string{"#", "%", "//", "sep="} {
		if strings.HasPrefix(text, mark) && !failedCell.MatchString(text) {
			return ""
		}
	}
	return line
}
