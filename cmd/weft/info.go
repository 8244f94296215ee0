package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"text/tabwriter"

	"github.com/weft-gpu/weft"
	"github.com/weft-gpu/weft/internal/devices"
)

const infoUsage = `weft info

Info lists the devices, says why each missing one is missing, and which one weft.Open gives.`

func runInfo(args []string, stdout, stderr io.Writer) error {
	operands, err := parseCommandLine(flag.NewFlagSet("info", flag.ContinueOnError), infoUsage, args, stderr)
	if err != nil {
		return err
	}
	if len(operands) > 0 {
		return usageError{fmt.Errorf("unexpected argument %q", operands[0])}
	}
	fmt.Fprintf(stdout, "Built with %s for %s/%s.\n\n", runtime.Version(), runtime.GOOS, runtime.GOARCH)
	if err := printDevices(stdout, devices.List()); err != nil {
		return err
	}

	// Only opening a device shows that it works.
	dev, err := weft.Open()
	if err != nil {
		return err
	}
	reason := "the best device present"
	if os.Getenv("WEFT_DEVICE") != "" {
		reason = "which WEFT_DEVICE names"
	}
	fmt.Fprintf(stdout, "\nweft.Open gives %s, %s.\n", dev.Name(), reason)
	return dev.Close()
}

func printDevices(w io.Writer, entries []devices.Entry) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, e := range entries {
		if e.Missing != nil {
			fmt.Fprintf(table, "%s\tmissing: %v\n", e.Name, e.Missing)
			continue
		}
		fmt.Fprintf(table, "%s\t%s\n\t%.1f GiB of memory, %d KiB of shared memory in a block\n",
			e.Name, e.Description, float64(e.Memory)/(1<<30), e.SharedMemory>>10)
	}
	return table.Flush()
}
