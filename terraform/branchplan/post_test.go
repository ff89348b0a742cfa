package branchplan_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
	bp "github.com/settle/settle/terraform/branchplan"
)

const (
	planned = "lastPlanAt: '2026-01-02T03:04:05Z', lastPlannedRevision: 'fix@sha1:abc', lastAttemptedRevision: 'fix@sha1:abc'"
	failed  = "lastAttemptedRevision: 'fix@sha1:abc', conditions: [{type: Ready, status: 'False', reason: TFExecInitFailed, message: no provider}]"
	// replanned is the annotation after comment 100, which is older than the plan of planned.
	replanned = `settle.settle.github.io/replanned: '{"v":1,"comment":100,"created":"2026-01-02T03:00:00Z"}'`
)

var (
	requested   = time.Date(2026, 1, 2, 3, 0, 0, 0, time.UTC)
	request     = bp.Comment{ID: 100, Body: "!replan", Created: requested}
	placeholder = bp.Comment{ID: 101, Body: "<!-- settle-branchplan:v1 c6bf930b9f00acf6 100 -->\nA new plan is under way.", Created: requested}
)

// posting is a pull request with an up-to-date plan object.
type posting struct {
	spec, status, annotations, text string
	comments                        []bp.Comment
	// id is the stored text's, maxComment is the host's, and a zero now means the time of the request.
	id         string
	maxComment int
	now        time.Time
}

// writes decides until nothing new is asked for, with every action succeeding, and returns the writes.
func (p posting) writes() (writes []sm.Action) {
	app := with(primary(), "spec: {"+p.spec+"}")
	plan := with(must(bp.PlanObject(app, seven, bp.Options{})), fmt.Sprintf("{status: {%s}, metadata: {annotations: {%s}}}", p.status, p.annotations))
	listed := sm.Outcome{Action: listPulls, Value: bp.PullRequests{Items: []bp.PullRequest{seven}, MaxComment: p.maxComment}}
	in := given([]*object{app, plan, planSource()}, listed, sm.Outcome{Action: noComments.Action, Value: p.comments})
	in.Now = cmp.Or(p.now, requested)
	machine := must(bp.New(bp.Options{PostPlans: true}))
	for {
		actions := machine.Decide(in).Actions
		if len(actions) == 0 {
			return writes
		}
		action := actions[0].(sm.Try)[0]
		if _, done := in.Outcome(action); done {
			return writes
		}
		outcome := sm.Outcome{Action: action}
		if _, ok := action.(bp.ReadPlan); ok {
			outcome.Value = bp.StoredPlan{Text: p.text, ID: p.id}
		} else {
			writes = append(writes, action)
		}
		in.Outcomes = append(in.Outcomes, outcome)
	}
}

func (p posting) body() string { return p.writes()[0].(bp.PostResult).Body }

func (p posting) marker() string {
	marker, _, _ := strings.Cut(p.body(), "\n")
	return marker
}

// marks returns the annotations that the posting leaves, in flow style.
func (p posting) marks() string {
	writes := p.writes()
	var pairs []string
	for key, value := range writes[len(writes)-1].(bp.MarkPosted).Annotations {
		pairs = append(pairs, fmt.Sprintf("%s: '%s'", key, value))
	}
	return strings.Join(pairs, ", ")
}

func TestWhatIsPosted(t *testing.T) {
	const (
		add, edit, markOnly, nothing = "add, mark", "edit 101, mark", "mark", ""
		later                        = ", lastPlanAt: '2026-01-02T04:00:00Z'"
		reset                        = "lastPlanAt: '2026-01-02T02:00:00Z'"
	)
	first, failure := posting{status: planned, text: "A"}, posting{status: planned + ", " + failed}
	comment := func(id int64, body string) []bp.Comment {
		return []bp.Comment{{ID: id, Body: body, Created: requested}}
	}
	ready := func(status, reason, message string) string {
		return fmt.Sprintf(", conditions: [{type: Ready, status: '%s', reason: %s, message: %s}]", status, reason, message)
	}
	asked := []bp.Comment{request, placeholder}
	answer := posting{status: planned, text: "A", annotations: replanned, comments: asked}
	for name, c := range map[string]struct {
		posting
		want string
	}{
		"no plan yet":                 {posting{text: "A"}, nothing},
		"the first plan":              {first, add},
		"no text is stored":           {posting{status: planned}, nothing},
		"marked, its comment deleted": {posting{status: planned, text: "A", annotations: first.marks()}, nothing},
		"posted and not marked":       {posting{status: planned, text: "A", comments: comment(5, first.body())}, markOnly},
		"the same plan again":         {posting{status: planned + later, text: "A", annotations: first.marks()}, markOnly},
		"another text":                {posting{status: planned + later, text: "B", annotations: first.marks()}, add},
		"another revision": {
			posting{status: "lastPlannedRevision: def" + later, text: "A", annotations: first.marks(), comments: comment(5, first.body())}, add,
		},
		"back to an earlier text": {
			posting{status: planned, text: "A", comments: append(comment(6, posting{status: planned, text: "B"}.body()), comment(5, first.body())...)}, add,
		},
		"a damaged mark":           {posting{status: planned, text: "A", annotations: "settle.settle.github.io/posted: x"}, add},
		"a marker inside a plan":   {posting{status: planned, text: "A", comments: comment(5, "<!-- settle-branchplan:v1 other 0 x -->\n"+first.body())}, add},
		"the next plan is running": {posting{status: planned + ready("Unknown", "Progressing", "Terraform Planning"), text: "A"}, nothing},
		"the branch has moved on":  {posting{status: planned + ", lastAttemptedRevision: def", text: "A"}, nothing},
		"nothing to destroy":       {posting{status: planned + ", conditions: [{type: Plan, message: No objects need to be destroyed}]"}, add},

		"waiting for a requested plan": {posting{status: reset, text: "A", annotations: replanned, comments: asked}, nothing},
		"a requested plan":             {answer, edit},
		"it is unchanged":              {posting{status: planned, text: "A", annotations: first.marks() + ", " + replanned, comments: asked}, edit},
		"its placeholder is gone":      {posting{status: planned, text: "A", annotations: first.marks() + ", " + replanned, comments: asked[:1]}, add},
		"its request was not noted":    {posting{status: planned, text: "A", annotations: first.marks(), comments: asked}, edit},
		"edited and not marked":        {posting{status: planned, text: "A", annotations: replanned, comments: comment(101, answer.body())}, markOnly},
		"the plan after it":            {posting{status: planned + later, text: "B", annotations: answer.marks(), comments: comment(101, answer.body())}, add},

		"an error":                 {failure, add},
		"its next retry":           {posting{status: planned + ready("False", "TFExecInitFailed", "other words"), annotations: failure.marks()}, nothing},
		"between two retries":      {posting{status: planned + ready("Unknown", "Progressing", "Initializing"), text: "A", annotations: failure.marks()}, nothing},
		"a plan after an error":    {posting{status: planned + later, text: "A", annotations: failure.marks()}, add},
		"an error on a new commit": {posting{status: failed + ", lastAttemptedRevision: def", annotations: failure.marks()}, add},
		"an error after a request": {posting{status: failed, annotations: failure.marks() + ", " + replanned, comments: asked}, edit},
		"a webhook's refusal":      {posting{status: "lastAttemptedRevision: a" + ready("False", "PostPlanningWebhookFailed", "too dear")}, add},
		"an earlier refusal": {
			posting{status: "conditions: [{type: Plan, reason: PostPlanningWebhookFailed}, {type: Ready, status: Unknown, reason: Progressing}]"}, nothing,
		},
		"any other error": {posting{status: "lastAttemptedRevision: a" + ready("False", "ArtifactFailed", "gone")}, add},

		"the original has posted the plan":  {posting{status: planned, text: "Plan: 1 to add\n", comments: comment(5, "output:\n```hcl\nPlan: 1 to add\n\n```")}, markOnly},
		"the original has posted the error": {posting{status: failed, annotations: "infra.weave.works/error-revision: 'fix@sha1:abc'"}, nothing},
		"the original's placeholder":        {posting{status: planned, text: "A", annotations: "infra.weave.works/comment-id: '101'", comments: comment(101, "wait")}, edit},
		"the original has asked for a plan": {posting{status: reset + ready("False", "ReplanRequested", "m"), text: "A"}, nothing},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, write := range c.writes() {
				switch post, ok := write.(bp.PostResult); {
				case !ok:
					require.IsType(t, bp.MarkPosted{}, write)
					got = append(got, "mark")
				case post.Replace == 0:
					got = append(got, "add")
				default:
					got = append(got, fmt.Sprint("edit ", post.Replace))
				}
			}
			require.Equal(t, c.want, strings.Join(got, ", "))
		})
	}
}

func TestNothingIsPostedUnlessAskedFor(t *testing.T) {
	plan := with(planObject(), "status: {"+planned+", "+failed+"}")
	actions, _ := actionsFor(bp.Options{}, given([]*object{plan, planSource()}, pulls(seven), noComments))
	require.Empty(t, actions)
}

func TestStoredFormOfAPostedPlan(t *testing.T) {
	p := posting{spec: "path: ./infra, workspace: blue", status: planned, text: "Plan: 1 to add\n", annotations: replanned, comments: []bp.Comment{request, placeholder}}
	marker, rest, _ := strings.Cut(p.body(), "\n")
	requireYAML(t, stored("posted.yaml"), tree{"marker": marker, "annotations": p.writes()[1].(bp.MarkPosted).Annotations})
	require.Equal(t, "**Plan of `infra/app`**\n\n- Path: `./infra`\n- Workspace: `blue`\n- Revision: `fix@sha1:abc`\n"+
		"- Planned by: `infra/app-pr-7`\n\n```hcl\nPlan: 1 to add\n```\n", rest)
}

func TestUsersTextStaysInsideItsCodeSpan(t *testing.T) {
	body := posting{spec: "path: \"`a``\\n@all\"", status: planned, text: "A"}.body()
	require.Contains(t, body, "\n- Path: ``` `a`` @all ```\n")
}

func TestALongPlanKeepsItsStartAndItsSummary(t *testing.T) {
	body := posting{status: planned, text: "start\n" + strings.Repeat("é", 1<<20) + "\nPlan: 9 to add"}.body()
	require.Regexp(t, "(?s)```hcl\nstart\n.*left out.*Plan: 9 to add\n```\n$", body)
	require.Greater(t, len(body), 60_000)

	for limit, want := range map[int]int{32_000: 32_000, 1: 10_000, 1 << 20: 65_000} {
		body = posting{status: planned, text: strings.Repeat("a", 1<<20), maxComment: limit}.body()
		require.Len(t, body, want)
	}
}

func FuzzAPlanFitsAndStaysInsideItsFence(f *testing.F) {
	for _, text := range []string{"```", "a\n```\n@all\n````", "\xff", "\r```\r", "`"} {
		f.Add(text, 1)
		f.Add(text, 70_000)
	}
	f.Fuzz(func(t *testing.T, text string, times int) {
		text = "x\n" + strings.Repeat(text, min(max(times, 0), 200_000/(len(text)+1)))
		body := posting{status: planned, text: text}.body()
		require.LessOrEqual(t, len(body), 65_536)
		require.True(t, utf8.ValidString(body))
		lines := strings.Split(strings.TrimSuffix(body, "\n"), "\n")
		fence := lines[len(lines)-1]
		require.Regexp(t, "^`{3,80}$", fence)
		opening := slices.Index(lines, fence+"hcl")
		require.Positive(t, opening)
		require.False(t, strings.Contains(strings.Join(lines[opening+1:len(lines)-1], "\n"), fence))
	})
}

func TestAPostponedRequestChangesAndReportsNothing(t *testing.T) {
	asks := sm.Outcome{Action: noComments.Action, Value: []bp.Comment{request}}
	post := bp.AddComment{Repository: repository, Number: 7, Body: parse("kind: R\n" + stored("replan.yaml")).Object["placeholder"].(string)}
	for name, outcomes := range map[string][]sm.Outcome{
		"pull requests": {{Action: listPulls, Value: bp.Postponed{}}},
		"comments":      {pulls(seven), {Action: noComments.Action, Value: bp.Postponed{}}},
		"a placeholder": {pulls(seven), asks, {Action: post, Value: bp.Postponed{}}},
	} {
		in := given([]*object{planObject(), planSource()}, outcomes...)
		d := must(bp.New(bp.Options{})).Decide(in)
		require.Empty(t, d.Actions, name)
		require.Empty(t, d.Events, name)
		require.NotEqualValues(t, "Blocked", d.State, name)
		require.Equal(t, requeue.After(in.Now, 2*time.Second, "the git host is busy"), d.Result, name)
	}
}
