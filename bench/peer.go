package main

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

//go:embed peers
var peerSources embed.FS

// compilePeer builds the CUDA C++ side in dir, and returns the program and nvcc's release.
func compilePeer(ctx context.Context, dir, arch string) (program, release string, err error) {
	version, err := exec.CommandContext(ctx, "nvcc", "--version").Output()
	if errors.Is(err, exec.ErrNotFound) {
		return "", "", errors.New("the peers need nvcc: put the CUDA toolkit's bin folder on PATH")
	} else if err != nil {
		return "", "", fmt.Errorf("nvcc --version: %w", err)
	}
	if err := os.CopyFS(dir, peerSources); err != nil {
		return "", "", err
	}
	program = filepath.Join(dir, "peer.exe") // Windows needs the suffix, and no other system minds
	nvcc := exec.CommandContext(ctx, "nvcc", "-O3", "-arch="+arch, "-o", program, filepath.Join(dir, "peers", "main.cu"))
	if out, err := nvcc.CombinedOutput(); err != nil {
		return "", "", fmt.Errorf("nvcc: %w\n%s", err, out)
	}
	return program, string(regexp.MustCompile(`release [\d.]+`).Find(version)), nil
}
