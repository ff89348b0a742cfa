package automation

import (
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/statemachine"
)

// NeedsOriginalJobs reports whether the automation may have a trigger for which the original
// controller launched a job just before it stopped. Such a job has a random name, so a live
// observation must then also list the jobs that have [Automation.JobLabels]. Their metadata is enough.
func (a Automation) NeedsOriginalJobs() bool { return a.rerunRequested() || a.Mode == ModeOnce }

// launchedByOriginal reports which of the present triggers the original controller has launched a
// job for. It notes the automation's generation and resource version on each of its jobs, and tells
// a once launch by the first and a rerun by the second.
func (o *Observed) launchedByOriginal() triggers {
	a := &o.Automation
	var jobs []AnsibleJob
	for _, job := range o.Jobs {
		name, uid := OwnerOf(&job)
		if name != "" && uid == a.UID && job.Annotations[kindAnnotation] == "" {
			jobs = append(jobs, job)
		}
	}
	var launched triggers
	launched.rerun = a.rerunRequested() && HasJobForResourceVersion(jobs, a.ResourceVersion)

	// The job of a rerun has the generation too, and must not be taken for the job of the mode once.
	jobs = slices.DeleteFunc(jobs, func(job AnsibleJob) bool { return strings.HasSuffix(job.GenerateName, "-manual-") })
	launched.once = HasJobForGeneration(jobs, a.Generation) && a.armed()
	return launched
}

// takeOver spends the triggers that the original controller has launched for, and creates nothing.
func (opts Options) takeOver(in Input, _ statemachine.Facts) statemachine.Decision {
	a := &in.Observed.Automation
	counts, _ := a.ledger()
	return statemachine.Decision{
		Actions: []statemachine.Action{opts.commit(a, counts, in.Observed.launchedByOriginal())},
		Events:  []statemachine.Event{{Reason: "TakenOver", Message: "the previous controller has already launched the job for this trigger"}},
	}
}

// HasJobForGeneration reports whether one of the jobs was launched at that generation of its
// automation. Pass the jobs of one automation. A job that does not say matches no generation.
func HasJobForGeneration(jobs []AnsibleJob, generation int64) bool {
	return hasJob(jobs, generationAnnotation, strconv.FormatInt(generation, 10))
}

// HasJobForResourceVersion is [HasJobForGeneration] for a resource version. An empty one matches no job.
func HasJobForResourceVersion(jobs []AnsibleJob, version string) bool {
	return version != "" && hasJob(jobs, versionAnnotation, version)
}

func hasJob(jobs []AnsibleJob, key, value string) bool {
	return slices.ContainsFunc(jobs, func(j AnsibleJob) bool { return j.Annotations[key] == value })
}
