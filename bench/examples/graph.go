package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/examples/graph/network"
)

func init() {
	cases = append(cases,
		benchmark{"graph/bfs", onGraph(22, bfsContest)},
		benchmark{"graph/pagerank", onGraph(22, pageRankContest)},
		benchmark{"graph/components", onGraph(22, componentsContest)},
		benchmark{"graph/triangles", onGraph(20, trianglesContest)},
	)
}

// kronecker draws the Graph 500 benchmark's kind of graph: 2^scale nodes in random order, and 16 edges for each.
func kronecker(scale int) network.Edges {
	random := rand.New(rand.NewPCG(1, 2))
	edges, names := network.Edges{Nodes: 1 << scale}, random.Perm(1<<scale)
	quadrant := [100]uint8{} // with the chances 0.57, 0.19, 0.19 and 0.05
	for i := range quadrant {
		quadrant[i] = uint8(max(0, i-38) / 19)
	}
	const parts = 16
	edges.From, edges.To = make([]int32, parts<<scale), make([]int32, parts<<scale)
	var drawing sync.WaitGroup
	for part := range parts {
		drawing.Go(func() {
			source := rand.NewPCG(uint64(part), 3)
			for i := part << scale; i < (part+1)<<scale; i++ {
				u, v := 0, 0
				for range scale {
					q := int(quadrant[source.Uint64()%uint64(len(quadrant))])
					u, v = u<<1|q>>1, v<<1|q&1
				}
				edges.From[i], edges.To[i] = int32(names[u]), int32(names[v])
			}
		})
	}
	drawing.Wait()
	return edges
}

// onGraph times neither side's building of its adjacency lists.
func onGraph(scale int, job func(e *env, g *network.Graph, args map[string]any, source int32) contest) func(*env) (contest, error) {
	return func(e *env) (contest, error) {
		edges := kronecker(e.size(scale, 8))
		g, err := network.New(e.s, edges)
		if err != nil {
			return contest{}, err
		}
		distinct, _, err := g.Size(e.s)
		c := job(e, g, map[string]any{"nodes": g.Nodes, "tails": hostArray(edges.From), "heads": hostArray(edges.To)}, edges.From[0])
		c.about = fmt.Sprintf("a Kronecker graph of %d nodes and %d edges%s", g.Nodes, distinct, c.about)
		c.work, c.unit = max(c.work, 1)*float64(distinct), "edges"
		return c, err
	}
}

// sameAs checks each of Weft's results against the peer's in its place.
func sameAs[T element](e *env, theirs *results, name string, ours weft.Slice[T], equal func(a, b T) bool) error {
	got, err := weft.Download(e.s, ours)
	if err != nil {
		return err
	}
	for i, want := range result[T](theirs, name, len(got)) {
		if !equal(got[i], want) {
			return fmt.Errorf("%s[%d] is %v, and to the peer %v", name, i, got[i], want)
		}
	}
	return nil
}

func identical[T comparable](a, b T) bool { return a == b }

func closeTo[T float32 | float64](relative float64) func(a, b T) bool {
	return func(a, b T) bool { return math.Abs(float64(a-b)) <= relative*math.Abs(float64(b)) }
}

func bfsContest(e *env, g *network.Graph, args map[string]any, source int32) contest {
	depths := weft.Make[int32](e.s, g.Nodes)
	args["source"] = source
	return contest{
		ours:  func() error { return g.Depths(e.s, depths, source) },
		peers: []peer{{name: "CuPy's cuSPARSE", function: "graph.depths", args: args}},
		check: func(theirs *results) error { return sameAs(e, theirs, "depths", depths, identical) },
	}
}

func pageRankContest(e *env, g *network.Graph, args map[string]any, _ int32) contest {
	const steps, damping = 20, 0.85
	walk := g.NewWalk(e.s, damping)
	args["steps"], args["damping"] = steps, damping
	return contest{
		about: fmt.Sprintf(", %d steps in float64", steps),
		ours: func() error {
			walk.Restart(e.s)
			for range steps {
				walk.Step(e.s)
			}
			return nil
		},
		peers: []peer{{name: "CuPy's cuSPARSE", function: "graph.ranks", args: args}},
		check: func(theirs *results) error { return sameAs(e, theirs, "ranks", walk.Ranks, closeTo[float64](1e-9)) },
		work:  steps,
	}
}

func componentsContest(e *env, g *network.Graph, args map[string]any, _ int32) contest {
	labels := weft.Make[int32](e.s, g.Nodes)
	return contest{
		ours: func() error {
			g.Components(e.s, labels)
			return nil
		},
		peers: []peer{{name: "CuPy's arrays", function: "graph.components", args: args}},
		check: func(theirs *results) error { return sameAs(e, theirs, "labels", labels, identical) },
	}
}

func trianglesContest(e *env, g *network.Graph, args map[string]any, _ int32) contest {
	var count int
	return contest{
		ours: func() (err error) {
			count, err = g.Triangles(e.s)
			return err
		},
		peers: []peer{
			{name: "CuPy's arrays", function: "graph.triangles_by_wedges", args: args},
			{name: "CuPy's ElementwiseKernel", function: "graph.triangles_by_merging", args: args, gpuOnly: true},
		},
		check: func(theirs *results) error {
			if want := result[int64](theirs, "triangles", 1)[0]; int64(count) != want {
				return fmt.Errorf("there are %d triangles, and to the peer %d", count, want)
			}
			return nil
		},
	}
}
