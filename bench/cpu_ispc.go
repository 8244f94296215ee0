package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/cpu"
)

// The gang widths that are worth trying: one register, two and, with AVX-512, half of one.
var (
	avx2Targets   = []string{"avx2-i32x8", "avx2-i32x16"}
	avx512Targets = []string{"avx512skx-i32x8", "avx512skx-i32x16", "avx512skx-i16x32"}
)

const (
	ispcFlags = "-O3 --opt=fast-math"
	aboutFile = "about.txt" // beside the objects: the version and the flags that made them
)

// compileISPC writes an object for each target to dir.
func compileISPC(ctx context.Context, dir string, targets []string) error {
	if _, err := find("ispc", "install conda-forge's ispc, or bring objects from -build-ispc and name their folder with -ispc"); err != nil {
		return err
	}
	version, err := output(exec.CommandContext(ctx, "ispc", "--version"))
	if err != nil {
		return err
	}
	source, err := peerSources.ReadFile("peers/cpu/suite.ispc")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	var all errgroup.Group
	for _, target := range targets {
		all.Go(func() error {
			ispc := exec.CommandContext(ctx, "ispc", append(strings.Fields(ispcFlags),
				"--pic", "--wno-perf", "--target="+target, "-o", filepath.Join(dir, target+".o"), "-")...)
			ispc.Stdin = bytes.NewReader(source)
			_, err := output(ispc)
			return err
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	about := regexp.MustCompile(`\d+\.[\d.]+`).FindString(version) + ", " + ispcFlags
	return os.WriteFile(filepath.Join(dir, aboutFile), []byte(about), 0o666)
}

// buildISPC links the objects that suit this processor. It compiles them unless it is given a folder.
func (c *contest) buildISPC(ctx context.Context, r *rival, objects string) error {
	targets := avx2Targets
	if hasAVX512() {
		targets = avx512Targets
	} else if !cpu.X86.HasAVX2 {
		return absence("its peer is built for AVX2 and AVX-512, and this processor has neither")
	}
	if objects == "" {
		objects = filepath.Join(c.dir, "ispc")
		if err := compileISPC(ctx, objects, targets); err != nil {
			return err
		}
	}
	objects, err := filepath.Abs(objects)
	if err != nil {
		return err
	}
	about, err := os.ReadFile(filepath.Join(objects, aboutFile))
	if err != nil {
		return fmt.Errorf("-ispc needs a folder that -build-ispc wrote: %w", err)
	}
	r.about = fmt.Sprintf("%s, with tasks on OpenMP's threads, for %s", about, strings.Join(targets, ", "))
	for _, target := range targets {
		if err := c.link(ctx, r, "ISPC "+target, "tasks.c", filepath.Join(objects, target+".o")); err != nil {
			return err
		}
	}
	return nil
}
