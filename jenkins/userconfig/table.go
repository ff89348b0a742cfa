package userconfig

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
)

// The states. An ordinary backup does not change the state.
const (
	// Waiting is for the base phase or the pod.
	Waiting statemachine.State = "Waiting"
	// Invalid needs a change to the spec or to what it refers to.
	Invalid statemachine.State = "Invalid"
	// Configuring applies configuration as code or scripts.
	Configuring statemachine.State = "Configuring"
	// Restoring restores a backup.
	Restoring statemachine.State = "Restoring"
	// Seeding runs the seed jobs.
	Seeding statemachine.State = "Seeding"
	// Complete has only backups left to take.
	Complete statemachine.State = "Complete"
)

// The condition types, beside Ready, Reconciling and Stalled. Those of a step are True when it has nothing to do, and
// Unknown while the spec is invalid.
const (
	ConditionPodReady      = "PodReady"
	ConditionValid         = "Valid"
	ConditionCasCApplied   = "CasCApplied"
	ConditionGroovyApplied = "GroovyApplied"
	ConditionRestored      = "Restored"
	ConditionBackedUp      = "BackedUp"
	ConditionSeeded        = "Seeded"
)

type (
	fact  = statemachine.Fact[Observed, Records]
	rule  = statemachine.Rule[Observed, Records]
	table = statemachine.Table[Observed, Records]
)

func (p *policy) table() (*table, error) {
	const deleting, backupDue = "Deleting", "BackupDue"
	flag := func(set bool) statemachine.Finding {
		if set {
			return statemachine.Yes("Yes", "")
		}
		return statemachine.No("No", "")
	}
	facts := []fact{
		{Name: deleting, Hidden: true, Test: func(in Input) statemachine.Finding { return flag(in.Observed.Deleting) }},
		{Name: backupDue, Hidden: true, Test: func(in Input) statemachine.Finding { return flag(in.Records.Pod.Running) }},
		{Name: ConditionPodReady, Test: podReady},
		{Name: ConditionValid, Test: valid},
		{Name: ConditionBackedUp, Test: func(in Input) statemachine.Finding { return (&view{p, in}).backedUp() }},
	}
	rules := []rule{
		{Name: "leave alone", When: statemachine.True(deleting)},
		{Name: "wait for the pod", When: statemachine.False(ConditionPodReady), State: Waiting},
		{Name: "back up", When: statemachine.True(backupDue), Then: func(in Input, _ statemachine.Facts) statemachine.Decision {
			return statemachine.Decision{Actions: []statemachine.Action{TakeBackup{in.Records.Pod.UID, in.Records.Pod.Backup}}}
		}},
		{Name: "refuse the spec", When: statemachine.False(ConditionValid), State: Invalid},
	}
	steps := map[Step]struct {
		rule, condition string
		state           statemachine.State
	}{
		StepCasC:    {"apply configuration as code", ConditionCasCApplied, Configuring},
		StepGroovy:  {"run scripts", ConditionGroovyApplied, Configuring},
		StepRestore: {"restore", ConditionRestored, Restoring},
		StepSeeds:   {"run seed jobs", ConditionSeeded, Seeding},
	}
	for _, step := range p.Order {
		s, ok := steps[step]
		if !ok {
			continue
		}
		facts = append(facts, fact{Name: s.condition, Test: func(in Input) statemachine.Finding {
			if len(in.Observed.problems()) > 0 {
				return statemachine.Unsure(reasonInvalid, "")
			}
			return (&view{p, in}).stage(step).Finding
		}})
		rules = append(rules, rule{
			Name: s.rule, When: statemachine.False(s.condition), State: s.state,
			Then: func(in Input, _ statemachine.Facts) statemachine.Decision {
				now := (&view{p, in}).stage(step)
				d := statemachine.Decision{Result: now.wake, Events: now.events}
				for _, a := range slices.Concat(now.actions, now.aside) {
					d.Actions = append(d.Actions, statemachine.Try{a})
				}
				return d
			},
		})
	}
	return statemachine.NewTable(facts, append(rules, rule{Name: "rest", State: Complete}))
}

func podReady(in Input) statemachine.Finding {
	switch o := &in.Observed; {
	case !o.BaseDone:
		return statemachine.No(reasonPending, "the base phase has not finished")
	case o.Pod.UID == "":
		return statemachine.No(reasonPending, "there is no pod")
	case o.Pod.Terminating:
		return statemachine.No(reasonPending, "the pod is terminating")
	case !o.Pod.Ready:
		return statemachine.No(reasonPending, "the pod is not ready")
	}
	return statemachine.Yes("PodReady", "")
}

func valid(in Input) statemachine.Finding {
	const shown = 5
	problems := in.Observed.problems()
	if len(problems) == 0 {
		return statemachine.Yes("Valid", "")
	}
	message := text.Cut(strings.Join(problems[:min(len(problems), shown)], "; "), 2048)
	if len(problems) > shown {
		message += fmt.Sprintf("; and %d more", len(problems)-shown)
	}
	return statemachine.No(reasonInvalid, message)
}

// decide adds to the table's decision what holds across its rules: the shared status, labels, Ready and events.
func (p *policy) decide(t *table, in Input) statemachine.Decision {
	if in.Observed.Deleting {
		return statemachine.Decision{}
	}
	d := t.Decide(in)
	var first []statemachine.Action
	if publish, due := (&view{p, in}).unpublished(); due && in.Records.Pod.Running {
		first = append(first, publish) // A backup runs only under a number that the base phase can see.
	} else if due {
		first = append(first, statemachine.Try{publish})
	}
	if in.Observed.podReady() && !in.Records.Pod.Running && conditions.IsTrue(d.Conditions, ConditionValid) {
		for _, label := range in.Observed.Unlabelled {
			first = append(first, statemachine.Try{label})
		}
	}
	d.Actions = append(first, d.Actions...)
	d.Events = append(d.Events, events(&in, d.Conditions)...)
	d.Conditions = append(d.Conditions, ready(&in, d.Conditions)...)
	return d
}

// ready reports a pod that is not ready, or else the first of the worst among the other conditions.
func ready(in *Input, parts []metav1.Condition) []metav1.Condition {
	var worst *metav1.Condition
	for i := range parts {
		c := &parts[i]
		if c.Status != metav1.ConditionFalse {
			continue
		}
		// That no backup was taken yet explains nothing while another step is under way.
		if worst == nil || severity(c.Reason) > severity(worst.Reason) || worst.Type == ConditionBackedUp && worst.Reason == reasonPending {
			worst = c
		}
		if c.Type == ConditionPodReady && conditions.IsTrue(parts, ConditionValid) {
			break
		}
	}
	switch b := &in.Observed.Backup; {
	case worst != nil && severity(worst.Reason) == stalled:
		return conditions.MarkStalled(worst.Reason, worst.Message)
	case worst != nil:
		return conditions.MarkReconciling(worst.Reason, worst.Message)
	case b.on() && b.RecoveryOnce != 0:
		return conditions.MarkReconciling("RecoveryPending", fmt.Sprintf("backup %d is restored when the pod is replaced", b.RecoveryOnce))
	}
	return conditions.MarkReady("Complete", "")
}

func events(in *Input, parts []metav1.Condition) (events []statemachine.Event) {
	for _, c := range parts {
		if c.Status == metav1.ConditionFalse && severity(c.Reason) > underWay && in.Changes(c) {
			events = append(events, statemachine.Event{Warning: true, Reason: c.Reason, Message: c.Message})
		}
	}
	now, before := &in.Records.Pod, &in.Stored.Pod
	if !in.Stored.Started {
		return events
	}
	if now.UID != before.UID {
		before = &Progress{}
	}
	if now.Restore == done && before.Restore != done && now.Restored != 0 {
		events = append(events, statemachine.Event{Reason: "Restored", Message: fmt.Sprintf("restored backup %d", now.Restored)})
	}
	if removed := without(before.Seeds, in.Observed.seedIDs()); len(without(removed, now.Seeds)) > 0 {
		events = append(events, statemachine.Event{Warning: true, Reason: "SeedRemoved", Message: fmt.Sprintf(
			"the jobs of the removed seeds %q stay until the pod is replaced", removed)})
	}
	if !now.Completed.IsZero() && before.Completed.IsZero() {
		events = append(events, statemachine.Event{Reason: "Completed", Message: "the user configuration is complete"})
	}
	return events
}
