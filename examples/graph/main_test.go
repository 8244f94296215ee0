package main

import (
	"bytes"
	"compress/gzip"
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/internal/command/commandtest"
	"github.com/weft-gpu/weft/internal/lib/libtest"
	"github.com/weft-gpu/weft/internal/pythontest"
)

func TestMain(m *testing.M) { commandtest.Main(m, main) }

func graph(dev *weft.Device, args ...string) (string, error) {
	var out strings.Builder
	o, err := parse(flag.NewFlagSet("", flag.ContinueOnError), args)
	if err == nil {
		err = run(&out, io.Discard, dev, o)
	}
	return out.String(), err
}

// kite is two triangles that share an edge, a tail, and an edge apart.
const kite = "1 2\n1 3\n2 3\n2 4\n3 4\n4 5\n8 9\n"

var kiteFindings = []string{"nodes       7\n", "from 1: 5 nodes reached, depth 3, levels 1 2 1 1\n", "components  2, of sizes 5 2\n", "triangles   2\n"}

func TestSmallGraph(t *testing.T) {
	libtest.EachKept(t, func(t *testing.T, dev *weft.Device) {
		out, err := graph(dev, commandtest.Save(t, "g.txt", kite+"2 1\n1 2\n5 5\n"), "-damping", "0.5", "-top", "7")
		if err != nil {
			t.Fatal(err)
		}
		commandtest.Expect(t, out, append(kiteFindings, "8, of which 1 are self-loops; 2 repeats", "0.14285714  8\n")...)

		// A path's frontier is always small, so the search pushes.
		var path strings.Builder
		for v := range 40 {
			fmt.Fprintln(&path, v, v+1, 2)
		}
		if out, err = graph(dev, commandtest.Save(t, "g.txt", path.String()), "-directed", "-weighted", "-source", "30", "-damping", "0"); err != nil {
			t.Fatal(err)
		}
		commandtest.Expect(t, out, "11 nodes reached, depth 10", "0.02439024  0\n", "components  1, of sizes 41\n", "triangles   0\n")
	})
}

// untidy has hubs, repeats, both directions, self-loops, weights of zero, and many components.
func untidy(random *rand.Rand, name func(int) string) string {
	var text strings.Builder
	for i := range 3000 {
		u, v := int(600*math.Pow(random.Float64(), 3)), int(600*math.Pow(random.Float64(), 3))
		if i%10 == 9 {
			u = 550 + random.IntN(500)
			v = u + random.IntN(4)
		}
		fmt.Fprintln(&text, name(u), name(v), float64(random.IntN(8))/2)
	}
	return text.String()
}

type reference struct {
	Edges, Loops, Triangles int
	Depths                  map[string]int
	Ranks                   map[string]float64
	Components              map[string]string
}

func TestAgreesWithNetworkX(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds")
	}
	random := rand.New(rand.NewPCG(1, 2))
	sparseID := func(v int) string { return strconv.Itoa(v*v*7919_000_003 + 1<<60) }
	word := func(v int) string { return fmt.Sprintf("é%x", v) }
	files := []string{
		commandtest.Save(t, "plain", untidy(random, sparseID)), commandtest.Save(t, "weighted", untidy(random, word)),
		commandtest.Save(t, "directed", untidy(random, word)), commandtest.Save(t, "directed weighted", untidy(random, strconv.Itoa)),
	}
	var wants []reference
	if err := json.Unmarshal(pythontest.Run(t, []string{"networkx", "scipy"}, append([]string{"testdata/reference.py"}, files...)...), &wants); err != nil {
		t.Fatal(err)
	}
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		for i, file := range files {
			want, name, output := wants[i], filepath.Base(file), filepath.Join(t.TempDir(), "nodes.csv")
			out, err := graph(dev, file, "-o", output, fmt.Sprint("-directed=", strings.Contains(name, "directed")), fmt.Sprint("-weighted=", strings.Contains(name, "weighted")))
			if err != nil {
				t.Fatal(err)
			}
			commandtest.Expect(t, out, fmt.Sprintf("edges       %d, of which %d are", want.Edges, want.Loops), fmt.Sprintf("triangles   %d\n", want.Triangles))
			compareNodes(t, name, output, want)
		}
	})
}

func compareNodes(t *testing.T, name, path string, want reference) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(bytes.NewReader(text)).ReadAll()
	if err != nil || len(records) != 1+len(want.Ranks) {
		t.Fatalf("%s: %d records for %d nodes, %v", name, len(records), len(want.Ranks), err)
	}
	for _, r := range records[1:] {
		depth := ""
		if d, reached := want.Depths[r[0]]; reached {
			depth = strconv.Itoa(d)
		}
		rank, _ := strconv.ParseFloat(r[2], 64)
		if r[1] != depth || !(math.Abs(rank-want.Ranks[r[0]]) < 1e-9) || r[3] != want.Components[r[0]] {
			t.Fatalf("%s: got %q, want %q, %v and %s", name, r, depth, want.Ranks[r[0]], want.Components[r[0]])
		}
	}
}

// SNAP publishes the counts. The levels and the rank are NetworkX's.
func TestEgoFacebook(t *testing.T) {
	if testing.Short() {
		t.Skip("the graph is too large for sim")
	}
	out, status, err := commandtest.Run(t, libtest.Data(t, "graphs/facebook_combined.txt"))
	if err != nil {
		t.Fatal(err, status)
	}
	commandtest.Expect(t, out, "nodes       4039\n", "edges       88234,", "levels 1 347 1171 1742 519 117 142\n",
		"PageRank    0.00757457  3437\n", "components  1,", "triangles   1612010\n")
	commandtest.Expect(t, status, "88234 edges", "PageRank")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, "# SNAP\n# FromNodeId\tToNodeId\n"+strings.ReplaceAll(kite, " ", "\t"))
	w.Close()
	commas := strings.ReplaceAll(kite, " ", ",")
	named := strings.NewReplacer("2", "New York", "3", `"Paris, TX"`, "4", "start", "5", "end", "8", "x", "9", "y").Replace(commas)
	files := map[string]string{
		"gzip":           packed.String(),
		"windows":        "\ufeffSource,Target\r\n" + strings.ReplaceAll(commas, "\n", "\r\n"),
		"titles":         "Friends in 2020\n\nwho whom\n" + kite,
		"times":          strings.ReplaceAll(kite, "\n", " -1 1700000000\n"),
		"attributes":     strings.ReplaceAll(kite, "\n", " {'weight': 2, 'colour': 'red'}\n"),
		"names":          named,
		"other order":    "weight,target,source\n1,2,1\n1,3,1\n1,3,2\n1,4,2\n1,4,3\n1,5,4\n1,9,8\n",
		"sentence":       "Trips from Oslo to Rome\n" + kite,
		"names, heading": "Trips\nfrom,to\n" + named,
	}
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		for name, text := range files {
			out, err := graph(dev, commandtest.Save(t, "g", text))
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
			commandtest.Expect(t, name+"\n"+out, kiteFindings...)
		}
		out, _ := graph(dev, "-header", commandtest.Save(t, "g", "pupil,friend\n"+named))
		commandtest.Expect(t, out, kiteFindings...)
		out, _ = graph(dev, commandtest.Save(t, "g.mtx", "%%MatrixMarket matrix coordinate pattern general\n9 9 7\n"+kite))
		commandtest.Expect(t, out, "nodes       9\nedges       7,", "components  4, of sizes 5 2 1 1\n", "triangles   2\n")
	})
}

func TestMistakesAreNamed(t *testing.T) {
	good := commandtest.Save(t, "good", kite)
	file := func(text string) string { return commandtest.Save(t, "g", text) }
	for want, args := range map[string][]string{
		"a file is missing":        {},
		"no such file":             {good + "x"},
		"has no edges":             {file("# nothing\n")},
		`g:2: "3" does not name`:   {file("1 2\n3\n")},
		"is not text":              {file("1\x002")},
		"g:2: -weighted: column 3": {"-weighted", file("1 2 1\n2 3\n")},
		"g:1: a weight is -1":      {"-weighted", file("1 2 -1\n")},
		"has no such node":         {"-source", "6", good},
		"-damping NaN":             {"-damping", "NaN", good},
		"would replace the input":  {"-o", good, good},
		"this one is 2×3":          {file("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 1\n")},
		"claims 2000000000 nodes":  {file("%%MatrixMarket matrix coordinate pattern general\n2000000000 2000000000 1\n1 1\n")},
	} {
		commandtest.Refuses(t, want, args...)
	}
}

func TestDoubtsAreVoiced(t *testing.T) {
	for text, want := range map[string]string{
		kite + "4 1.0\n":                `"1" and "1.0" are taken for two nodes`,
		"a,b\nb,c # note\n":             `the # in "b,c # note" is taken for part of a field`,
		kite + "4 l\n":                  `but "l" is taken for one too`,
		"pupil friend\nann bo\nbo cy\n": "if the first row is a title, say -header",
	} {
		_, status, err := commandtest.Run(t, commandtest.Save(t, "g", text))
		if commandtest.Expect(t, status, want); err != nil {
			t.Error(err)
		}
	}
}

func TestEdgesAboveWhatLooksLikeAHeading(t *testing.T) {
	for _, c := range []struct{ text, flag, edges, remark string }{
		{"a,b\nb,c\nstart,end\nc,d\n", "", "4", "line 3 is taken for an edge"},
		{"1 2\nsource target\n3 4\n", "", "3", "say -titles 2"},
		{"1 2\nsource target\n3 4\n", "-titles=2", "1", "line 2 is taken for a title"},
		{"My friends\nfrom to\na b\n", "", "1", `line 1 is taken for a title: "My friends"; -titles`},
		{"a,b\nstart,end\nc,d\n", "-titles=0", "3", ""},
	} {
		out, status, _ := commandtest.Pipe(t, c.text, strings.Fields(c.flag+" -")...)
		commandtest.Expect(t, out+status, "edges       "+c.edges+",", c.remark)
	}
	commandtest.Refuses(t, "has no edges", "-header", commandtest.Save(t, "g", ""))
}
