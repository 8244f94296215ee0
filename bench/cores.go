package main

import (
	"fmt"
	"math/big"
	"os"
	"runtime"
	"strconv"
	"strings"
)

// cores is how many cores every side of the CPU contest uses.
func cores() int { return runtime.GOMAXPROCS(0) }

func describeCores() string {
	// Systems other than Linux lack these files, and the count is then 0.
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo")
	status, _ := os.ReadFile("/proc/self/status")
	physical := "an unknown number of"
	if n := physicalCores(string(cpuinfo), string(status)); n > 0 {
		physical = strconv.Itoa(n)
	}
	return fmt.Sprintf("%d cores (the system offers %d logical cores on %s physical ones)", cores(), runtime.NumCPU(), physical)
}

// physicalCores counts the cores under the processors that a process may run on.
func physicalCores(cpuinfo, status string) int {
	allowed, restricted := new(big.Int).SetString(strings.ReplaceAll(field(status, "Cpus_allowed"), ",", ""), 16)
	seen := map[[2]string]bool{}
	for processor := range strings.SplitSeq(cpuinfo, "\n\n") {
		number, err := strconv.Atoi(field(processor, "processor"))
		core := field(processor, "core id")
		if err == nil && core != "" && (!restricted || allowed.Bit(number) == 1) {
			seen[[2]string{field(processor, "physical id"), core}] = true
		}
	}
	return len(seen)
}

// field returns the value from text's line "name: value".
func field(text, name string) string {
	for line := range strings.Lines(text) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
