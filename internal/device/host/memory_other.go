//go:build !linux && !darwin && !windows

package host

func systemMemory() uint64 { return fallbackMemory }

func probe(int) error { return nil }
