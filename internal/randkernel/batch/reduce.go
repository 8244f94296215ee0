package batch

import (
	"context"
	"slices"

	"github.com/weft-gpu/weft/internal/randkernel"
	"github.com/weft-gpu/weft/internal/randkernel/compare"
)

// Reduce removes statements from k, whose result r is a mismatch, while some mismatch remains.
func Reduce(ctx context.Context, k *randkernel.Kernel, r compare.Result, device string, flags ...string) (*randkernel.Kernel, compare.Result, error) {
	return reduce(k, r, func(candidates []*randkernel.Kernel) ([]compare.Result, error) {
		return Run(ctx, candidates, device, flags...)
	})
}

type runner func([]*randkernel.Kernel) ([]compare.Result, error)

// reduce works in few large batches, since a build costs far more than a kernel in it. Each round
// tries every part alone, and then ever more of those that could go.
func reduce(k *randkernel.Kernel, r compare.Result, run runner) (*randkernel.Kernel, compare.Result, error) {
	for {
		start := k
		// try returns the sets of parts that start can lose, and keeps the smallest such kernel.
		try := func(sets [][]int) (spare []int, err error) {
			var candidates []*randkernel.Kernel
			sets = slices.DeleteFunc(sets, func(parts []int) bool { return start.Without(parts...) == nil })
			for _, parts := range sets {
				candidates = append(candidates, start.Without(parts...))
			}
			if len(candidates) == 0 {
				return nil, nil
			}
			results, err := run(candidates)
			for i, result := range results {
				if result.Mismatch != "" {
					if spare = append(spare, sets[i]...); candidates[i].Size() < k.Size() {
						k, r = candidates[i], result
					}
				}
			}
			return spare, err
		}
		spare, err := try(slices.Collect(slices.Chunk(start.Parts(), 1)))
		if err != nil || k == start {
			return k, r, err
		}
		var sets [][]int
		for n := 2; n <= len(spare); n++ {
			sets = append(sets, spare[:n], spare[len(spare)-n:])
		}
		if _, err := try(sets); err != nil {
			return k, r, err
		}
	}
}
