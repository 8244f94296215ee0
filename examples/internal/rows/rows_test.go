package rows_test

import (
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/weft-gpu/weft/examples/internal/rows"
)

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "t.txt")
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("1\t2.5\r\n-3\t40\r\n")
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"plain":           "1 2.5\n-3 40",
		"aligned":         "   1\t 2.5  \n  -3    40\n",
		"crlf and mark":   "\ufeff1,2.5\r\n-3,40\r\n\x1a",
		"aligned by tabs": "1\t\t2.5\n-3\t40\n",
		"returns":         "1|2.5\r-3|40\r",
		"utf-16":          wide,
		"comments":        "# a, b; c\n\n1 2.5 # first, best\n% x\n// y\n \n-3 40\n",
		"titles":          "Run 7\n\nx, y\n1, 2.5\n-3, 40\n",
		"spreadsheet":     "sep=;\nResults;;\n;;\nx;y;\n1;2,5;\n-3;40;\n;;\n",
		"quotes":          "\"x, m\",\"y\"\n\"1\",\"2,5\"\n\"-3\",\"40\"\n",
		"tabs and comma":  "1\t2,5\n-3\t40\n",
		"spellings":       "+1. .25D+01\n−3 4E1\n",
	} {
		got, err := rows.Read(save(t, text))
		if err != nil || got.Width != 2 || !slices.Equal(got.Values, []float64{1, 2.5, -3, 40}) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestNamesAndLines(t *testing.T) {
	got, err := rows.Read(save(t, "Title\r\nspot price\trate\r\n\r\n"+strings.Repeat("1\t2\r\n", 5000)+"3\t4\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Equal(got.Names, []string{"spot price", "rate"}) || got.Lines[5000] != 5004 || !slices.Equal(got.Row(5000), []float64{3, 4}) {
		t.Errorf("names %q, and the last of %d rows is on line %d", got.Names, got.Len(), got.Lines[got.Len()-1])
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                     "has no rows of numbers",
		"a b\n":                "has no rows of numbers",
		"1 2\n\n3\n":           "t.txt:3: the row has 1 numbers, but that on line 1 has 2",
		"1 2\n3 x\n":           `t.txt:2: "x" in column 2 is not a number`,
		"1O 2\n3 4\n":          `t.txt:1: "1O" in column 1 is not a number`,
		",2\n3,4\n":            "t.txt:1: column 1 is empty",
		"1\t2\t3\n4\t\t6\n":    "t.txt:2: column 2 is empty",
		"1 NaN\n":              "is not a finite number",
		"1 1e999\n":            "is not a finite number",
		"1\t1,234\n":           "has a comma",
		"1,5;2,5\n1.234;2,5\n": "t.txt:2: \"1.234\" in column 1 has a point",
		"1\x00 \x002\x00":      "is not text",
	} {
		if _, err := rows.Read(save(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func TestDoubtsAreVoiced(t *testing.T) {
	var said strings.Builder
	log.SetOutput(&said)
	defer log.SetOutput(os.Stderr)
	for text, want := range map[string]string{
		"1,2\n#3,4\n#5,6\n":              `t.txt:2: "#3,4" is taken for a comment`,
		"0,1,2\n5,6,7\n":                 "t.txt:1: 0, 1, 2 and so on are taken for data",
		"NA,NA\n1,2\n":                   `t.txt:1: "NA NA" is taken for a title`,
		"1.200;7\n35;5.400\n":            "the point in 1.200 is taken for a decimal point",
		"# x y\n#note\n1.200;0.5\n3;4\n": "",
	} {
		said.Reset()
		_, err := rows.Read(save(t, text))
		if got := said.String(); err != nil || !strings.Contains(got, want) || strings.Count(got, "\n") != min(len(want), 1) {
			t.Errorf("%q: got %v and the log %q, want %q", text, err, got, want)
		}
	}
}

func TestHashWithinALine(t *testing.T) {
	for text, want := range map[string]string{
		"a,Flat # 4\nb,c\n":                    "a|Flat # 4/b|c/",
		"Flat # 4,a\nCalle 12 # 5,b\n":         "Flat # 4|a/Calle 12 # 5|b/",
		"a;12 # 4;5\nb;c;6\nd;e;7\n":           "a|12 # 4|5/b|c|6/d|e|7/",
		"a\t# of b\tc\n1\t2\t3\n":              "a|# of b|c/1|2|3/",
		"a,x {} y\n":                           "a|x {} y/",
		"Flat # 4,5 # a note\nb,20% # more\n":  "Flat # 4|5/b|20%/",
		"a,b\nc,d\ne,f # first, best\n":        "a|b/c|d/e|f/",
		"a,\"b # c\" # a note\n":               "a|b # c/",
		"1\t2\t# a note\n3\t4\n":               "1|2/3|4/",
		"1 2 # first, best\n":                  "1|2/",
		"a b {'w': 1} # first, best\nb c {}\n": "a|b/b|c/",
	} {
		got := ""
		err := rows.Each(save(t, text), func(r rows.Row) error {
			got += strings.Join(r.Fields, "|") + "/"
			return nil
		})
		if err != nil || got != want {
			t.Errorf("%q: got %q and %v, want %q", text, got, err, want)
		}
	}
}
