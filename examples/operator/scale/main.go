// Command scale measures the operator with a small and a large number of layers, each on a fresh API
// server, and fails if its cost grows much faster than the number or if settled layers cause a write.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"text/tabwriter"

	"github.com/settle/settle/examples/operator/internal/rig"
)

// slack is how much more a layer may cost at the large size: ten times the layers, twelve times the cost.
const slack = 1.2

func main() {
	operator := flag.String("operator", "bin/operator", "the operator's binary")
	small := flag.Int("small", 500, "layers in the first and the last run")
	large := flag.Int("large", 5000, "layers in the second run")
	workers := flag.Int("workers", 32, "the operator's --workers")
	flag.Parse()
	rig.Main("scale", func(ctx context.Context) error {
		switch {
		case flag.NArg() > 0:
			return fmt.Errorf("unexpected argument %q", flag.Arg(0))
		case *small < 1 || *large <= *small:
			return errors.New("-small must be at least 1, and -large above it")
		case *workers < 1:
			return errors.New("-workers must be at least 1")
		}
		if _, err := exec.LookPath(*operator); err != nil {
			return fmt.Errorf("-operator: %w", err)
		}
		// The small size runs before and after, so that a machine whose speed drifts affects both alike.
		var costs [3]cost
		for i, layers := range []int{*small, *large, *small} {
			var err error
			if costs[i], err = measure(ctx, *operator, layers, *workers); err != nil {
				return fmt.Errorf("%d layers: %w", layers, err)
			}
		}
		return compare(os.Stdout, mean(costs[0], costs[2]), costs[1])
	})
}

// compare prints the costs side by side, and returns an error for each that grew too fast.
func compare(out io.Writer, small, large cost) error {
	limit := slack * float64(large.layers) / float64(small.layers)
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\n\t%d layers\t%d layers\tratio\n", small.layers, large.layers)
	var errs []error
	for _, row := range []struct {
		name, format string
		small, large float64
	}{
		{"time", "%.1f s", small.elapsed.Seconds(), large.elapsed.Seconds()},
		{"requests", "%.0f", small.requests, large.requests},
		{"peak memory", "%.0f MiB", small.resident / (1 << 20), large.resident / (1 << 20)},
		{"memory allocated", "%.0f MiB", small.allocated / (1 << 20), large.allocated / (1 << 20)},
	} {
		ratio := row.large / row.small
		fmt.Fprintf(table, "%s\t"+row.format+"\t"+row.format+"\t%.2f\n", row.name, row.small, row.large, ratio)
		if row.small <= 0 || row.large <= 0 {
			errs = append(errs, fmt.Errorf("%s was not measured", row.name))
		} else if ratio > limit {
			errs = append(errs, fmt.Errorf("%s grew %.2f times, and the limit is %.4g", row.name, ratio, limit))
		}
	}
	if err := errors.Join(append(errs, table.Flush())...); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\nNo ratio is above %.4g. Settled layers caused no write, also after a restart.\n", limit)
	return err
}
