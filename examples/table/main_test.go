package main

import (
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/internal/command/commandtest"
	"github.com/weft-gpu/weft/internal/lib/libtest"
	"github.com/weft-gpu/weft/internal/pythontest"
)

func TestMain(m *testing.M) { commandtest.Main(m, main) }

func query(dev *weft.Device, args ...string) (string, error) {
	var out strings.Builder
	o, err := parse(flag.NewFlagSet("", flag.ContinueOnError), args)
	if err == nil {
		err = run(&out, io.Discard, dev, o)
	}
	return out.String(), err
}

func expect(t *testing.T, dev *weft.Device, want string, args ...string) {
	t.Helper()
	if got, err := query(dev, args...); err != nil || got != want {
		t.Errorf("%q: got %v and\n%s\nwant\n%s", args, err, got, want)
	}
}

const (
	sales = "city,shop,price\nOslo,1,2.5\nLima,2,\nOslo,1,4\n,3,8\nBern,,16\n"
	shops = "shop,owner\n1,Ann\n2,Bo\n1,Cy\n"
)

func TestSmallTables(t *testing.T) {
	left, right := commandtest.Save(t, "sales.csv", sales), commandtest.Save(t, "shops.csv", shops)
	empty := commandtest.Save(t, "empty.csv", "shop,owner\n")
	libtest.EachKept(t, func(t *testing.T, dev *weft.Device) {
		expect(t, dev, "owner,count,mean(price),max(city)\nAnn,2,3.25,Oslo\nBo,1,,Lima\nCy,2,3.25,Oslo\n,1,8,\n",
			left, "-join", right, "-left", "-where", "price != 16", "-group", "owner", "-agg", "count, mean(price), max(city)", "-nulls")
		expect(t, dev, "city,shop,price,owner\n", left, "-join", empty)
		expect(t, dev, "shop,owner\n", right, "-join", empty)
		expect(t, dev, "count,sum(price),min(shop)\n0,0,\n", left, "-where", "shop > 9", "-agg", "count,sum(price),min(shop)")
		expect(t, dev, "shop,owner,count\n", empty, "-where", "shop > 9", "-group", "shop,owner")
	})
}

func TestComparisonsAtTheLimits(t *testing.T) {
	file := commandtest.Save(t, "n.csv", "n\n-9223372036854775808\n-1\n0\n9223372036854775807\n")
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		for where, want := range map[string]string{
			"n < -9223372036854775808": "0", "n <= -9223372036854775808": "1", "n > 9223372036854775807": "0", "n >= 9223372036854775807": "1",
			"n < 1e30": "4", "n >= 1e30": "0", "n > -1e30": "4", "n <= -inf": "0", "n != -1e30": "4",
			"n > -0.5": "2", "n < -0.5": "2", "n = -0.5": "0", "n <> 0.0": "3", "n >= -1.0": "3",
		} {
			expect(t, dev, "count\n"+want+"\n", file, "-where", where, "-agg", "count")
		}
	})
}

// sameField allows for sums in another order, and for pandas's floats in a column of integers with nulls.
func sameField(got, want string) bool {
	if _, err := strconv.ParseInt(want, 10, 64); err == nil || got == want {
		return got == want
	}
	x, errX := strconv.ParseFloat(got, 64)
	y, errY := strconv.ParseFloat(want, 64)
	return errX == nil && errY == nil && (x == y || math.Abs(x-y) <= 1e-11*max(1, min(math.Abs(x), math.Abs(y))))
}

func TestAgreesWithPandas(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	dir := t.TempDir()
	var cases []struct {
		Args    []string
		Records [][]string
	}
	if err := json.Unmarshal(pythontest.Run(t, []string{"pandas", "pyarrow"}, "testdata/reference.py", dir), &cases); err != nil || len(cases) == 0 {
		t.Fatal(len(cases), "cases, and", err)
	}
	t.Chdir(dir)
	out, status, _ := commandtest.Run(t, "waits.parquet")
	commandtest.Expect(t, out+status, "wait\n90\n", "whole numbers of ms")
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		for _, c := range cases {
			out, err := query(dev, c.Args...)
			got, _ := csv.NewReader(strings.NewReader(out)).ReadAll()
			if err != nil || len(got) != len(c.Records) {
				t.Errorf("%q: got %v and %d records, want %d", c.Args, err, len(got), len(c.Records))
				continue
			}
			for i, want := range c.Records {
				if !slices.EqualFunc(got[i], want, sameField) {
					t.Errorf("%q: record %d is %q, want %q", c.Args, i, got[i], want)
					break
				}
			}
		}

		whole, err := os.ReadFile("places.parquet")
		if err != nil {
			t.Fatal(err)
		}
		for name, damaged := range map[string]string{"cut": string(whole[:len(whole)/2]), "spoilt": "PAR1" + strings.Repeat("\xff", 200) + string(whole[204:])} {
			if _, err := query(dev, commandtest.Save(t, name, damaged)); err == nil || !strings.Contains(err.Error(), name) {
				t.Errorf("a file that is %s gives %v", name, err)
			}
		}
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		for _, text := range []string{
			"\ufeff" + strings.ReplaceAll(sales, "\n", "\r\n") + "\r\n",
			"sep=;\nSales;;\n;;\n" + strings.NewReplacer(",", ";", ".", ",").Replace(sales) + ";;\n",
			"# made by hand, 2020\nThe \"best\" sales\n\n" + strings.Replace(sales, "Lima", "# a note\nLima", 1),
			strings.ReplaceAll(sales, ",", "\t"),
			strings.ReplaceAll(sales, ",", " , "),
			strings.NewReplacer("\n", ",\n", "Oslo", `"Oslo"`, "2,", "2,NA").Replace(sales),
		} {
			expect(t, dev, sales, commandtest.Save(t, "t.csv", text))
		}
		for _, text := range []string{
			"film,genres\nA,x|y\nB,x|z\nC,y\n", "full name\nAnn Lee\n", "colour,n\n#fff,1\n", "code\n12D3\n4d2\n", "id\n12345678901234567890123\n12345678901234567890124\n",
		} {
			expect(t, dev, text, commandtest.Save(t, "t.csv", text))
		}
		expect(t, dev, "Unnamed: 0,a,a.1\n0,\"5'10\"\"\",2\n", commandtest.Save(t, "t.csv", ",a,a\n0,5'10\",2\n"))
	})
}

func TestHeaders(t *testing.T) {
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		for text, want := range map[string]string{
			"a,b\nx,y,\nz,w,\n":               "a,b\nx,y\nz,w\n",
			"Sales,2020\na,b,c\nx,y,\nz,w,\n": "a,b,c\nx,y,\nz,w,\n",
			"name\nAnn Lee\nBo Ek\n":          "name\nAnn Lee\nBo Ek\n",
			"full name\nAnn\nBo\n":            "full name\nAnn\nBo\n",
			"address\n1 High St\n2 Low Rd\n":  "address\n1 High St\n2 Low Rd\n",
			"# a long note\nfrom to\nx  y \n": "from,to\nx,y\n",
			"Sales\ncity n\nOslo 1.5D+03\n":   "city,n\nOslo,1500\n",
		} {
			expect(t, dev, want, commandtest.Save(t, "t.txt", text))
		}
	})
}

func TestComparisonsByMeaning(t *testing.T) {
	file := commandtest.Save(t, "t.csv", `ok,day,when,wait,"a, b"
True,2024-03-14,2024-03-14T00:30:00+01:00,2 days 00:00:00,"x, y=1"
FALSE,2024-10-02 00:00:00,2024-03-14 10:00:00Z,10 days 00:00:00,z
true,9999-12-31,2024-03-13T23:59:59.5Z,-1 days +23:00:00,z
,,,,
,,,0:01:30,
`)
	libtest.EachKept(t, func(t *testing.T, dev *weft.Device) {
		for where, want := range map[string]string{
			"ok = true": "2", "ok = 0": "1", "ok != yes": "2",
			"day = 2024-10-02": "1", "day = '2024-03-14 00:00'": "1", "day > 2024/4/1": "2", "day < 2024-10": "1", "day <= 2 Oct 2024": "2", "day >= '2025'": "1",
			"when >= 2024-03-14": "2", "when < 2024-03-14T00:00Z": "2", "when = 2024-03-14 10:00": "1",
			"wait > 3 days": "1", "wait = 48h": "1", "wait = 90s": "1", "wait = -1:00": "1",
			"a, b = 'x, y=1'": "1",
		} {
			expect(t, dev, "count\n"+want+"\n", file, "-where", where, "-agg", "count")
		}
	})
}

func TestRemarks(t *testing.T) {
	for _, c := range []struct{ text, args, want string }{
		{"Sales,,\n" + sales, "-", `line 1 is taken for a title: "Sales"`},
		{"name\nAnn Lee\n", "-", "each line is taken for one field"},
		{"colour,n\n#fff\n#eee,1\n", "-", "line 2 is taken for a comment"},
		{"wait\n2 days\n10 days\n", "-", "min and max order as text"},
		{sales, "- -where city=Oslo,Lima", `never has the text "Oslo,Lima"`},
		{sales, "- -join -", "standard input can be read only once"},
	} {
		_, status, _ := commandtest.Pipe(t, c.text, strings.Fields(c.args)...)
		commandtest.Expect(t, status, c.want)
	}
}

func TestAsAUser(t *testing.T) {
	good, output := commandtest.Save(t, "sales.csv", sales), filepath.Join(t.TempDir(), "out.csv")
	_, status, err := commandtest.Run(t, good, "-group", "city", "-o", output)
	if got, _ := os.ReadFile(output); err != nil || string(got) != "city,count\nBern,1\nLima,1\nOslo,2\n" {
		t.Errorf("got %v, %s and\n%s", err, status, got)
	}
	file := func(text string) string { return commandtest.Save(t, "t.csv", text) }
	var packed strings.Builder
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, "PAR1")
	w.Close()
	for want, args := range map[string][]string{
		"a file is missing":                   {},
		"no row of column names":              {file("\n")},
		"neither Parquet nor text":            {file("a\x00b")},
		"line 4 has 1 fields":                 {file("Title\na,b\n1,2\n3\n4,5\n")},
		"line 3: a quote is never closed":     {file("a,b\n1,2\n3,\"x\n4,5\n")},
		`since "$4" in row 3 is not a number`: {file("a\n1\n2\n$4\n"), "-agg", "sum(a)"},
		"there are city, shop, price":         {good, "-group", "town"},
		`"x" is none`:                         {good, "-where", "price > x"},
		"put 5 in quotes":                     {good, "-where", "city > 5"},
		"repeat the flag":                     {good, "-where", "city = Oslo and shop = 1"},
		`"median(price)" is neither`:          {good, "-agg", "median(price)"},
		"one has numbers, and the other text": {good, "-join", good, "-on", "city=shop"},
		"sum(a) is about 1.8e+19":             {file("a\n9000000000000000000\n9000000000000000000\n"), "-agg", "sum(a)"},
		"write 3/14/2024 as 2024-03-14":       {file("d\n2024-05-01\n"), "-where", "d > 3/14/2024"},
		"both be written as 2024-03-14":       {file("d\n5/1/2024\n"), "-where", "d > 2024-03-14"},
		`has dates, but also "soon"`:          {file("d\n2024-05-01\nsoon\n"), "-where", "d > 2024-03-14"},
		"has durations, so write 90 as":       {file("d\n0:01:30\n"), "-where", "d > 90"},
		"has booleans, so write ture as":      {file("b\nTrue\n"), "-where", "b = ture"},
		"it takes one condition":              {good, "-where", "city = 'Oslo', shop = 1"},
		"line 3 has 2 fields":                 {file("id,n,m\n#101,1,2\n#102,1\n#103,4,5\n")},
		"line 3 has 1 fields":                 {commandtest.Save(t, "t.txt", "a b\n1 2\n3\n4 5\n")},
		"Parquet inside gzip":                 {commandtest.Save(t, "p.parquet.gz", packed.String())},
		"has dates such as 5/1/2024":          {file("d\n5/1/2024\n"), "-where", "d > 3/14/2024"},
		"line 3 is taken for a row":           {file("a,b\n1,2\n# so far, so good\n3,4\n"), "-agg", "sum(b)"},
		"the list is empty":                   {good, "-group", ""},
		"share no column":                     {good, "-join", file("a\n1\n")},
		"would replace the input":             {file(shops), "-join", good, "-o", good},
	} {
		commandtest.Refuses(t, want, args...)
	}
}

func TestJoinThatExplodes(t *testing.T) {
	file := commandtest.Save(t, "t.csv", "a\n"+strings.Repeat("1\n", 50_000))
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		if _, err := query(dev, file, "-join", file); err == nil || !strings.Contains(err.Error(), "2500000000 rows") {
			t.Errorf("got %v", err)
		}
	})
}
