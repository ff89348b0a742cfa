package branchplan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	sm "github.com/settle/settle/statemachine"
)

// work is what one decision wants done about the copies. Writes wait until no query is open, so
// that all questions of a round go out together.
type work struct {
	copier
	inventory
	in         *Input
	repository Repository
	// outcomes holds the latest of each action, by its text.
	outcomes map[string]int

	queries, writes []sm.Action
	// notices holds what is to be said of a pull request, and was holds the stored reasons.
	notices map[int]sm.Event
	was     map[int]string
}

// survey returns the work under the rule, or nil if the rule touches no copy.
func (p *planner) survey(rule string, in *Input) *work {
	var list PullRequests
	switch rule {
	case ruleFollow, rulePartial:
		list, _, _ = listing(in)
	case ruleRemove, ruleNoGit:
	default:
		return nil
	}
	w := &work{
		copier: copierOf(in.Observed.Primary, &p.opts), in: in,
		outcomes: make(map[string]int, len(in.Outcomes)), notices: map[int]sm.Event{}, was: map[int]string{},
	}
	w.inventory = takeInventory(&in.Observed, w.copier, in.Observed.Listed)
	w.repository, _ = repositoryOf(&in.Observed)
	for i, o := range in.Outcomes {
		w.outcomes[o.Action.String()] = i
	}
	for _, reason := range slices.Sorted(maps.Keys(in.Stored.Reported)) {
		for _, number := range in.Stored.Reported[reason] {
			w.was[number] = reason
		}
	}

	prs := make(map[int]PullRequest, len(list.Items))
	for _, pr := range list.Items {
		// Pages that overlap can show one twice. Open wins, as it deletes nothing.
		if first, twice := prs[pr.Number]; pr.Number > 0 && (!twice || first.Closed) {
			prs[pr.Number] = pr
		}
	}
	numbers := slices.Collect(maps.Keys(prs))
	numbers = slices.AppendSeq(numbers, maps.Keys(w.plans))
	numbers = slices.AppendSeq(numbers, maps.Keys(w.planSources))
	numbers = slices.AppendSeq(numbers, maps.Keys(w.was))
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		pr, found := prs[number]
		if !found && rule == rulePartial {
			w.keepNotice(number)
			continue
		}
		verdict := unwanted
		if found {
			verdict = w.judge(pr)
		}
		if verdict == unwanted {
			w.remove(number)
		} else {
			w.keep(pr, verdict == wanted)
		}
	}
	return w
}

// outcome is Input.Outcome in constant time.
func (w *work) outcome(action sm.Action) []sm.Outcome {
	if i, ok := w.outcomes[action.String()]; ok && reflect.DeepEqual(w.in.Outcomes[i].Action, action) {
		return w.in.Outcomes[i : i+1]
	}
	return nil
}

// query returns the answer, and asks if there is none yet. A postponed query counts as not asked.
func query[T any](w *work, number int, q sm.Query) (value T, asked bool, err error) {
	if w.postponed(q) {
		w.keepNotice(number)
		return value, false, nil
	}
	value, asked, err = sm.Answer[T](w.outcome(q), q)
	if !asked {
		w.queries = append(w.queries, sm.Try{q})
	}
	return value, asked, err
}

func (w *work) postponed(action sm.Action) bool {
	return slices.ContainsFunc(w.outcome(action), isPostponed)
}

// keep brings the copies of an open pull request up to date. Unless sure, it creates and deletes nothing.
func (w *work) keep(pr PullRequest, sure bool) {
	n := pr.Number
	sourceRef, planRef := w.planSourceRef(n), w.planRef(n)
	source, plan := w.sources[sourceRef], w.terraforms[planRef]
	if plan != nil && !slices.Contains(w.plans[n], plan) {
		w.clash(n, plan)
		if sure {
			w.removeSources(n, nil)
		}
		return
	}
	if source != nil && !slices.Contains(w.planSources[n], source) {
		w.clash(n, source)
		return
	}
	wantSource, err := w.planSource(w.in.Observed.Source, pr)
	if err != nil {
		w.warn(n, "PullRequestInvalid", err.Error())
		return
	}
	if !sure && (source == nil || plan == nil) {
		return
	}
	if sure {
		w.removeSources(n, source)
		w.removeTwin(n, plan)
	}

	var steps sm.Try
	// tofu-controller lets a plan object go only when its source has an artifact.
	if slices.ContainsFunc(w.users[sourceRef], terminating) {
		resume(specOf(wantSource))
	}
	switch {
	case source == nil:
		steps = append(steps, Create{wantSource})
	case !terminating(source):
		// Attaching a plan object takes the source over. That write also fails a former holder's delete.
		steps = overwrite(steps, source, wantSource, !slices.Contains(w.users[sourceRef], plan) && !w.holds(source))
	}
	wantPlan := w.planObject(w.in.Observed.Primary, planRef.Name, n)
	switch {
	case terminating(plan):
		steps = releasePlan(steps, plan)
	case terminating(source) && !slices.Contains(w.users[sourceRef], plan):
	case plan == nil:
		steps = append(steps, Create{wantPlan})
	default:
		steps = overwrite(steps, plan, wantPlan, false)
		if len(steps) == 0 {
			steps = w.converse(n, plan)
		}
	}
	w.write(n, steps)
}

// planRef names the pull request's plan object. One that exists keeps its name.
func (w *work) planRef(number int) Ref {
	primary := w.in.Observed.Primary
	best := workingPlanName(primary, workspaceOf(primary), number)
	for _, name := range []string{best, planName(w.Primary.Name, number), shortPlanName(w.Primary.Name, number)} {
		ref := Ref{w.Primary.Namespace, name}
		if slices.Contains(w.plans[number], w.terraforms[ref]) {
			return ref
		}
	}
	return Ref{w.Primary.Namespace, best}
}

// converse returns the next steps in the pull request's comments: a request for a new plan comes
// before the posting of the last one.
func (w *work) converse(number int, plan *object) sm.Try {
	comments, asked, err := query[[]Comment](w, number, ListComments{w.repository, number})
	if err != nil {
		w.warn(number, "CommentsUnknown", fmt.Sprintf("cannot list the comments of pull request %d: %v", number, err))
	}
	if !asked || err != nil {
		return nil
	}
	if request, found := newestRequest(comments, plan); found {
		return w.replan(number, plan, comments, request)
	}
	if w.opts.PostPlans {
		return w.post(number, plan, comments)
	}
	return nil
}

func (w *work) clash(number int, with *object) {
	w.warn(number, "NameClash", fmt.Sprintf("pull request %d is not planned: %s exists and lacks the planner's labels for it", number, describe(with)))
}

// overwrite appends the update, if one is needed, that gives have the spec, labels and origin of want.
func overwrite(steps sm.Try, have, want *object, takeOver bool) sm.Try {
	labels := field[map[string]any](want, "metadata", "labels")
	had, traced := originOf(have)
	wants, _ := originOf(want)
	// Those who share a copy must not take turns at writing their own name on it.
	traced = traced && !takeOver && had.Primary.Name == wants.Primary.Name && had.Source == wants.Source
	if traced && reflect.DeepEqual(specOf(have), specOf(want)) && reflect.DeepEqual(field[map[string]any](have, "metadata", "labels"), labels) {
		return steps
	}
	next := clone(have.Object)
	next["spec"], child(next, "metadata")["labels"] = specOf(want), labels
	if !traced {
		setOrigin(next, wants)
	}
	return append(steps, Update{&object{Object: next}})
}

func setOrigin(u map[string]any, o origin) {
	child(child(u, "metadata"), "annotations")[originKey] = encode(o)
}
