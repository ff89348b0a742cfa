package automation

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

// A script, a webhook or a tool that gitops.go does not know may put the mode once back as soon as a launch
// has spent it, and any of them the rerun annotation. That looks like a person who asks again, so each request
// still gets its job. But a long series of requests is slowed down.
const (
	// freeLaunches is how many launches of a series start at once.
	freeLaunches = 10
	// seriesGap is the time without a request that ends a series. GitOps tools come back sooner.
	seriesGap = 15 * time.Minute
	// maxRepeats is a count at which the wait has long reached its cap.
	maxRepeats = 64
)

// notBefore returns when the kind's next launch may start.
func (c *count) notBefore() time.Time {
	launches := c.Repeats + 1
	return requeue.Backoff{Base: time.Minute, Max: time.Hour}.Next(launches-freeLaunches+1, c.At)
}

// countRepeat notes whether a launch that is committed now continues the series. Call it before advance.
func (c *count) countRepeat(now time.Time) {
	if c.N > 0 && now.Before(c.notBefore().Add(seriesGap)) {
		c.Repeats = min(c.Repeats+1, maxRepeats)
	} else {
		c.Repeats = 0
	}
}

// waitsUntil returns when the kind's next launch may start, or zero if it may start now.
func waitsUntil(in *Input, kind Kind) time.Time {
	counts, _ := in.Observed.Automation.ledger()
	last := counts.of(kind)
	if last.Repeats+1 < freeLaunches || !in.Now.Before(last.notBefore()) {
		return time.Time{}
	}
	return last.notBefore()
}

// slowedDown is True while a launch would be due but for its series.
func slowedDown(in Input) statemachine.Finding {
	o := &in.Observed
	result := finding(false)
	check := func(kind Kind, request, remedy string) {
		until := waitsUntil(&in, kind)
		if until.IsZero() {
			return
		}
		result.Flips = earlier(result.Flips, until)
		result.Status = metav1.ConditionTrue
		result.Message = fmt.Sprintf("%s keeps coming back after its launch, so the next job waits until %s; %s", request, stamp(until), remedy)
	}
	if o.violated() && !o.Policy.Disabled && o.Automation.armed() {
		check(KindOnce, "the mode once", "if a GitOps tool restores it, set the option KeepSpec (--keep-spec)")
	}
	if o.hasPolicy() && o.Automation.rerunRequested() {
		check(KindManual, "the rerun annotation", "keep it out of Git")
	}
	return result
}

// reportLoop says why no job is launched, unless the rule has something worse to report.
func reportLoop(_ Input, facts statemachine.Facts, d statemachine.Decision) statemachine.Decision {
	if conditions.IsTrue(d.Conditions, conditions.Ready) {
		d.Conditions = conditions.MarkReconciling("LaunchLoop", facts.Get(factSlowedDown).Message)
	}
	return d
}
