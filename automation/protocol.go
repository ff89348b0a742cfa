package automation

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

// launchRecord is a job that has the name of one of the automation's launches.
type launchRecord struct {
	job    *AnsibleJob
	kind   Kind
	number int64
}

func (j *AnsibleJob) held() bool { return slices.Contains(j.Finalizers, Finalizer) }

// foreign reports whether the job says that it is another automation's.
func (a *Automation) foreign(job *AnsibleJob) bool {
	_, uid := OwnerOf(job)
	return uid != "" && uid != a.UID
}

// identify tells which launch a job is. The name is the proof; the annotations only say which name
// to try when the job is in no slot.
func (a *Automation) identify(job *AnsibleJob, l *ledger) (launchRecord, bool) {
	noted, _ := strconv.ParseInt(job.Annotations[numberAnnotation], 10, 64)
	for _, kind := range kinds() {
		for _, number := range []int64{l.of(kind).N + 1, min(noted, maxNumber)} {
			if number > 0 && job.Name == a.jobName(kind, number) {
				return launchRecord{job, kind, number}, true
			}
		}
	}
	return launchRecord{}, false
}

// uncommitted returns the earliest held job that the ledger does not count. That is the job in a
// slot, unless the ledger was lost.
func (o *Observed) uncommitted() (first launchRecord, found bool) {
	l, _ := o.Automation.ledger()
	for i := range o.Jobs {
		job := &o.Jobs[i]
		if !job.held() || o.Automation.foreign(job) {
			continue
		}
		r, ok := o.Automation.identify(job, &l)
		if ok && r.number > l.of(r.kind).N && (!found || cmp.Or(cmp.Compare(r.number, first.number), cmp.Compare(r.kind, first.kind)) < 0) {
			first, found = r, true
		}
	}
	return first, found
}

// takenSlot returns a kind whose slot holds a job. Ask once no job is uncommitted: this one then
// records no launch in progress.
func (o *Observed) takenSlot() (Kind, bool) {
	if len(o.Jobs) == 0 {
		return "", false
	}
	for i, slot := range o.Automation.Slots() {
		if slices.ContainsFunc(o.Jobs, func(j AnsibleJob) bool { return j.Name == slot }) {
			return kinds()[i], true
		}
	}
	return "", false
}

// servedByOriginal reports which of the present triggers the original controller has launched for.
func (o *Observed) servedByOriginal() (rerun, once bool) {
	a := &o.Automation
	var jobs []AnsibleJob
	for _, job := range o.Jobs {
		if name, uid := OwnerOf(&job); name != "" && uid == a.UID && job.Annotations[kindAnnotation] == "" {
			jobs = append(jobs, job)
		}
	}
	rerun = a.Rerun && HasJobForResourceVersion(jobs, a.ResourceVersion)
	// A manual run notes the generation too, and says nothing about the mode.
	jobs = slices.DeleteFunc(jobs, func(j AnsibleJob) bool { return strings.HasSuffix(j.GenerateName, "-manual-") })
	return rerun, HasJobForGeneration(jobs, a.Generation) && a.armed()
}

// commit returns the write that stores the ledger and spends the triggers.
func (opts Options) commit(a *Automation, l ledger, rerun, once bool) Commit {
	if once && opts.KeepSpec {
		l.Once.Generation, l.Once.UID = a.Generation, a.UID
	}
	return Commit{Ledger: l.String(), ClearRerun: rerun && a.Rerun, Disable: once && !opts.KeepSpec && a.Mode == ModeOnce}
}

func (opts Options) takeOver(in Input, _ statemachine.Facts) statemachine.Decision {
	a := &in.Observed.Automation
	l, _ := a.ledger()
	rerun, once := in.Observed.servedByOriginal()
	return statemachine.Decision{
		Actions: []statemachine.Action{opts.commit(a, l, rerun, once)},
		Events:  []statemachine.Event{{Reason: "TakenOver", Message: "the previous controller has already launched the job for this trigger"}},
	}
}

// absorb moves what a job records into the automation.
func (opts Options) absorb(in Input, _ statemachine.Facts) statemachine.Decision {
	a := &in.Observed.Automation
	r, _ := in.Observed.uncommitted()
	var d statemachine.Decision
	if r.kind == KindEveryEvent {
		d.Actions = a.setEntries(launched(a.Entries, r.job.targets(), r.job.launchTime(in.Now)))
	}
	l, _ := a.ledger()
	l.of(r.kind).N, l.of(r.kind).At = r.number, in.Now
	d.Actions = append(d.Actions, opts.commit(a, l, r.kind == KindManual, r.kind == KindOnce))
	d.Events = []statemachine.Event{{Reason: "Launched", Message: fmt.Sprintf("launched AnsibleJob %s (%s)", r.job.Name, r.kind)}}
	return d
}

// skip counts a taken slot as used, and spends nothing.
func skip(in Input, _ statemachine.Facts) statemachine.Decision {
	kind, _ := in.Observed.takenSlot()
	l, _ := in.Observed.Automation.ledger()
	l.of(kind).N, l.of(kind).At = l.of(kind).N+1, in.Now
	return statemachine.Decision{Actions: []statemachine.Action{Commit{Ledger: l.String()}}}
}

// setEntries returns the write that stores the entries, or none if they are stored.
func (a *Automation) setEntries(entries map[string]Entry) []statemachine.Action {
	switch {
	case maps.Equal(entries, a.Entries):
		return nil
	case len(entries) == 0:
		entries = nil
	}
	return []statemachine.Action{SetEntries{Entries: entries}}
}

// targets returns the clusters that the job was launched for. Keys are matched exactly, as a user's
// variable may differ from ours in case alone.
func (j *AnsibleJob) targets() []string {
	var vars map[string]json.RawMessage
	var targets []string
	if json.Unmarshal(j.Spec.ExtraVars, &vars) != nil || json.Unmarshal(vars["target_clusters"], &targets) != nil {
		return nil
	}
	return targets
}

func (j *AnsibleJob) launchTime(now time.Time) time.Time {
	if at, err := time.Parse(time.RFC3339, j.Annotations[timeAnnotation]); err == nil {
		return at
	}
	if !j.CreationTimestamp.IsZero() {
		return j.CreationTimestamp.Time
	}
	return now
}

// releases returns the holds that can go now, each in a group of its own, and when the next can.
func (opts Options) releases(in Input) (actions []statemachine.Action, wake requeue.Result) {
	a := &in.Observed.Automation
	l, _ := a.ledger()
	for i := range in.Observed.Jobs {
		job := &in.Observed.Jobs[i]
		if name, _ := OwnerOf(job); !job.held() || name != "" && name != a.Name {
			continue
		}
		if !in.Gone && !a.Deleting && !a.foreign(job) {
			last, committed := a.lastCommit(job, &l)
			if !committed {
				continue
			}
			if end := last.Add(opts.Hold); in.Now.Before(end) {
				wake = requeue.Earliest(wake, requeue.At(end, "end of a job's hold"))
				continue
			}
		}
		actions = append(actions, statemachine.Try{Release{Job: job.Name, UID: job.UID}})
	}
	return actions, wake
}

// lastCommit returns the time from which the job's hold is counted, if it has begun to run out.
func (a *Automation) lastCommit(job *AnsibleJob, l *ledger) (at time.Time, committed bool) {
	if r, ok := a.identify(job, l); ok {
		return l.of(r.kind).At, r.number <= l.of(r.kind).N
	}
	// It has lost its annotations, or is someone's copy of a job: it may be of any kind.
	return slices.MaxFunc([]time.Time{l.Once.At, l.EveryEvent.At, l.Manual.At}, time.Time.Compare), true
}
