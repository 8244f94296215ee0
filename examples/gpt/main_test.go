package main

import (
	"bytes"
	"context"
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/collective"
)

const asProgram = "WEFT_TEST_GPT_MAIN"

// device serves all the tests, since its kernels take longer to compile than to run.
var (
	device *weft.Device
	alone  *collective.Group
)

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
	if device != nil {
		alone.Close()
		device.Close()
	}
}

// newRun returns a folder with a text, and the arguments for a short run in it.
func newRun(t *testing.T, flags ...string) (dir string, args []string) {
	dir = t.TempDir()
	text := filepath.Join(dir, "text")
	if err := os.WriteFile(text, bytes.Repeat([]byte("To be, or not to be, that is the question.\n"), 20), 0o666); err != nil {
		t.Fatal(err)
	}
	common := []string{
		"-steps", "12", "-every", "4", "-batch", "1", "-length", "32", "-dropout", "0.1", "-sample", "0",
		"-checkpoint", filepath.Join(dir, "checkpoint"), "-plot", filepath.Join(dir, "loss.svg"),
	}
	return dir, slices.Concat(common, flags, []string{text})
}

func runWith(ctx context.Context, t *testing.T, args []string) (string, error) {
	t.Helper()
	if device == nil {
		var err error
		if device, err = weft.Open(); err != nil {
			t.Fatal(err)
		}
		groups, err := collective.Local(device)
		if err != nil {
			t.Fatal(err)
		}
		alone = groups[0]
	}
	if name := device.Name(); name == "sim" || name == "debug" {
		t.Skipf("even the tiny model is too large for %s: package model tests a smaller one", name)
	}
	o, err := parse(flag.NewFlagSet("gpt", flag.ContinueOnError), args)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = run(ctx, &out, io.Discard, alone, o)
	return out.String(), err
}

func mustRun(ctx context.Context, t *testing.T, args []string, pattern string) []string {
	t.Helper()
	out, err := runWith(ctx, t, args)
	match := regexp.MustCompile(pattern).FindStringSubmatch(out)
	if err != nil || match == nil {
		t.Fatalf("want %q, and got the error %v after:\n%s", pattern, err, out)
	}
	return match
}

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestItLearnsAndWrites(t *testing.T) {
	dir, args := newRun(t, "-steps", "80", "-every", "80", "-prompt", "To be", "-sample", "10")
	match := mustRun(t.Context(), t, args, `from step 0\nThe validation loss is (\S+)\. .*\n\nTo be((?s:.{1,10}))\n$`)
	if loss, _ := strconv.ParseFloat(match[1], 64); !(loss > 0 && loss < 2.5) {
		t.Errorf("the loss has gone from 5.5 to %v", loss)
	}
	// A sample is random, so a character that the text lacks may come now and then. By chance, 15 in 16 would be such.
	if known := regexp.MustCompile(`[Tabehinoqrstu ,.\n]`).FindAllString(match[2], -1); len(known) < 8 {
		t.Errorf("the sample %q is unlike the text", match[2])
	}
	if !bytes.Contains(read(t, dir, "loss.svg"), []byte("validation")) {
		t.Error("the plot has no validation loss")
	}
}

func TestMistakes(t *testing.T) {
	for flags, want := range map[string]string{
		"-model huge":                     "tiny, small and gpt2",
		"-pretrained":                     "-model gpt2",
		"-length 129":                     "1 to 128",
		"-length 100":                     "860 tokens",
		"-checkpoint a.svg -plot ./a.svg": "both name",
		"-every 0":                        "must be positive",
		"-dropout 1":                      "below 1",
		"-plot loss.gif":                  "loss.gif",
		"another-file":                    "one text file",
		"-checkpoint absent/checkpoint":   "cannot write absent",
		"-checkpoint main.go":             "main.go",
		"-rate 1e30 -steps 3 -every 100":  "lower -rate",
	} {
		_, args := newRun(t, strings.Fields(flags)...)
		if _, err := runWith(t.Context(), t, args); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives the error %v, want one with %q", flags, err, want)
		}
	}

	dir, args := newRun(t, "-steps", "0")
	mustRun(t.Context(), t, args, "validation loss is 5")
	if err := os.WriteFile(filepath.Join(dir, "text"), make([]byte, 500), 0o666); err != nil {
		t.Fatal(err)
	}
	if _, err := runWith(t.Context(), t, args); err == nil || !strings.Contains(err.Error(), "another run") {
		t.Errorf("another text gives the error %v", err)
	}
}
