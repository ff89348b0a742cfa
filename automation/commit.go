package automation

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/settle/settle/statemachine"
)

// triggers says which of an automation's two requests for a job are meant. The third kind of
// trigger, a cluster's new violation, is spent by its entry.
type triggers struct{ rerun, once bool }

// commit returns the write that stores the ledger and spends the triggers.
func (opts Options) commit(a *Automation, counts ledger, spend triggers) Commit {
	keepSpec := opts.keepsSpec(a)
	if spend.once && keepSpec {
		counts.Once.Generation = a.Generation
		counts.Once.UID = a.UID
	}
	return Commit{
		Ledger:     counts.String(),
		ClearRerun: spend.rerun && a.rerunRequested(),
		// A user may have chosen another mode since the job was created, and that choice stays.
		Disable: spend.once && !keepSpec && a.Mode == ModeOnce,
	}
}

// commitJob finishes the launch of a job that exists. The entries come from that job and not from
// the policy, so a cluster that began to violate after the job was built gets the next one.
func (opts Options) commitJob(in Input, _ statemachine.Facts) statemachine.Decision {
	a := &in.Observed.Automation
	launch, _ := in.Observed.uncommitted()
	job := launch.job
	kind := launch.kind

	var d statemachine.Decision
	counts, _ := a.ledger()
	if kind == KindEveryEvent {
		d.Actions = a.setEntries(withLaunch(a.Entries, job.targets(), job.launchTime(in.Now)))
	} else {
		counts.of(kind).countRepeat(in.Now)
	}
	counts.advance(kind, launch.number, in.Now)
	d.Actions = append(d.Actions, opts.commit(a, counts, triggers{rerun: kind == KindManual, once: kind == KindOnce}))
	d.Events = []statemachine.Event{{Reason: "Launched", Message: fmt.Sprintf("launched AnsibleJob %s (%s)", job.Name, kind)}}
	return d
}

// skipSlot moves the ledger past a name that is taken. It spends no trigger, so a job that is due
// is launched under the next name.
func skipSlot(in Input, _ statemachine.Facts) statemachine.Decision {
	kind, _ := in.Observed.takenSlot()
	counts, _ := in.Observed.Automation.ledger()
	counts.advance(kind, counts.next(kind), in.Now)
	return statemachine.Decision{Actions: []statemachine.Action{Commit{Ledger: counts.String()}}}
}

// targets returns the clusters that the job was launched for. It decodes into a map, because
// decoding into a struct ignores case and could pick up a user's variable "Target_Clusters".
func (j *AnsibleJob) targets() []string {
	var vars map[string]json.RawMessage
	if err := json.Unmarshal(j.Spec.ExtraVars, &vars); err != nil {
		return nil
	}
	var targets []string
	if err := json.Unmarshal(vars["target_clusters"], &targets); err != nil {
		return nil
	}
	return targets
}

// launchTime returns when the job was launched, or the best guess if its annotation is damaged.
func (j *AnsibleJob) launchTime(now time.Time) time.Time {
	if at, err := time.Parse(time.RFC3339, j.Annotations[timeAnnotation]); err == nil {
		return at
	}
	if !j.CreationTimestamp.IsZero() {
		return j.CreationTimestamp.Time
	}
	return now
}
