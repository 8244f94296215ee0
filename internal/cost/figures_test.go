package cost_test

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/cost"
	"github.com/weft-gpu/weft/internal/finding"
)

func report(t *testing.T, launches ...*cost.Figures) string {
	t.Helper()
	var encoded []json.RawMessage
	for _, f := range launches {
		one, err := json.Marshal(f)
		if err != nil {
			t.Fatal(err)
		}
		encoded = append(encoded, one)
	}
	var out strings.Builder
	if err := cost.Report(&out, encoded, nil, nil); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextbookFigures(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f := analyse(t, c.launch)
			loads, stores := total(f, "load", false), total(f, "store", false)
			in, out := total(f, "load", true), total(f, "store", true)
			got := figures{
				loads.Taken / max(loads.Requests, 1), stores.Taken / stores.Requests,
				(in.Taken - in.Least + out.Taken - out.Least) / max(in.Requests+out.Requests, 1),
			}
			text := report(t, f)
			t.Log(text)
			if !got.near(c.want, 0.002) {
				t.Errorf("got %+v, want %+v", got, c.want)
			}
			if !strings.Contains(text, c.advice) || c.advice == "" && strings.Contains(text, "remedy") {
				t.Errorf("want the advice %q", c.advice)
			}
		})
	}
}

func TestLanesMeetAgainInEachTurn(t *testing.T) {
	const threads = 64
	starts, wantRequests, wantSectors := []int32{0}, 0, 0
	ends := make([]bool, length)
	for i := range int32(threads) {
		starts = append(starts, starts[i]+i*i%23+1)
		ends[starts[i+1]-1] = true
	}
	for warp := range threads / 32 {
		for turn := range int32(23) {
			sectors := map[int32]bool{}
			for lane := 32 * warp; lane < 32*(warp+1); lane++ {
				if i := starts[lane] + turn; i < starts[lane+1]-1 && i%3 != 0 {
					sectors[i/8] = true
				}
			}
			wantRequests, wantSectors = wantRequests+min(len(sectors), 1), wantSectors+len(sectors)
		}
	}
	f := analyse(t, func(s *weft.Stream) {
		launchRowSums(s, weft.Over(threads), floats(s, threads), floats(s, length), weft.Upload(s, starts), weft.Upload(s, ends))
	})
	var got cost.Access
	for _, l := range f.Lines {
		if len(l.Accesses) > 0 && l.Accesses[0].Memory == "values" {
			got = l.Accesses[0]
		}
	}
	if got.Requests != float64(wantRequests) || got.Taken != float64(wantSectors) {
		t.Errorf("got %+v, want %d requests for %d sectors", got, wantRequests, wantSectors)
	}
	if text := report(t, f); !strings.Contains(text, "until its last lane leaves") {
		t.Errorf("no advice on the loop in:\n%s", text)
	}
}

func TestReportSumsLaunches(t *testing.T) {
	stride := func(n, stride int) *cost.Figures {
		return analyse(t, func(s *weft.Stream) { launchStrided(s, weft.Over(n), floats(s, n), floats(s, n*stride), stride) })
	}
	text := strings.Join(strings.Fields(report(t, stride(1<<16, 1), stride(1<<16, 3))), " ")
	for _, want := range []string{
		"kernel strided: 2 launches, 512 blocks, scaled from a sample of 256", "kernels_test.go:18 load src 4096 32.0 8.0 sectors, least 4.0",
		"kernels_test.go:18: uncoalesced: load src", "3 elements (12 bytes) apart", "1 slow line in 1 kernel",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("want %q in: %s", want, text)
		}
	}
	if err := cost.Report(io.Discard, []json.RawMessage{[]byte("[")}, nil, nil); err == nil {
		t.Error("damaged figures pass")
	}
}

func TestSimPassesFiguresAndRunsOnce(t *testing.T) {
	dir := t.TempDir()
	for _, setting := range (finding.Settings{Perf: true, Dir: dir}).Environ() {
		name, value, _ := strings.Cut(setting, "=")
		t.Setenv(name, value)
	}
	dev, err := weft.OpenNamed("sim")
	if err != nil {
		t.Fatal(err)
	}
	defer dev.Close()
	s := dev.NewStream()
	x, flags := weft.Upload(s, []float32{1, 2, 3}), weft.Make[int32](s, 64)
	launchGridStride(s, weft.Grid(weft.Dim{X: 1}, weft.Dim{X: 2}), x)
	launchChain(s, inARow, flags)
	if got, err := weft.Download(s, x); err != nil || !slices.Equal(got, []float32{2, 4, 6}) {
		t.Errorf("got %v and %v", got, err)
	}
	summary, err := finding.Read(dir)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = cost.Report(&out, summary.Figures, nil, nil)
	// Each block of the chain sees what the one before has stored, so none is left out.
	if text := out.String(); err != nil || !strings.Contains(text, "in 2 kernels") || strings.Contains(text, "left out") {
		t.Errorf("got %v and:\n%s", err, text)
	}
}

func TestAdviceNamesTheRealCause(t *testing.T) {
	const n = 1 << 10
	text := report(t, analyse(t, func(s *weft.Stream) { launchEitherSlice(s, weft.Over(n), floats(s, n), floats(s, n), floats(s, n)) }))
	if !strings.Contains(text, "lanes use different slices") {
		t.Errorf("lanes that choose between slices get:\n%s", text)
	}
	text = report(t, analyse(t, func(s *weft.Stream) { launchEvenLanes(s, weft.Over(n), floats(s, n)) }))
	if strings.Contains(text, "uncoalesced") {
		t.Errorf("the gaps that idle lanes leave get:\n%s", text)
	}
	f := analyse(t, func(s *weft.Stream) { launchThroughHelper(s, weft.Over(n), floats(s, n), floats(s, 32*n)) })
	last := f.Lines[len(f.Lines)-1]
	if text = report(t, f); !strings.Contains(text, fmt.Sprintf("called from %s:%d\n", last.File, last.Line)) {
		t.Errorf("a helper's slow call gets:\n%s", text)
	}
}
