package layer_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/explore"
	"github.com/settle/settle/terraform/layer"
)

// The properties.
const (
	oneRun       = "never two unfinished runs"
	oneApply     = "never a second apply of a plan whose apply succeeded"
	noForbidden  = "never an apply that a hold, a window or a missing approval forbids"
	noLostSync   = "never a lost sync request"
	noNeedless   = "never a plan that nothing calls for, nor an apply of a superseded plan"
	noReusedName = "never the name of a run that reported, used again"
	noForeign    = "never an apply of a plan from another branch"
	noUnmerged   = "never an apply of a pull request"
	noOverlap    = "never a run beside another layer's that has started"
	settles      = "all due work is done and recorded"
)

type model = explore.Model[world, layer.Observed, layer.Records]

// world is a cluster with one layer. Commit 1 deletes nothing, and commit 2 does. A plan is known by
// its run's place in Runs, counted from 1, which is also its sum. A live read shows exactly the runs that
// exist, unless the setup has slowLists.
type world struct {
	Layer  layerObject
	Runs   [8]runObject // in order of creation, deleted ones included
	Lease  bool
	Rival  rivalRun
	Frozen bool // a deny window is open until the next tick

	SummaryLost int8   // the plan whose summary the datastore has not got
	SyncOwed    bool   // no plan was created since the last request
	Broken      string // the property that a create broke
}

type layerObject struct {
	Head, Branch       int8
	Planned, PlannedAt int8
	PlanRun            string
	PlanIsOld          bool
	Applied, Approved  int8
	Sync               string
	Status             explore.Packed[layer.Records]
}

type runObject struct {
	Name             string
	Action           layer.Verb
	Commit, Plan     int8
	Branch           int8 // not visible in the cluster
	Source           string
	Sequence, Repeat int8
	State            string
	Deleted          bool
	Reported         bool // not visible in the cluster
}

func (r *runObject) unfinished() bool { return r.Name != "" && !r.Deleted && r.State == "" }

func (w *world) find(match func(*runObject) bool) (int8, *runObject) {
	for i := range w.Runs {
		if match(&w.Runs[i]) {
			return int8(i + 1), &w.Runs[i]
		}
	}
	return 0, nil
}

func (w *world) running() *runObject {
	_, r := w.find((*runObject).unfinished)
	return r
}

func (w *world) newest() *runObject {
	for i := len(w.Runs) - 1; i >= 0; i-- {
		if w.Runs[i].Name != "" {
			return &w.Runs[i]
		}
	}
	return nil
}

func (w *world) applied(plan int8) bool {
	_, r := w.find(func(r *runObject) bool { return r.Plan == plan && (r.Reported || r.State == layer.RunSucceeded) })
	return r != nil
}

func number(n int8) string { return strconv.Itoa(int(n)) }

func parse(s string) int8 {
	n, _ := strconv.Atoi(s)
	return int8(n)
}

// setup is what stays the same through one search.
type setup struct {
	autoApply bool
	history   int
	locks     bool // runs hold the Lease
	oneCache  bool // the layer and its runs lag together
	holdDrift bool
	limit     bool // a limit of one change stands in for the delete guard
	branches  bool // the layer's branch is observed
	// pullRequest makes the layer a pull request's.
	pullRequest bool
	// ignoresQueued hides a rival that has not started, from the machine and from the check before a create.
	ignoresQueued bool
	// randomNames makes every create a new run, as generateName does.
	randomNames bool
	// slowLists has runs found as a binding finds them, from lists that show a run only once it is recorded.
	slowLists bool
	// underivedNames keeps that search from working out the names of unrecorded runs.
	underivedNames bool
}

func (s setup) observe(w world) layer.Observed {
	now, l := explore.Now(), w.Layer
	o := layer.Observed{
		Name: "app", PullRequest: s.pullRequest, BranchCommit: number(l.Head), RelevantCommit: number(l.Head),
		Settings: layer.Settings{OpenTofu: ptr.To(true), AutoApply: &s.autoApply, NonDestructiveApply: ptr.To(true), History: &s.history},
	}
	if l.Planned > 0 {
		o.LastPlan = layer.Report{Commit: number(l.PlannedAt), Date: now.Format(time.UnixDate), Sum: ptr.To(number(l.Planned)), Run: l.PlanRun + "/0"}
		if l.PlanIsOld {
			o.LastPlan.Date = now.Add(-5 * time.Hour).Format(time.UnixDate)
		}
	}
	if l.Applied > 0 {
		o.LastApply = layer.Report{Sum: ptr.To(number(l.Applied)), Commit: number(w.Runs[l.Applied-1].Commit)}
	}
	if s.holdDrift {
		o.HoldDrift = ptr.To("true")
	}
	if s.limit {
		o.MaxChanges, o.Settings.NonDestructiveApply = ptr.To("1"), nil
	}
	if s.branches {
		o.Source.Branch = number(l.Branch)
	}
	if l.Approved > 0 {
		o.Approval = number(l.Approved)
	}
	if l.Sync != "" {
		o.SyncRequest = &l.Sync
	}
	if w.Lease {
		o.Lock = "lock"
	}
	s.observeRival(w.Rival, &o)
	if w.Frozen {
		o.Repository.Windows = []layer.Window{{
			Kind: "deny", Schedule: fmt.Sprintf("%d %d * * *", now.Minute(), now.Hour()), Duration: "1m",
			Layers: []string{"*"}, Actions: []layer.Verb{layer.Plan, layer.Apply},
		}}
	}
	for _, r := range w.Runs {
		if r.Name == "" || r.Deleted {
			continue
		}
		// All runs are created within one second, the worst case for telling their order.
		run := layer.Run{
			Name: r.Name, Created: now.Add(-time.Hour), Action: r.Action, Revision: number(r.Commit), State: r.State, Retries: 5,
			Mark: layer.Mark{Source: r.Source},
		}
		run.Mark.Sequence = int(r.Sequence)
		run.Mark.Repeats = int(r.Repeat)
		if r.Plan > 0 {
			run.Artifact, run.Mark.Sum = layer.Artifact{Run: w.Runs[r.Plan-1].Name, Attempt: "0"}, number(r.Plan)
		}
		o.Runs = append(o.Runs, run)
	}
	if s.slowLists {
		o.Runs = s.findRuns(o, l.Status.Unpack().Records)
	}
	return o
}

// findRuns returns those of the existing runs that a RunFinder arrives at.
func (s setup) findRuns(o layer.Observed, stored layer.Records) []layer.Run {
	server := runServer{owned: o.Runs}
	for _, r := range o.Runs {
		if slices.ContainsFunc(stored.LatestRuns, func(entry layer.RunRecord) bool { return entry.Name == r.Name }) {
			server.listed = append(server.listed, r)
		}
	}
	finder := layer.RunFinder{Layer: o.Name, UID: "uid", PlanRun: o.LastPlan.Run, LastRun: stored.LastRun.Name, Get: server.get}
	if s.underivedNames {
		finder.UID = "another"
	}
	runs, err := finder.FromServer(server.listed, stored.LatestRuns, server.list)
	if err != nil {
		panic(err)
	}
	return runs
}

func (s setup) mayApply(w *world, plan int8) bool {
	if s.pullRequest {
		return false
	}
	commit := w.Runs[plan-1].Commit
	_, before := w.find(func(r *runObject) bool { return r.Action == layer.Apply && r.Commit == commit && w.applied(r.Plan) })
	isHeldDrift := s.holdDrift && before != nil
	return w.Layer.Approved == plan || s.autoApply && commit == 1 && w.SummaryLost != plan && !isHeldDrift
}

// planIsCurrent reports whether the last plan is recent, and of the layer's branch and head.
func (w *world) planIsCurrent() bool {
	l := &w.Layer
	return l.PlannedAt == l.Head && !l.PlanIsOld && w.Runs[l.Planned-1].Branch == l.Branch
}

// sourceIsLost reports whether the layer has moved, and neither a run nor the status tells what the last plan is of.
func (w *world) sourceIsLost() bool {
	l := &w.Layer
	return l.Branch > 0 && w.Runs[l.Planned-1].Deleted && !strings.Contains(string(l.Status), l.PlanRun+" made it from source")
}

func (s setup) create(w *world, a layer.CreateRun) {
	slot, free := w.find(func(r *runObject) bool { return r.Name == "" })
	if s.randomNames {
		a.Name += "-" + number(slot)
	}
	if _, r := w.find(func(r *runObject) bool { return r.Name == a.Name && !r.Deleted }); r != nil {
		return
	}
	_, namesake := w.find(func(r *runObject) bool { return r.Name == a.Name && r.Reported })
	l, plan, planning := &w.Layer, parse(a.Mark.Sum), a.Action == layer.Plan
	switch {
	case !planning && s.pullRequest:
		w.Broken = noUnmerged
	case !planning && w.applied(plan):
		w.Broken = oneApply
	case !planning && (w.Frozen || !s.mayApply(w, plan)):
		w.Broken = noForbidden
	case !planning && w.Runs[plan-1].Branch != l.Branch:
		w.Broken = noForeign
	case w.running() != nil:
		w.Broken = oneRun
	case namesake != nil:
		w.Broken = noReusedName
	case planning && l.Sync == "" && w.planIsCurrent() && !w.sourceIsLost(), !planning && plan != l.Planned:
		w.Broken = noNeedless
	}
	w.SyncOwed = w.SyncOwed && !planning
	if free == nil {
		panic("the controller keeps creating runs")
	}
	*free = runObject{Name: a.Name, Action: a.Action, Commit: parse(a.Revision), Plan: plan, Sequence: int8(a.Mark.Sequence), Repeat: int8(a.Mark.Repeats)}
	free.Branch, free.Source = l.Branch, a.Mark.Source
}

func (s setup) do(w *world, action statemachine.Action) (any, error) {
	switch a := action.(type) {
	case layer.CreateRun:
		if s.seesRival(w.Rival) {
			return theRival, errRival
		}
		s.create(w, a)
	case layer.WithdrawRun:
		return w.withdrawRival()
	case layer.DeleteRun:
		if _, r := w.find(func(r *runObject) bool { return r.Name == a.Name && !r.Deleted }); r != nil {
			r.Deleted = true
		}
	case layer.ClearSyncRequest:
		w.Layer.Sync = ""
	case layer.ReadSummary:
		slot, r := w.find(func(r *runObject) bool { return r.Name == a.Run && r.Reported })
		switch {
		case r == nil || slot == w.SummaryLost:
			return layer.Summary{}, nil
		case r.Action == layer.Apply:
			return layer.Summary{Text: "Apply Successful"}, nil
		}
		return layer.Summary{Text: fmt.Sprintf("Plan: 1 to create, 0 to update, %d to delete", r.Commit-1)}, nil
	}
	return nil, nil
}

// runner makes Burrito's next write for the run under way: lock, report, unlock, finish.
func (s setup) runner(w *world) {
	slot, r := w.find((*runObject).unfinished)
	switch l := &w.Layer; {
	case r == nil:
	case s.locks && w.Lease == r.Reported:
		w.Lease = !r.Reported
	case r.Reported:
		r.State = layer.RunSucceeded
	case r.Action == layer.Plan:
		l.Planned, l.PlanRun, l.PlannedAt, l.PlanIsOld, r.Reported = slot, r.Name, r.Commit, false, true
	default:
		l.Applied, r.Reported = r.Plan, true
	}
}

func (s setup) settled(w world) bool {
	l, status := w.Layer, w.Layer.Status.Unpack()
	if w.running() != nil || l.Sync != "" || w.newest() == nil {
		return false
	}
	var kept int
	for _, r := range w.Runs {
		if r.Name != "" && !r.Deleted && (r.Reported || r.Action == layer.Plan || r.State == layer.RunFailed) {
			kept++
		}
	}
	last := w.newest()
	switch {
	case kept > s.history || !last.Deleted && status.Records.LastRun.Name != last.Name:
		return false
	case last.State == layer.RunFailed && last.Commit == l.Head && (last.Action == layer.Plan || !l.PlanIsOld):
		return status.State == layer.MaxRetriesReached
	case !w.planIsCurrent():
		return false
	case w.applied(l.Planned):
		return status.State == layer.Idle
	}
	return !s.mayApply(&w, l.Planned) && status.State == layer.ApplyNeeded
}

// periodicTimers would hide a lost wake-up, so a search has to settle without them.
var periodicTimers = []string{"drift interval", layer.ConditionIsLastPlanTooOld, "running", "locked"}

// withoutTimers drops the wake times that have these reasons.
func withoutTimers(m layerMachine, reasons ...string) layerMachine {
	decide := m.Decide
	m.Decide = func(in layer.Input) statemachine.Decision {
		d := decide(in)
		if slices.Contains(reasons, d.Result.Reason) {
			d.Result = requeue.Result{}
		}
		return d
	}
	return m
}

// record fits the model to the one record that comes from a create: that of a run which was deleted unseen.
func (s setup) record(m layerMachine) func(layer.Input, []statemachine.Outcome) layer.Records {
	return func(in layer.Input, outcomes []statemachine.Outcome) layer.Records {
		in.Now = in.Now.Add(-time.Hour) // as for all runs, since time stands still and a back-off would never end
		if s.randomNames {
			// The run has another name than the one in the action.
			isCreate := func(o statemachine.Outcome) bool { _, ok := o.Action.(layer.CreateRun); return ok }
			in.Outcomes = slices.DeleteFunc(slices.Clone(in.Outcomes), isCreate)
		}
		return m.Record(in, outcomes)
	}
}

func (s setup) model(budget explore.Budget, steps ...step) model {
	m := model{
		Machine: withoutTimers(newMachine(layer.Options{}), periodicTimers...),
		World:   world{Layer: layerObject{Head: 1}},
		Object:  func(w world) explore.Object { return explore.Object{UID: "uid", Generation: 1 + int64(w.Layer.Branch)} },
		Observe: s.observe,
		Do:      s.do,
		Locked:  func(a statemachine.Action) bool { _, ok := a.(layer.ClearSyncRequest); return ok },
		Load:    func(w world) statemachine.Status[layer.Records] { return w.Layer.Status.Unpack() },
		Save:    func(w *world, s statemachine.Status[layer.Records]) { w.Layer.Status = explore.Pack(s) },
		Sources: []explore.Source[world]{
			{Name: "layer", Copy: func(view *world, from world) { view.Layer = from.Layer }},
			{Name: "runs", Copy: func(view *world, from world) {
				view.Runs = from.Runs
				for i := range view.Runs {
					view.Runs[i].Reported = false
				}
			}},
		},
		Reread: true,
		Steps:  steps,
		Actors: []explore.Actor[world]{{Name: "the runner", Do: s.runner}},
		Always: map[string]func(world) bool{
			noLostSync: func(w world) bool { return !w.SyncOwed || w.Layer.Sync != "" },
		},
		Settles: map[string]func(world) bool{settles: s.settled},
		Budget:  budget,
	}
	if slices.ContainsFunc(steps, func(s step) bool { return s.Name == queuesRival.Name }) {
		addRival(&m)
	}
	m.Machine.Record = s.record(m.Machine)
	for _, property := range []string{oneRun, oneApply, noForbidden, noNeedless, noReusedName, noForeign, noUnmerged} {
		m.Always[property] = func(w world) bool { return w.Broken != property }
	}
	if layerSource, runSource := m.Sources[0], m.Sources[1]; s.oneCache {
		m.Sources = []explore.Source[world]{{Name: "layer and runs", Copy: func(view *world, from world) {
			layerSource.Copy(view, from)
			runSource.Copy(view, from)
		}}}
	}
	// A source that never changes would only multiply the states.
	if s.locks {
		m.Sources = append(m.Sources, explore.Source[world]{Name: "lease", Copy: func(view *world, from world) { view.Lease = from.Lease }})
	}
	if slices.ContainsFunc(steps, func(s step) bool { return s.Name == freezes.Name }) {
		m.Sources = append(m.Sources, explore.Source[world]{Name: "repository", Copy: func(view *world, from world) { view.Frozen = from.Frozen }})
		m.Age = func(w *world) { w.Frozen = false }
	}
	return m
}

func newMachine(opts layer.Options) layerMachine {
	m, err := layer.New(opts)
	if err != nil {
		panic(err)
	}
	return m
}
