package nearest

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/internal/command/commandtest"
	"github.com/weft-gpu/weft/internal/lib/libtest"
)

func TestMain(m *testing.M) { libtest.Main(m) }

// A shape's elements are whole numbers from offset up, so every distance is exact, and many tie.
type shape struct {
	vectors, queries, dim, k, lists int
	offset                          float32
}

func (c shape) draw(random *rand.Rand, n int) []float32 {
	values := make([]float32, n*c.dim)
	for i := range values {
		values[i] = c.offset + float32(random.IntN(40))
	}
	return values
}

// bruteForce looks only at the vectors that are allowed.
func bruteForce(query, vectors []float32, k int, allowed func(id int) bool) (best []Neighbour) {
	for id := range len(vectors) / len(query) {
		n := Neighbour{ID: int32(id)}
		for i, x := range query {
			n.Squared += (x - vectors[id*len(query)+i]) * (x - vectors[id*len(query)+i])
		}
		if allowed(id) && (len(best) < k || n.Squared < best[k-1].Squared) {
			best = append(best, n)
			slices.SortStableFunc(best, func(a, b Neighbour) int { return cmp.Compare(a.Squared, b.Squared) })
			best = best[:min(k, len(best))]
		}
	}
	for len(best) < k {
		best = append(best, Neighbour{None, math.MaxFloat32})
	}
	return best
}

func (c shape) check(t *testing.T, dev *weft.Device) {
	s, random := dev.NewStream(), rand.New(rand.NewPCG(1, 2))
	defer s.Close()
	hostVectors, hostQueries := c.draw(random, c.vectors), c.draw(random, c.queries)
	vectors, queries := Vectors{weft.Upload(s, hostVectors), c.dim}, Vectors{weft.Upload(s, hostQueries), c.dim}
	found := weft.Make[Neighbour](s, c.queries*c.k)
	compare := func(what string, allowed func(q, id int) bool) {
		got := libtest.Download(t, s, found)
		for q := 0; q < c.queries; q += 1 + c.queries/100 {
			want := bruteForce(hostQueries[q*c.dim:][:c.dim], hostVectors, c.k, func(id int) bool { return allowed(q, id) })
			if !slices.Equal(got[q*c.k:][:c.k], want) {
				t.Fatalf("%+v, %s: query %d gets %v, want %v", c, what, q, got[q*c.k:][:c.k], want)
			}
		}
	}
	Exact(s, found, queries, vectors)
	compare("exact", func(int, int) bool { return true })
	if c.lists == 0 {
		return
	}

	centres, assigned := Seeds(s, vectors, c.lists, random), weft.Make[Neighbour](s, c.vectors)
	Exact(s, assigned, vectors, centres)
	index, err := NewIndex(s, centres, vectors, assigned)
	const probes = 2
	if err = cmp.Or(err, index.Search(s, found, queries, probes)); err != nil {
		t.Fatal(err)
	}
	defer free(index, centres.Data)
	probed := weft.Make[Neighbour](s, c.queries*probes)
	Exact(s, probed, queries, centres)
	lists, visits := libtest.Download(t, s, assigned), libtest.Download(t, s, probed)
	compare("IVF", func(q, id int) bool {
		return slices.ContainsFunc(visits[q*probes:][:probes], func(n Neighbour) bool { return n.ID == lists[id].ID })
	})
}

func TestTinySearch(t *testing.T) {
	libtest.EachKept(t, shape{vectors: 12, queries: 2, dim: 3, k: 9, lists: 4}.check)
}

func TestAgreesWithBruteForce(t *testing.T) {
	commandtest.EachFast(t, func(t *testing.T, dev *weft.Device) {
		for _, c := range []shape{
			{vectors: 1, queries: 1, dim: 1, k: 2, lists: 1},
			{vectors: 1500, queries: 150, dim: 70, k: 45, lists: 5},
			{vectors: 900, queries: 20, dim: 2, k: 10, lists: 30, offset: 1e6}, // the product alone would have no correct digit
			{vectors: 100, queries: 5, dim: 1, k: 3, lists: 60},                // more lists than distinct vectors
			{vectors: 300, queries: 150, dim: 70, k: 1},
			{vectors: 200, queries: 20, dim: 2, k: 1, offset: 1e6},
		} {
			c.check(t, dev)
		}
	})
}

func TestInPieces(t *testing.T) {
	defer func(old int) { mostScratch = old }(mostScratch)
	mostScratch = 1 << 12
	commandtest.EachFast(t, shape{vectors: 700, queries: queriesAtOnce + 50, dim: 2, k: 4}.check)
	commandtest.EachFast(t, shape{vectors: 700, queries: 50, dim: 2, k: 4, lists: 9}.check)
}

func TestRecentre(t *testing.T) {
	libtest.EachKept(t, func(t *testing.T, dev *weft.Device) {
		s := dev.NewStream()
		defer s.Close()
		vectors := Vectors{weft.Upload(s, []float32{0, 0, 10, 10, 2, 4, 12, 20}), 2}
		centres, assigned := Vectors{weft.Upload(s, []float32{1, 1, -50, 7, 11, 11}), 2}, weft.Make[Neighbour](s, 4)
		Exact(s, assigned, vectors, centres)
		Recentre(s, centres, vectors, assigned)
		if got, want := libtest.Download(t, s, centres.Data), []float32{1, 2, -50, 7, 11, 15}; !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	})
}
