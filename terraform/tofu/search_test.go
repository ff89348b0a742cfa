package tofu_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/simtest"
	"github.com/settle/settle/terraform/branchplan"
	"github.com/settle/settle/terraform/tofu"
)

const (
	home = "flux-system"
	// armed is all by which a Terraform object can change the infrastructure, beside approvePlan.
	armed = "force: true, destroyResourcesOnDeletion: true, writeOutputsToSecret: {name: out}, tfstate: {forceUnlock: auto}"

	cannotApply  = "no copy can apply"
	sourceStays  = "a plan source outlives its plan object"
	oneCopyEach  = "one copy for each open pull request"
	searchedPoll = time.Minute
)

type property = func(context.Context, client.Reader) error

// simulation is the planner with a git host, and with tofu-controller beside it.
type simulation struct {
	simtest.Scenario
	host       *gitHost
	postsPlans bool
	// mutate, if set, spoils the options at each start of the process.
	mutate func(manager.Manager, *tofu.Options)
}

func newSimulation(crdFiles []string, open ...int) *simulation {
	s := &simulation{host: newHost(open...)}
	s.Scenario = simtest.Scenario{
		CRDs: crdFiles, Rules: tofu.Rules(), Setup: s.setup, Others: []func(manager.Manager) error{tofuController{}.setup},
		Steps:        []simtest.Step{simtest.Create(secret(home), gitRepository(home, "repo"), terraform(home, "app", "repo", armed))},
		Always:       map[string]property{cannotApply: noCopyCanApply, sourceStays: everyPlanHasItsSource},
		Finally:      map[string]property{oneCopyEach: s.oneCopyForEachPullRequest},
		OutsideState: s.comments, Patience: 5 * time.Minute,
		HistoryKinds: []string{"OutsideState"}, // Comments stay on their pull request.
	}
	return s
}

func (s *simulation) setup(mgr manager.Manager) error {
	opts := tofu.Options{
		Host:    remoteHost{simtest.Outside(mgr, "the git host", s.host.handler())},
		Machine: branchplan.Options{PollInterval: searchedPoll, PostPlans: s.postsPlans},
	}
	if s.mutate != nil {
		s.mutate(mgr, &opts)
	}
	return tofu.Setup(context.Background(), mgr, opts)
}

func (s *simulation) then(steps ...simtest.Step) *simulation {
	s.Steps = append(s.Steps, steps...)
	return s
}

// comments returns the bodies on the git host, with the planner's placeholders apart from the rest.
func (s *simulation) comments() any {
	bodies := map[string][]string{}
	for _, c := range must(s.host.Comments(context.Background(), tofu.Repository{}, 7)) {
		topic := "others"
		if strings.Contains(c.Body, "under way") {
			topic = "placeholders"
		}
		bodies[topic] = append(bodies[topic], c.Body)
	}
	return bodies
}

// oneReplan holds once the only "!replan" has been acted on.
func (s *simulation) oneReplan(ctx context.Context, r client.Reader) error {
	if placeholders := s.comments().(map[string][]string)["placeholders"]; len(placeholders) > 1 {
		return fmt.Errorf("there are %d placeholders", len(placeholders))
	}
	plan := untyped.Named(terraformKind, home, plan7)
	if err := r.Get(ctx, client.ObjectKeyFromObject(plan), plan); err != nil {
		return err
	}
	if plan.GetAnnotations()["reconcile.fluxcd.io/requestedAt"] == "" {
		return errors.New("no plan was requested")
	}
	return nil
}

func onHost(name string, do func()) simtest.Step {
	return simtest.Step{Name: name, Do: func(context.Context, client.Client) error {
		do()
		return nil
	}}
}

func (s *simulation) leaveOpen(numbers ...int) simtest.Step {
	return onHost(fmt.Sprint("leave open ", numbers), func() { s.host.setOpen(numbers...) })
}

func (s *simulation) askForReplan() simtest.Step {
	return onHost("comment !replan", func() { s.host.say(7, "!replan") })
}

func editPrimary(spec string) simtest.Step {
	return simtest.Step{Name: "set " + spec, Do: func(ctx context.Context, c client.Client) error {
		return c.Patch(ctx, untyped.Named(terraformKind, home, "app"), mergePatch("spec: {"+spec+"}"))
	}}
}

func listCopies(ctx context.Context, r client.Reader) (plans, sources []object, _ error) {
	planList, sourceList := untyped.List(terraformKind), untyped.List(sourceKind)
	isCopy := client.HasLabels{branchplan.PlannerLabel}
	err := errors.Join(r.List(ctx, planList, isCopy), r.List(ctx, sourceList, isCopy))
	return planList.Items, sourceList.Items, err
}

func noCopyCanApply(ctx context.Context, r client.Reader) error {
	plans := untyped.List(terraformKind)
	err := r.List(ctx, plans, client.HasLabels{branchplan.PlannerLabel})
	for _, plan := range plans.Items {
		spec := plan.Object["spec"].(map[string]any)
		isSafe := spec["planOnly"] == true && spec["force"] != true && spec["approvePlan"] == nil &&
			spec["destroyResourcesOnDeletion"] != true && spec["writeOutputsToSecret"] == nil && at(&plan, "spec", "tfstate", "forceUnlock") == "no"
		if !isSafe {
			return fmt.Errorf("%s has the spec %v", plan.GetName(), spec)
		}
	}
	return err
}

func everyPlanHasItsSource(ctx context.Context, r client.Reader) error {
	plans := untyped.List(terraformKind)
	err := r.List(ctx, plans, client.HasLabels{branchplan.PlannerLabel})
	for _, plan := range plans.Items {
		ref, _ := branchplan.SourceOf(&plan)
		err = errors.Join(err, r.Get(ctx, client.ObjectKey(ref), untyped.Object(sourceKind)))
	}
	return err
}

func (s *simulation) oneCopyForEachPullRequest(ctx context.Context, r client.Reader) error {
	var want []string
	for _, pr := range must(s.host.PullRequests(ctx, tofu.Repository{})).Items {
		want = append(want, strconv.Itoa(pr.Number))
	}
	plans, sources, err := listCopies(ctx, r)
	for _, copies := range [][]object{plans, sources} {
		var got []string
		for _, u := range copies {
			got = append(got, u.GetLabels()["infra.weave.works/pr-id"])
		}
		slices.Sort(got)
		if !slices.Equal(got, want) {
			return fmt.Errorf("%v are open, and the copies of one kind are for %v", want, got)
		}
	}
	return err
}

// stories are the scenarios, by name.
var stories = map[string]func(crdFiles []string) *simulation{
	"one pull request closes and another opens": func(crdFiles []string) *simulation {
		s := newSimulation(crdFiles, 7)
		return s.then(s.leaveOpen(8))
	},
	"a comment asks for a new plan": func(crdFiles []string) *simulation {
		s := newSimulation(crdFiles, 7)
		// As the manual says, a placeholder that cannot be posted does not hold up the plan.
		s.Ignore = []simtest.Ignore{
			{Check: "same-end", Kind: "Terraform", Field: "metadata.annotations.infra.weave.works/comment-id"},
			{Check: "same-end", Kind: "OutsideState", Field: "placeholders"},
		}
		s.Finally["one request, and at most one placeholder"] = s.oneReplan
		return s.then(s.askForReplan())
	},
	"the primary is suspended and then deleted": func(crdFiles []string) *simulation {
		return newSimulation(crdFiles, 7).then(editPrimary("suspend: true")) // Every history ends with the deletion.
	},
	"a plan and an error are posted": func(crdFiles []string) *simulation {
		s := newPostingSimulation(crdFiles, "the plan of first", "kubectl -n "+home+" describe terraform "+plan7)
		return s.then(s.afterAResult(push("broken")))
	},
	"a new plan replaces its placeholder": func(crdFiles []string) *simulation {
		s := newPostingSimulation(crdFiles, "the plan of first", "the plan of first")
		return s.then(s.afterAResult(onHost("comment !replan", func() { s.host.sayAt(7, "!replan", time.Now()) })))
	},
	"a webhook refuses a commit": func(crdFiles []string) *simulation {
		s := newPostingSimulation(crdFiles, "the plan of first", "too dear")
		return s.then(s.afterAResult(push("denied")))
	},
	"a plan fails": func(crdFiles []string) *simulation {
		s := newPostingSimulation(crdFiles, "the plan of first", "kubectl -n flux-system describe terraform app-pr-7")
		return s.then(s.afterAResult(push("invalid")))
	},
	"the primary moves to another source": func(crdFiles []string) *simulation {
		s := newSimulation(crdFiles, 7)
		s.Steps[0] = simtest.Create(secret(home), gitRepository(home, "repo"), gitRepository(home, "repo2"), terraform(home, "app", "repo", armed))
		return s.then(editPrimary("sourceRef: {name: repo2}"))
	},
}

// searchStory tries each of the faults at each request, and then the seeded histories.
func searchStory(t *testing.T, name string, seeds int, faults ...simtest.Fault) {
	crdFiles := testenv.CRDFiles(t, crds...)
	simtest.Check(t, func() simtest.Scenario {
		s := stories[name](crdFiles)
		s.Seeds, s.SkipFaults = seeds, append(s.SkipFaults, simtest.FaultsExcept(faults...)...)
		return s.Scenario
	})
}

// mainStories are searched with the most kinds of fault.
var mainStories = []string{"one pull request closes and another opens", "a new plan replaces its placeholder"}

func TestSlowSearchWithAFaultAtEachWrite(t *testing.T) {
	for _, name := range mainStories {
		t.Run(name, func(t *testing.T) { searchStory(t, name, -1, simtest.LostReply, simtest.CrashAfter) })
	}
}

func TestSlowSearchWithOtherFaults(t *testing.T) {
	for name := range stories {
		faults := []simtest.Fault{simtest.LostReply, simtest.CrashAfter, simtest.LateWrite}
		if slices.Contains(mainStories, name) {
			faults = []simtest.Fault{simtest.Refused, simtest.LateWrite, simtest.Lag}
		}
		t.Run(name, func(t *testing.T) { searchStory(t, name, 5, faults...) })
	}
}

func TestCampaignWithEveryFault(t *testing.T) {
	testenv.OnlyInCampaign(t)
	for name := range stories {
		t.Run(name, func(t *testing.T) { searchStory(t, name, 200, simtest.FaultsExcept()...) })
	}
}

// spoiledWrites changes or refuses what the planner creates.
type spoiledWrites struct {
	client.Client
	spoil func(*object) error
}

func (c spoiledWrites) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	if err := c.spoil(obj.(*object)); err != nil {
		return err
	}
	return c.Client.Create(ctx, obj, opts...)
}

func spoilPlanObjects(spoil func(*object) error) func(manager.Manager, *tofu.Options) {
	return func(mgr manager.Manager, opts *tofu.Options) {
		opts.Env.Client = spoiledWrites{opts.Env.WithManager(mgr, "branchplan").Client, func(u *object) error {
			if !strings.HasPrefix(u.GetName(), "app") {
				return nil
			}
			return spoil(u)
		}}
	}
}

func TestSlowSearchReportsMutants(t *testing.T) {
	crdFiles := testenv.CRDFiles(t, crds...)
	for name, c := range map[string]struct {
		mutate func(manager.Manager, *tofu.Options)
		replay string
		want   string
	}{
		"it polls once a day": {
			mutate: func(_ manager.Manager, opts *tofu.Options) { opts.Machine.PollInterval = 24 * time.Hour },
			want:   "wakes",
		},
		"a copy keeps force": {
			mutate: spoilPlanObjects(func(u *object) error {
				u.Object["spec"].(map[string]any)["force"] = true
				return nil
			}),
			replay: "clean", want: cannotApply,
		},
		"a create fails for good, and the pass returns no error": {
			mutate: spoilPlanObjects(func(*object) error { return errors.New("refused") }),
			replay: "clean", want: oneCopyEach,
		},
	} {
		t.Run(name, func(t *testing.T) {
			report := simtest.Search(t, func() simtest.Scenario {
				s := newSimulation(crdFiles, 7)
				s.then(s.leaveOpen(8))
				s.mutate, s.Replay, s.Seeds, s.SkipFaults = c.mutate, c.replay, -1, simtest.FaultsExcept()
				s.Patience = time.Minute
				return s.Scenario
			})
			require.Contains(t, checksOf(report), c.want)
		})
	}
}

func checksOf(report simtest.Report) (checks []string) {
	for _, finding := range report.Findings {
		checks = append(checks, finding.Check)
	}
	return checks
}

func TestSlowSearchWithVariations(t *testing.T) {
	crdFiles := testenv.CRDFiles(t, crds...)
	simtest.Check(t, func() simtest.Scenario {
		s := newSimulation(crdFiles, 7)
		s.Vary, s.Seeds, s.SkipFaults = true, -1, simtest.FaultsExcept(simtest.CrashAfter)
		return s.Scenario
	})
}
