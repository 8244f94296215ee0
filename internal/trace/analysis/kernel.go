package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weft-gpu/weft/internal/trace"
	"github.com/weft-gpu/weft/internal/trace/text"
)

// Kernel is a kernel with one shape, and what bounds it.
type Kernel struct {
	Row
	Info trace.Kernel // its Occupancy is no more than its grid can fill

	// typical is the median run. One launch that waited for another stream's kernel can outweigh thousands in the mean.
	typical time.Duration

	Bound  Cause // Compute, Memory, Waiting or Unclassified
	Reason string

	// These rest on the kernel's Estimate, and are zero where unknown.
	Flops, Traffic float64 // operations and bytes a second
	Intensity      float64 // operations for each byte
	ComputeShare   float64 // of the ceilings for arithmetic
	MemoryShare    float64 // of the ceiling for memory
}

const (
	nearCeiling = 0.6 // above this share of a ceiling, little is left to gain
	farFromBoth = 0.1
	// A cpu has no warps to switch between, so even a slow kernel keeps its cores busy.
	hardlyWorking = 0.01
	// A launch takes some microseconds to spread over the device and to drain.
	shortLaunch = 10 * time.Microsecond
	// Up to this, the cost of launching matters more than the shape. The host queues a longer kernel's successor in good time.
	launchBound = 25 * time.Microsecond
)

// medianRuns gives the median of each kernel's runs, among the events that were kept.
func medianRuns(r *trace.Recording) map[int]time.Duration {
	runs := map[int][]time.Duration{}
	for i := range r.Events {
		if e := &r.Events[i]; isTimedLaunch(e) && e.Kernel != trace.None {
			runs[e.Kernel] = append(runs[e.Kernel], e.Run.Length())
		}
	}
	medians := map[int]time.Duration{}
	for kernel, all := range runs {
		slices.Sort(all)
		medians[kernel] = all[len(all)/2]
	}
	return medians
}

// GridLimiter is the limiter of a launch that has fewer blocks than the device has room for.
const GridLimiter = "grid"

// filled is the occupancy that a kernel's grid reaches, as an average over the multiprocessors.
func filled(k trace.Kernel, device trace.Device) trace.Occupancy {
	o := k.Occupancy
	room := o.Blocks * device.Multiprocessors
	if k.Blocks() >= room {
		return o
	}
	most := (k.Blocks() + device.Multiprocessors - 1) / device.Multiprocessors
	return trace.Occupancy{Blocks: most, Warps: o.Warps / o.Blocks * most, Share: o.Share * float64(k.Blocks()) / float64(room), Limiter: GridLimiter}
}

func judge(r *trace.Recording, row Row, median time.Duration) Kernel {
	k := Kernel{Row: row, Info: r.Kernel(row.Kernel), Bound: Unclassified, typical: cmp.Or(median, row.Mean())}
	device, estimate := r.Device(row.Device), k.Info.Estimate
	k.Info.Occupancy = filled(k.Info, device)
	seconds := row.Run.Seconds() / float64(row.Count)
	switch {
	case !forSpeed(device):
		k.Reason = "the " + device.Name + " device has no ceilings"
		return k
	case seconds <= 0:
		k.Reason = "its time was not measured"
		return k
	case estimate == nil && k.typical < shortLaunch:
		k.Bound, k.Reason = Waiting, "too short to fill the device"
		return k
	case estimate == nil:
		k.Reason = cmp.Or(text.Name(k.Info.NoEstimate, 200), "its counts were not estimated")
		return k
	}

	top := device.Ceilings
	flops := known(estimate.Float32) + known(estimate.Float64) + known(estimate.Tensor)
	asked := known(estimate.LoadBytes) + known(estimate.StoreBytes)
	moved := cmp.Or(known(estimate.MemoryBytes), asked)
	k.Flops, k.Traffic, k.Intensity = ratio(flops, seconds), ratio(moved, seconds), ratio(flops, moved)
	if known(top.Memory) == 0 || known(top.Float32) == 0 {
		k.Reason = "the device's ceilings were not measured"
		return k
	}
	tensorTop := cmp.Or(known(top.Tensor), top.Float32)
	if device.GPU {
		tensorTop = top.Tensor // far above the others, so nothing can stand in for it
	}
	if known(estimate.Tensor) > 0 && known(tensorTop) == 0 {
		k.MemoryShare = ratio(k.Traffic, top.Memory)
		if k.Reason = "the tensor cores' ceiling was not measured"; k.MemoryShare >= nearCeiling {
			k.Bound, k.Reason = Memory, ofCeiling(k.MemoryShare, "memory")
		}
		return k
	}
	k.ComputeShare = ratio(ratio(estimate.Float32, top.Float32)+ratio(estimate.Float64, top.Float64)+ratio(estimate.Tensor, tensorTop), seconds)
	k.MemoryShare = ratio(k.Traffic, top.Memory)
	// The ceiling counts a multiply-add as two, so other instructions run at half its rate at best.
	others := estimate.Instructions - known(estimate.Float32) - known(estimate.Float64)
	issueShare := k.ComputeShare + ratio(ratio(others, top.Float32/2), seconds)
	k.Bound, k.Reason = k.classify(device, issueShare, ratio(asked/seconds, top.Memory), asked > 2*moved)
	if estimate.Guessed && (k.Bound == Compute || k.Bound == Memory) {
		k.Reason += ", with made-up data"
	}
	return k
}

// classify takes the nearer ceiling, unless the kernel is near none and something else explains it.
func (k *Kernel) classify(device trace.Device, issueShare, askedShare float64, rereads bool) (Cause, string) {
	// Many of the counted integer operations end up within addresses, and a cpu does others once for
	// a whole block, so they need a clear lead over memory.
	lead, least := 10.0, hardlyWorking
	if device.GPU {
		lead, least = 3, farFromBoth
	}
	idles := max(k.ComputeShare, k.MemoryShare, issueShare) < least
	if max(k.ComputeShare, k.MemoryShare) < nearCeiling {
		switch {
		case k.typical < shortLaunch:
			return Waiting, "too short to fill the device"
		case device.GPU && k.hasFewBlocks(device):
			return Waiting, "too few blocks to fill the device"
		case k.spilledShare() >= 0.25:
			return Memory, "it spills registers to local memory, whose traffic is not counted"
		case rereads && askedShare > 1 && askedShare > issueShare:
			return Memory, fmt.Sprintf("it reads the same data again from the caches, at %s",
				text.Estimated(text.Bandwidth(askedShare*device.Ceilings.Memory)))
		case idles && k.Info.Estimate.Guessed:
			return Unclassified, "its work depends on its data, which the estimate cannot see"
		case idles && device.GPU:
			return Waiting, "far below both ceilings, so its threads mostly wait for each result"
		case idles:
			return Waiting, "far below both ceilings"
		case issueShare > max(lead*k.MemoryShare, 2*k.ComputeShare):
			return Compute, "mostly instructions other than floating-point arithmetic"
		}
	}
	switch {
	case k.ComputeShare == 0 && k.MemoryShare == 0:
		return Unclassified, "no arithmetic or memory traffic was counted"
	case k.ComputeShare >= k.MemoryShare:
		return Compute, ofCeiling(k.ComputeShare, "arithmetic")
	case k.MemoryShare > 1.1:
		return Memory, ofCeiling(k.MemoryShare, "memory") + ", as when its data stays in a cache"
	default:
		return Memory, ofCeiling(k.MemoryShare, "memory")
	}
}

// hasFewBlocks tells whether half of the multiprocessors or more get no block.
func (k *Kernel) hasFewBlocks(device trace.Device) bool {
	return k.Info.Occupancy.Limiter == GridLimiter && 2*k.Info.Blocks() <= device.Multiprocessors
}

// spilledShare is the part of a thread's values that has no register.
func (k *Kernel) spilledShare() float64 {
	if k.Info.SpillBytes <= spillPadding {
		return 0
	}
	return ratio(float64(k.Info.SpillBytes), float64(k.Info.SpillBytes+4*k.Info.Registers))
}

func ofCeiling(share float64, name string) string {
	return text.Estimated(text.Percent(share)) + " of the " + name + " ceiling"
}

// headroom is the share of the kernel's time that lies above the nearer ceiling. It is 1 if that is unknown.
func (k *Kernel) headroom() float64 { return max(1-max(k.ComputeShare, k.MemoryShare), 0) }
