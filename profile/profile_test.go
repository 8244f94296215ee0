package profile_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/assemble"
	"github.com/weft-gpu/weft/internal/record"
	"github.com/weft-gpu/weft/internal/trace"
	"github.com/weft-gpu/weft/profile"
	"github.com/weft-gpu/weft/wefttest"
)

func TestALaunchHasItsShapeStackTimesAndCounts(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		s := dev.NewStream()
		x := weft.Make[float32](s, 256)
		var line int
		r := recordOn(dev, func() {
			line = nextLine()
			launchRotate(s, weft.Grid(weft.Dim{X: 4}, weft.Dim{X: 64}), x, 100)
			launchScale(s, weft.Over(256), x, 2)
			must(t, s.Sync())
		})
		e := only(t, r, trace.Launch, "rotate")
		k := r.Kernel(e.Kernel)
		if k.Grid != [3]int{4, 1, 1} || k.Block != [3]int{64, 1, 1} || k.SharedBytes < 400 || path.Base(k.Source.File) != "kernels_test.go" {
			t.Errorf("got kernel %+v", k)
		}
		if top := r.Stack(e.Stack)[0]; path.Base(top.File) != "profile_test.go" || top.Line != line {
			t.Errorf("got stack %v, want line %d first", r.Stack(e.Stack), line)
		}
		if isGPU(dev) != (k.Registers > 0 && k.Occupancy.Limiter != "") {
			t.Errorf("got %d registers and occupancy %+v", k.Registers, k.Occupancy)
		}
		next, wait := only(t, r, trace.Launch, "scale"), only(t, r, trace.HostWait, "Sync")
		if e.Run.Start < e.Call.Start || e.Run.Length() <= 0 || next.Run.Start < e.Run.End || wait.Call.End+slack < next.Run.End {
			t.Errorf("the times are out of order: %+v, %+v, %+v", e, next, wait)
		}
		if k := r.Kernel(next.Kernel); k.Estimate == nil || k.Estimate.Float32 != 256 || k.Estimate.LoadBytes != 1024 {
			t.Errorf("got estimate %+v (%s)", k.Estimate, k.NoEstimate)
		}

		interpreted := dev.Name() == "debug" || dev.Name() == "sim"
		if notes := strings.Join(r.Notes, " "); strings.Contains(notes, "are not a GPU's") != interpreted || (r.Devices[0].Ceilings.Memory == 0) != interpreted {
			t.Errorf("got ceilings %+v and notes %q", r.Devices[0].Ceilings, notes)
		}
		if dev.Name() == "debug" {
			return
		}
		i := slices.IndexFunc(r.Events, func(e trace.Event) bool { return e.Kind == trace.Compile && strings.HasPrefix(e.Name, "rotate") })
		if i < 0 || r.Events[i].Call.End > e.Run.Start || r.Events[i].Stack != e.Stack {
			t.Errorf("want a compile before the run, with its stack, in %+v", r.Events)
		}
	})
}

// slack is how far a GPU's clock may be from the host's.
const slack = 50 * time.Microsecond

func TestEveryKindOfWorkIsRecorded(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		const n, bytes = 1 << 19, 4 << 19
		a, b := dev.NewStream(), dev.NewStream()
		r := recordOn(dev, func() {
			x, pinned := weft.Upload(a, make([]float32, n)), weft.MakePinned[float32](a, n)
			host, err := pinned.Host()
			must(t, err)
			around := profile.BeginOn(a, "around")
			weft.Clear(a, x)
			a.Callback(func() error { time.Sleep(time.Millisecond); return nil })
			weft.Copy(a, pinned, x)
			around.End()
			b.Wait(a.Record())
			weft.CopyStrided(b, x, weft.Strides{Y: 8}, x.Slice(64, 128), weft.Strides{}, 4, 2)
			must(t, weft.CopyOut(b, host, x))
			weft.CopyIn(b, x.Slice(0, 4), host[:4])
			_, err = weft.Download(b, x.Slice(0, 2))
			must(t, errors.Join(err, weft.Load(b, x.Slice(0, 1), strings.NewReader("four")), b.Record().Sync()))
			x.Free()
			defer pinned.Free()
		})
		for name, want := range map[string]trace.Event{
			"Upload":      {Site: trace.Site{Direction: trace.ToDevice, Pageable: true}, Bytes: bytes},
			"Copy":        {Site: trace.Site{Direction: trace.ToHost}, Bytes: bytes},
			"CopyStrided": {Site: trace.Site{Direction: trace.OnDevice}, Bytes: 32},
			"CopyOut":     {Site: trace.Site{Direction: trace.ToHost}, Bytes: bytes},
			"CopyIn":      {Site: trace.Site{Direction: trace.ToDevice}, Bytes: 16},
			"Download":    {Site: trace.Site{Direction: trace.ToHost, Pageable: true}, Bytes: 8},
			"Load":        {Site: trace.Site{Direction: trace.ToDevice}, Bytes: 4},
		} {
			if e := only(t, r, trace.Copy, name); e.Direction != want.Direction || e.Pageable != want.Pageable || e.Bytes != want.Bytes || e.Run == (trace.Span{}) {
				t.Errorf("got %+v, want %+v", e, want)
			}
		}
		if e := only(t, r, trace.Allocate, "MakePinned"); e.Bytes != bytes || len(find(r, trace.Free, "Free")) != 2 {
			t.Errorf("got %+v and frees %+v", e, find(r, trace.Free, "Free"))
		}
		around, cleared, callback := only(t, r, trace.Range, "around"), only(t, r, trace.Clear, "Clear"), only(t, r, trace.Callback, "Callback")
		copied, wait := only(t, r, trace.Copy, "Copy"), only(t, r, trace.StreamWait, "Wait")
		if around.Run.Start > cleared.Run.Start || around.Run.End < copied.Run.End || callback.Run.Length() < time.Millisecond ||
			copied.Run.Start < callback.Run.End || only(t, r, trace.Copy, "CopyStrided").Run.Start+slack < copied.Run.End {
			t.Errorf("the times are out of order: %+v", r.Events)
		}
		if only(t, r, trace.HostWait, "Event.Sync").Stream != wait.Stream || wait.Stream == copied.Stream || len(r.Streams) != 2 {
			t.Errorf("the streams are wrong: %+v", r.Events)
		}
	})
}

func TestGraphsAreRecordedWhenTheyRun(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		s := dev.NewStream()
		x := weft.Upload(s, []float32{1})
		r := recordOn(dev, func() {
			g, err := s.Capture(func(s *weft.Stream) {
				defer profile.BeginOn(s, "capturing").End()
				launchScale(s, weft.Over(1), x, 2)
				launchScale(s, weft.Over(1), x, 3)
				if node := s.LastNode(); node != 1 {
					t.Errorf("the second launch is node %d", node)
				}
			})
			must(t, err)
			defer g.Close()
			g.Launch(s)
			s.Callback(func() error { return nil }) // the next one waits in a backlog
			g.Launch(s)
			if got, err := weft.Download(s, x); err != nil || got[0] != 36 {
				t.Errorf("got %v, %v, want 36", got, err)
			}
		})
		graphs, nodes := find(r, trace.GraphLaunch, "Graph.Launch"), find(r, trace.Launch, "scale")
		timedWhole := len(graphs) == 2 && graphs[0].Run.Length() > 0 && graphs[1].Run.Length() > 0 && len(nodes) == 0
		timedByNode := len(graphs) == 2 && graphs[0].Run == trace.Span{} && len(nodes) == 4 && nodes[0].InGraph
		if timedWhole != hasGraphs(dev) || timedByNode == hasGraphs(dev) || only(t, r, trace.Range, "capturing").Run != (trace.Span{}) {
			t.Errorf("got %+v", r.Events)
		}
		if closes := find(r, trace.HostWait, "Close"); len(closes) > 0 {
			t.Errorf("the program closes no stream, and the recording has %+v", closes)
		}
		if isGPU := r.Devices[0].GPU; isGPU == dev.Properties().Software {
			t.Errorf("whether the recording takes %s for a GPU is %t", dev.Name(), isGPU)
		}
	})
}

func TestRecordingChangesNoError(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		fail := func() (errs []string) {
			s := dev.NewStream()
			x := weft.Make[float32](s, 1)
			defer x.Free()
			for _, work := range []func(){
				func() { launchSpin(s, weft.Over(2), x, 1) },
				func() { launchRotate(s, weft.Grid(weft.Dim{X: 1}, weft.Dim{X: 1}), x, 1<<20) },
				func() {
					s.Callback(func() error { return nil })
					launchRotate(s, weft.Grid(weft.Dim{X: 1}, weft.Dim{X: 1}), x, 1<<20)
				},
				func() { s.Callback(s.Sync); weft.Clear(s, x) },
				func() { weft.Make[byte](s, 1<<50) },
			} {
				work()
				errs = append(errs, fmt.Sprint(s.Sync()))
				s.Reset()
			}
			around := profile.BeginOn(s, "closing")
			err := s.Close()
			around.End()
			launchScale(s, weft.Over(1), x, 1)
			return append(errs, fmt.Sprint(err, s.Sync()))
		}
		want := fail()
		var got []string
		r := recordOn(dev, func() { got = fail() })
		if !slices.Equal(got, want) || slices.Contains(want, "<nil>") {
			t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
		only(t, r, trace.Launch, "spin")
		if skipped := slices.Concat(find(r, trace.Clear, "Clear"), find(r, trace.Launch, "scale")); len(skipped) > 0 {
			t.Errorf("work that never ran is recorded: %+v", skipped)
		}
		if notes := strings.Join(r.Notes, " "); strings.Contains(notes, "had not ended") {
			t.Error(notes)
		}
	})
}

// The goroutines that serve a stream are still at work when its wait returns.
func TestARangeThatEndsAfterAWaitIsRecorded(t *testing.T) {
	dev, err := weft.OpenNamed("debug")
	must(t, err)
	defer dev.Close()
	s := dev.NewStream()
	x := weft.Make[float32](s, 1)
	for i := range 200 {
		recorder := record.Start()
		around := profile.BeginOn(s, "around")
		switch weft.Clear(s, x); i % 3 {
		case 0:
			s.Callback(func() error { return nil })
			fallthrough
		case 1:
			must(t, s.Sync())
		default:
			_, err := weft.Download(s, x)
			must(t, err)
		}
		if around.End(); recorder.Stop().Unfinished != 0 {
			t.Fatalf("round %d has lost its range", i)
		}
	}
}

func TestRecordingsComeAndGoUnderLoad(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		const workers, turns = 4, 60
		whole := profile.Start(dev)
		var working sync.WaitGroup
		for range workers {
			working.Go(func() {
				s := dev.NewStream()
				x := weft.Upload(s, []float32{1})
				for i := range turns {
					around := profile.BeginOn(s, "turn")
					launchScale(s, weft.Over(1), x, 2)
					if i%20 == 0 {
						s.Callback(func() error { profile.Start().Stop(); return nil })
					}
					around.End()
				}
				if got, err := weft.Download(s, x); errors.Join(err, s.Close()) != nil || got[0] != 1<<turns {
					t.Errorf("got %v, %v", got, err)
				}
			})
		}
		working.Wait()
		must(t, dev.Close())
		r := whole.Stop().Recording()
		if launches, ranges := len(find(r, trace.Launch, "scale")), len(find(r, trace.Range, "turn")); launches != workers*turns || ranges != launches {
			t.Errorf("got %d launches and %d ranges, want %d", launches, ranges, workers*turns)
		}
	})
}

func TestOnlyTheNamedDevicesAreRecorded(t *testing.T) {
	one := open(t, "debug")
	some, all := profile.Start(one), profile.Start()
	profile.Begin("unfinished")
	for _, dev := range []*weft.Device{one, open(t, "debug"), open(t, "sim")} {
		must(t, dev.NewStream().Sync())
	}
	for want, recorder := range map[int]*profile.Recorder{1: some, 3: all} {
		r := recorder.Stop().Recording()
		if len(find(r, trace.HostWait, "Sync")) != want || !strings.Contains(strings.Join(r.Notes, " "), "left out: 1 in all") {
			t.Errorf("want %d waits in %+v, and a note in %q", want, r.Events, r.Notes)
		}
	}
}

func TestArgumentsThatChangeTheWorkKeepLaunchesApart(t *testing.T) {
	dev := open(t, "debug")
	s := dev.NewStream()
	x := weft.Make[float32](s, 64)
	r := recordOn(dev, func() {
		for i := range 20 {
			launchSpin(s, weft.Over(32), x, 10+i%2*10)
			launchScale(s, weft.Over(32), x.Slice(0, 32+i), float32(i))
		}
		must(t, s.Sync())
	})
	var got []string
	for _, k := range r.Kernels {
		got = append(got, fmt.Sprint(k.Name, " ", k.Estimate.Float32))
	}
	if want := []string{"spin 640", "scale 32", "spin 1280"}; !slices.Equal(got, want) {
		t.Errorf("got kernels %q, want %q", got, want)
	}
}

func TestEachFormatIsWritten(t *testing.T) {
	recorder := profile.Start()
	profile.Begin("decode").End()
	p := recorder.Stop()
	for want, write := range map[string]func(io.Writer) error{"decode": p.WriteTable, `"decode"`: p.WriteTrace, "\x1f\x8b": p.WritePprof, "<html": p.WriteHTML} {
		var out bytes.Buffer
		if err := write(&out); err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("got %v and %.200q, want %q", err, &out, want)
		}
	}
}

func TestRangesAllocateNothingWhenOff(t *testing.T) {
	s := open(t, "debug").NewStream()
	if n := testing.AllocsPerRun(100, func() { profile.Begin("host").End(); profile.BeginOn(s, "stream").End() }); n != 0 {
		t.Errorf("got %v allocations", n)
	}
}

func exitAfterWaiting() {
	dev, err := weft.Open()
	if err != nil {
		panic(err)
	}
	a, b := dev.NewStream(), dev.NewStream()
	x := weft.Make[float32](a, 32)
	for range 100 {
		launchScale(a, weft.Over(32), x, 2)
	}
	b.Wait(a.Record())
	if b.Sync() == nil {
		os.Exit(3)
	}
}

func TestAnExitLosesNothingThatWasWaitedFor(t *testing.T) {
	wefttest.Each(t, func(t *testing.T, dev *weft.Device) {
		dir := t.TempDir()
		if out, err := child(t, "exit", []string{record.FolderVariable + "=" + dir, "WEFT_DEVICE=" + dev.Name()}); fmt.Sprint(err) != "exit status 3" {
			t.Fatalf("%v\n%s", err, out)
		}
		logs, err := record.ReadFolder(dir)
		must(t, err)
		r := assemble.Recording(slices.Concat(logs, logs)...) // as if two processes had run
		launches := find(r, trace.Launch, "scale")
		if len(launches) != 200 || len(r.Streams) != 4 || len(r.Kernels) != 1 || r.Kernels[0].Estimate == nil || launches[199].Run.Length() <= 0 {
			t.Errorf("got %d launches, %d streams and kernels %+v", len(launches), len(r.Streams), r.Kernels)
		}
		if !slices.Equal(summed(r.Totals), summed(trace.Sum(r.Events))) {
			t.Errorf("the totals %+v are not those of the events", r.Totals)
		}
	})
}

func summed(totals []trace.Total) (texts []string) {
	for _, t := range totals {
		texts = append(texts, fmt.Sprint(t))
	}
	slices.Sort(texts)
	return texts
}
