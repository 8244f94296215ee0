package compare

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weft-gpu/weft"
	_ "github.com/weft-gpu/weft/internal/conformance/exported" // for its devices
	"github.com/weft-gpu/weft/internal/randkernel"
)

// Main runs the cases as its command line says, and exits.
//
// Each core gets a process, and a new one after a mismatch: a kernel that hangs, crashes the
// compiler or kills a GPU's context then fails alone.
func Main(groups ...[]Case) {
	cases := slices.Concat(groups...)
	name := flag.String("device", "cuda", "the `device` to compare with debug")
	jobs := flag.Int("j", runtime.NumCPU(), "how many processes run kernels")
	most := flag.Int("max", 10, "stop after this many mismatches")
	timeout := flag.Duration("timeout", 30*time.Second, "the time that one kernel may take")
	seed := flag.Int64("seed", -1, "run only this seed")
	asJSON := flag.Bool("json", false, "print every kernel's result as JSON, and succeed despite mismatches")
	isWorker := flag.Bool("worker", false, "run the cases whose indices come on standard input")
	flag.Parse()
	if *isWorker {
		exit(serve(*name, cases))
	}
	if *seed >= 0 {
		cases = slices.DeleteFunc(cases, func(c Case) bool { return c.Seed != uint64(*seed) })
	}
	if len(cases) == 0 || *jobs < 1 {
		exit(errors.New("nothing to run: check -seed and -j"))
	}
	// A missing device is one error, not a mismatch for each kernel.
	dev, err := weft.OpenNamed(*name)
	if err != nil {
		exit(err)
	}
	if err := dev.Close(); err != nil {
		exit(err)
	}

	var total Tally
	distribute(cases, *jobs, worker{device: *name, timeout: *timeout}, func(r Result) bool {
		if total.Add(r); *asJSON {
			_ = json.NewEncoder(os.Stdout).Encode(r) // the reader notices what is missing
		} else if r.Mismatch != "" {
			fmt.Println(Report(r, randkernel.Generate(r.Seed)))
		}
		return total.Mismatches < *most
	})
	if !*asJSON {
		fmt.Printf("%s: %v\n", *name, total)
		if total.Mismatches > 0 {
			os.Exit(1)
		}
	}
	exit(nil)
}

func exit(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	os.Exit(0)
}

// Tally sums results.
type Tally struct{ Kernels, Launches, Panics, Flushed, Refused, Mismatches int }

// Add counts r.
func (t *Tally) Add(r Result) {
	t.Kernels, t.Launches, t.Panics = t.Kernels+1, t.Launches+r.Launches, t.Panics+r.Panics
	if t.Flushed += r.Flushed; r.Mismatch != "" {
		t.Mismatches++
	} else if r.Refused > 0 && r.Launches == 0 {
		t.Refused++
	}
}

func (t Tally) String() string {
	text := fmt.Sprintf("%d kernels, %d mismatches; %d launches agree, %d of them on a panic", t.Kernels, t.Mismatches, t.Launches, t.Panics)
	if t.Flushed > 0 {
		text += fmt.Sprintf("; %d more differ where the device may flush a subnormal", t.Flushed)
	}
	if t.Refused > 0 {
		text += fmt.Sprintf("; %d kernels were refused", t.Refused)
	}
	return text
}

// Report describes a mismatch of k, with its numbered source.
func Report(r Result, k *randkernel.Kernel) string {
	text := fmt.Sprintf("seed %d: %s\n", r.Seed, r.Mismatch)
	for i, line := range slices.Collect(strings.Lines(k.Source(fmt.Sprint("seed", r.Seed)))) {
		text += fmt.Sprintf("%4d  %s", i+1, line)
	}
	return text
}

// distribute runs cases on copies of a worker until report, which is called serially, returns false.
func distribute(cases []Case, jobs int, model worker, report func(Result) bool) {
	var mu sync.Mutex
	next := func(last *Result) (c Case, ok bool) {
		mu.Lock()
		defer mu.Unlock()
		if last != nil && !report(*last) || len(cases) == 0 {
			cases = nil
			return c, false
		}
		c, cases = cases[0], cases[1:]
		return c, true
	}
	var group sync.WaitGroup
	for range jobs {
		group.Go(func() {
			w := model
			defer w.stop()
			for c, ok := next(nil); ok; {
				r := w.run(c)
				c, ok = next(&r)
			}
		})
	}
	group.Wait()
}

// A worker is the parent's side of a process that serves.
type worker struct {
	device  string
	timeout time.Duration

	process *exec.Cmd
	indices io.Writer
	results *json.Decoder
	log     *bytes.Buffer
}

func (w *worker) start() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	process := exec.Command(self, "-worker", "-device", w.device)
	process.Env = append(os.Environ(), "WEFT_VERIFY=1", "WEFT_CACHE=off", "GOMAXPROCS=1", "GOGC=400")
	w.log = &bytes.Buffer{}
	if process.Stderr = w.log; os.Getenv("WEFT_DUMP") != "" {
		process.Stderr = os.Stderr
	}
	if w.indices, err = process.StdinPipe(); err != nil {
		return err
	}
	results, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	w.process, w.results = process, json.NewDecoder(results)
	return nil
}

func (w *worker) stop() {
	if w.process != nil {
		_ = w.process.Process.Kill() // it may have ended already
		_ = w.process.Wait()
		w.process = nil
	}
}

func (w *worker) run(c Case) Result {
	r := Result{Index: c.Index, Seed: c.Seed}
	if w.process == nil {
		if err := w.start(); err != nil {
			r.Mismatch = err.Error()
			return r
		}
	}
	process := w.process
	timer := time.AfterFunc(w.timeout, func() { _ = process.Process.Kill() })
	fmt.Fprintln(w.indices, c.Index)
	err := w.results.Decode(&r)
	inTime := timer.Stop()
	if err != nil || !inTime || r.Mismatch != "" {
		w.stop()
	}
	if err != nil && inTime {
		r.Mismatch = fmt.Sprintf("the process died (%v): %.2500s", process.ProcessState, w.log)
	} else if err != nil {
		r.Mismatch = fmt.Sprint("no result after ", w.timeout)
	}
	return r
}

func serve(name string, cases []Case) error {
	dev, err := weft.OpenNamed(name)
	if err != nil {
		return err
	}
	s := dev.NewStream()
	for in := bufio.NewReader(os.Stdin); ; {
		var i int
		if _, err := fmt.Fscanln(in, &i); errors.Is(err, io.EOF) {
			return dev.Close()
		} else if err != nil || i < 0 || i >= len(cases) {
			return fmt.Errorf("expected an index below %d on standard input", len(cases))
		}
		if err := json.NewEncoder(os.Stdout).Encode(cases[i].run(s)); err != nil {
			return err
		}
	}
}
