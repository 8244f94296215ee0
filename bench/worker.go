package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"
)

// A worker is a process that reads lines of "NAME SIZE" and answers each with a reply in JSON.
// It exits at its first failure and the next request starts another, so a kernel that hangs or
// breaks the GPU's context spoils no other case.
type worker struct {
	path    string
	env     []string
	timeout time.Duration // for one request

	process  *exec.Cmd
	requests io.WriteCloser
	replies  *json.Decoder
	stderr   bytes.Buffer
}

type reply struct {
	Seconds       float64
	Allocations   *float64 // on Go's heap, for each call
	Samples, Sums []uint64 // the bits of float64s, since JSON has no NaN
	Device        string
}

func (w *worker) start() (err error) {
	process := exec.Command(w.path)
	process.Env = append(process.Environ(), w.env...)
	w.stderr.Reset()
	if process.Stderr = &w.stderr; os.Getenv("WEFT_DUMP") != "" {
		process.Stderr = os.Stderr
	}
	if w.requests, err = process.StdinPipe(); err != nil {
		return err
	}
	replies, err := process.StdoutPipe()
	if err != nil {
		return err
	}
	if err := process.Start(); err != nil {
		return err
	}
	w.process, w.replies = process, json.NewDecoder(replies)
	return nil
}

func (w *worker) ask(ctx context.Context, name string, size int) (r reply, err error) {
	if w.process == nil {
		if err := w.start(); err != nil {
			return r, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	process := w.process.Process
	spare := context.AfterFunc(ctx, func() { _ = process.Kill() }) // fails only if it has exited
	if _, err = fmt.Fprintln(w.requests, name, size); err == nil {
		err = w.replies.Decode(&r)
	}
	if inTime := spare(); !inTime {
		w.stop()
		return r, fmt.Errorf("no answer within %v", w.timeout)
	}
	if err != nil {
		ending := w.stop()
		return r, fmt.Errorf("%.1500s (%s)", strings.TrimSpace(w.stderr.String()), ending)
	}
	return r, nil
}

// stop lets the process finish, if there is one, and tells how it ended.
func (w *worker) stop() string {
	process := w.process
	if process == nil {
		return ""
	}
	w.process = nil
	w.requests.Close()
	defer time.AfterFunc(w.timeout, func() { _ = process.Process.Kill() }).Stop()
	if err := process.Wait(); err != nil {
		return err.Error()
	}
	return "exit status 0"
}
