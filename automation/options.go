package automation

import (
	"cmp"
	"fmt"
	"time"
)

// DefaultHold is what an Options.Hold of zero means.
const DefaultHold = time.Minute

// minHold leaves a second for rounding, and one for clock skew, after two passes of a third each.
const minHold = 6 * time.Second

// Options configures the machine. The zero value gives the defaults.
type Options struct {
	// Hold is how long a job keeps [Finalizer] after the last commit of its kind. It must be at least
	// 6 seconds and the same in every replica. Zero means [DefaultHold].
	Hold time.Duration
	// KeepSpec leaves the mode as "once" after its launch, for a spec that GitOps would restore. Any
	// later change of the spec then arms it again. By default the mode is set to "disabled", unless
	// Automation.ModeManagers shows that a known GitOps tool owns it.
	KeepSpec bool
}

// LongestPass returns the deadline that a host must put on each pass, which is a third of the hold.
// A slower pass could create a job for a second time, after the first was released and deleted.
func (opts Options) LongestPass() time.Duration {
	// The hold is counted from the start of the pass that commits. Another replica may start a pass
	// just before that commit lands, and so still aim at the same job. Two thirds of the hold cover
	// both passes, and the last third is left for clock skew.
	return cmp.Or(opts.Hold, DefaultHold) / 3
}

// withDefaults returns the options with the defaults filled in, or says which one is unusable.
func (opts Options) withDefaults() (Options, error) {
	opts.Hold = cmp.Or(opts.Hold, DefaultHold)
	if opts.Hold < minHold {
		return Options{}, fmt.Errorf("automation: Options.Hold is %s, and must be at least %s", opts.Hold, minHold)
	}
	return opts, nil
}
