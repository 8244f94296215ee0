package jit

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// compiles asks the cache for key, and reports whether it missed.
func compiles(t *testing.T, key string) (missed bool) {
	t.Helper()
	code, err := Cached(key, func() ([]byte, error) {
		missed = true
		return []byte("code for " + key), nil
	})
	if err != nil || string(code) != "code for "+key {
		t.Fatalf("got %q, %v", code, err)
	}
	return missed
}

func newCache(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "cache")
	t.Setenv("WEFT_CACHE", dir)
	return dir
}

func files(dir string) []string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*"))
	return paths
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheCacheKeepsOnlySuccesses(t *testing.T) {
	newCache(t)
	failure := errors.New("no")
	if _, err := Cached("a", func() ([]byte, error) { return nil, failure }); !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
	if !compiles(t, "a") || !compiles(t, "b") || compiles(t, "a") || compiles(t, "b") {
		t.Error("each key should be compiled once")
	}
}

func TestADamagedFileIsReplaced(t *testing.T) {
	dir := newCache(t)
	compiles(t, "a")
	path := files(dir)[0]
	good, err := os.ReadFile(path)
	must(t, err)
	last := len(good) - 1
	for _, bad := range [][]byte{nil, good[:10], good[:last], append(good[:last:last], '?'), append([]byte{^good[0]}, good[1:]...)} {
		must(t, os.WriteFile(path, bad, 0o600))
		if !compiles(t, "a") || compiles(t, "a") || len(files(dir)) != 1 {
			t.Errorf("%q was not replaced", bad)
		}
	}
}

func TestWithoutACacheEverythingIsCompiled(t *testing.T) {
	notADirectory := newCache(t)
	must(t, os.WriteFile(notADirectory, nil, 0o600))
	t.Chdir(t.TempDir())
	for _, setting := range []string{"off", notADirectory} {
		t.Setenv("WEFT_CACHE", setting)
		compiles(t, "a")
		if !compiles(t, "a") || len(files(".")) > 0 {
			t.Errorf("WEFT_CACHE=%s kept something", setting)
		}
	}
}

func TestTrimmingDropsWhatWasUsedLongestAgo(t *testing.T) {
	dir := newCache(t)
	var size int64
	for _, key := range []string{"a", "b", "c"} {
		compiles(t, key)
		for _, path := range files(dir) {
			info, err := os.Stat(path)
			must(t, err)
			must(t, os.Chtimes(path, time.Time{}, info.ModTime().Add(-time.Hour)))
			size = info.Size()
		}
	}
	compiles(t, "a")
	foreign := filepath.Join(dir, "notes.txt")
	must(t, os.WriteFile(foreign, make([]byte, 1000), 0o600))
	trim(dir, 2*size)
	if compiles(t, "a") || compiles(t, "c") || !compiles(t, "b") || !slices.Contains(files(dir), foreign) {
		t.Error("only b should have gone")
	}
}
