package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weft-gpu/weft/examples/internal/command/commandtest"
	"github.com/weft-gpu/weft/examples/internal/rows"
	"github.com/weft-gpu/weft/internal/lib/libtest"
	"github.com/weft-gpu/weft/internal/npy"
)

func TestMain(m *testing.M) { commandtest.Main(m, main) }

func mustRead(t *testing.T, path string) *rows.Table {
	t.Helper()
	table, err := rows.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// trueIDs is brute force, on vectors whose last column is their id.
func trueIDs(vectors *rows.Table, query []float64, k int) (ids []float64) {
	all := make([][2]float64, vectors.Len())
	for i := range all {
		for j, x := range query {
			all[i][0] += (x - vectors.Row(i)[j]) * (x - vectors.Row(i)[j])
		}
		all[i][1] = vectors.Row(i)[len(query)]
	}
	slices.SortStableFunc(all, func(a, b [2]float64) int { return cmp.Compare(a[0], b[0]) })
	for _, near := range all[:k] {
		ids = append(ids, near[1])
	}
	return ids
}

func TestSIFT(t *testing.T) {
	if testing.Short() {
		t.Skip("the set is too large for sim")
	}
	vectorFile, queryFile := libtest.Data(t, "vectors/sift-dataset-5k.tsv"), libtest.Data(t, "vectors/sift-query-3.tsv")
	vectors, queries, output := mustRead(t, vectorFile), mustRead(t, queryFile), filepath.Join(t.TempDir(), "found.csv")
	hits := func(query func(id float64) []float64, checked int, args ...string) (out string, share float64) {
		out, status, err := commandtest.Run(t, append(args, "-o", output)...)
		if err != nil {
			t.Fatal(err, status)
		}
		found := mustRead(t, output)
		for q := range checked {
			want := trueIDs(vectors, query(found.Row(10 * q)[0]), 10)
			for rank := range 10 {
				if slices.Contains(want, found.Row(10*q + rank)[2]) {
					share++
				}
			}
		}
		return out, share / float64(10*checked)
	}

	out, share := hits(func(id float64) []float64 { return queries.Row(int(id)) }, 3, vectorFile, queryFile)
	commandtest.Expect(t, out, "5000, with 128 elements")
	if share != 1 || !regexp.MustCompile(`recall@10 (0\.9[5-9]|1).*\n\n`).MatchString(out) {
		t.Errorf("the exact search has a recall of %v, and prints:\n%s", share, out)
	}
	if out, share = hits(func(id float64) []float64 { return vectors.Row(int(id) - 100001)[:128] }, 100, vectorFile, "-probes", "16"); !(share >= 0.95) {
		t.Errorf("IVF has a recall of %v, and prints:\n%s", share, out)
	}
}

func TestClusters(t *testing.T) {
	var text strings.Builder
	for i := range 12 {
		fmt.Fprintf(&text, "p%d %d %d\n", i, 1000*(i%3), 2*(i/6))
	}
	output := filepath.Join(t.TempDir(), "clusters.csv")
	out, status, err := commandtest.Run(t, commandtest.Save(t, "v.txt", text.String()), "-lists", "3", "-k", "3", "-clusters", output)
	if err != nil {
		t.Fatal(err, status)
	}
	commandtest.Expect(t, out, "with a mean squared distance of 1\n", "recall@3 1.000 with 1 of 3", "query p1: p1 (0) p4 (0) p7 (2)\n")
	if saved, _ := os.ReadFile(output); !regexp.MustCompile(`^id,cluster,distance\n(p\d+,[012],1\n){12}$`).Match(saved) {
		t.Errorf("the clusters are\n%s", saved)
	}
}

func TestFiles(t *testing.T) {
	want := []float32{1, 2.5, -3, 40}
	var fvecs, single, double, transposed bytes.Buffer
	two := math.Float32frombits(2)
	singles, _ := binary.Append(nil, binary.LittleEndian, want)
	doubles, _ := binary.Append(nil, binary.LittleEndian, []float64{1, 2.5, -3, 40})
	byColumns, _ := binary.Append(nil, binary.LittleEndian, []float32{1, -3, 2.5, 40})
	if err := cmp.Or(
		npy.Write(&transposed, npy.Array{DType: npy.Float32, Shape: []int{2, 2}, Data: byColumns}),
		binary.Write(&fvecs, binary.LittleEndian, []float32{two, 1, 2.5, two, -3, 40}),
		npy.Write(&single, npy.Array{DType: npy.Float32, Shape: []int{2, 2}, Data: singles}),
		npy.Write(&double, npy.Array{DType: npy.Float64, Shape: []int{2, 2}, Data: doubles}),
	); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ name, text, idColumn, secondID string }{
		{"v.fvecs", fvecs.String(), "auto", "1"},
		{"v.npy", single.String(), "auto", "1"},
		{"v.npy", double.String(), "auto", "1"},
		{"v.npy", strings.Replace(transposed.String(), "False", "True ", 1), "auto", "1"},
		{"v.csv", "\ufeffPoints\r\nx;y\r\n1;2,5\r\n-3;40\r\n", "auto", "1"},
		{"v.csv", "x,y,user id\n1,2.5,70\n-3,40,9007199254740993\n", "auto", "9007199254740993"},
		{"v.csv", ",0,1\n5,1,2.5\n7,-3,40\n", "auto", "7"},
		{"v.txt", "the 1 2.5\nof -3 40\n", "auto", "of"},
		{"v.txt", "8 1 2.5\n4 -3 40\n", "first", "4"},
	} {
		d, err := readVectors(commandtest.Save(t, c.name, c.text), c.idColumn, 0)
		if err != nil || d.dim != 2 || !slices.Equal(d.values, want) || d.id(1) != c.secondID {
			t.Errorf("%q: got %v, %v", c.text, d, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	good := commandtest.Save(t, "good", "1 2\n3 4\n")
	file := func(text string) string { return commandtest.Save(t, "v", text) }
	array := func(header string) string { return commandtest.Save(t, "v.npy", "\x93NUMPY\x01\x00\x76\x00"+header) }
	for want, args := range map[string][]string{
		"no whole header":               {array("{'descr': '<f4'")},
		"and has {'descr': '<i8'":       {array("{'descr': '<i8', 'shape': (1, 1)}\n12345678")},
		"4 bytes follow its header":     {array("{'descr': '<f8', 'shape': (999999999, 999999999)}\n1234")},
		"must have from 1":              {file("# nothing\n")},
		"v:2: the row has 1 fields":     {file("1 2\n3\n")},
		`v:3: "NaN" in column 2`:        {file("1 2\n3 4\n5 NaN\n")},
		`v:1: "1,234" in column 1`:      {file("1,234\t2\n3,456\t4\n")},
		"v:1: column 2 is empty":        {file("a,,3\nb,5,6\nc,8,9\n")},
		`v:1: "NA" in column 3`:         {file("a,1,NA\nb,5,6\nc,8,9\n")},
		`v:2: "null" in column 2`:       {file("x,y,z\nnull,null,null\n4,5,6\n")},
		`v:1: "?" in column 1`:          {file("?,2,a\n4,5,b\n7,8,c\n")},
		`v:1: "a" is taken for a title`: {file("a,,\nb,5,6\n"), "-lists", "3"},
		"vector 1 has 1e+20":            {file("1 2\n3 1e20\n")},
		"2 elements, and the queries 3": {good, file("1 2 3\n")},
		"is cut short":                  {commandtest.Save(t, "v.fvecs", "\xff\xff\xff\x7f1234")},
		"only 2 vectors":                {good, "-lists", "3"},
		"-k 1025":                       {"-k", strconv.Itoa(mostNeighbours + 1)},
		"would replace the input":       {good, "-clusters", good},
	} {
		commandtest.Refuses(t, want, args...)
	}
}
