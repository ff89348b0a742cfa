package burrito_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/statemachine/simtest"
	"github.com/settle/settle/terraform/burrito"
	"github.com/settle/settle/terraform/layer"
)

// fetch plays the repository controller, which reports the head of each branch. It lists a fork's branch without one.
func (s *site) fetch(heads map[string]string) {
	var branches []notes
	for name, head := range heads {
		branch := notes{"name": name}
		if head != "" {
			branch["latestRev"] = head
		}
		branches = append(branches, branch)
	}
	patch := mergePatch(notes{"status": notes{"branches": branches}})
	require.NoError(s, s.client.Status().Patch(s.Context(), untyped.Named(repositoryKind, simulated, "infra"), patch))
}

func TestAForksPullRequestGetsNoRunAndStopsNothing(t *testing.T) {
	onSite(t, &simtest.Cluster{}, func(s *site) {
		s.create(repositoryYAML(""), layerYAML("app", autoApply), pullRequestYAML("fork", "app", forkBranch), pullRequestYAML("own", "app", "feature"))
		s.fetch(map[string]string{"main": "c1", forkBranch: ""})
		s.start(manager.Options{})
		assert.Equal(s, "c1", s.note("app", "apply-commit"))
		assert.Zero(s, s.tried("own plan"))

		s.fetch(map[string]string{"main": "c1", forkBranch: "", "feature": "c1"})
		s.pass(time.Minute)
		assert.Equal(s, "c1", s.note("own", "plan-commit"))
		assert.Equal(s, s.note("own", "plan-run"), field(s.layer("own"), "status", "lastRun", "name")+"/0", "Burrito posts the plan of this run")
		assert.Zero(s, s.tried("fork plan"))
		assert.Contains(s, s.condition("fork", layer.ConditionIsLastPlanTooOld).Message, "never fetches a fork's")
	})
}

// Burrito's repository controller gives a layer the head of the repository's branch of that name, whoever's branch was meant.
func TestAForkIsNotPlannedAtTheRepositorysBranchOfTheSameName(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pullRequest, commit, message string
		runs                         int
	}{
		"a fork":                   {"infra-1", "c9", "is at commit c9", 0},
		"a push to its own branch": {"infra-1", "c1", "has not finished", 1},
		"it cannot be told":        {"infra-2", "c1", "the pull request prod/infra-1 cannot be read", 0},
	} {
		t.Run(name, func(t *testing.T) {
			copied := testenv.Object(t, "prod", pullRequestYAML("copy", "app", "main"))
			pullRequest := untyped.Named(version.WithKind("TerraformPullRequest"), "prod", c.pullRequest)
			pullRequest.SetAnnotations(map[string]string{branchCommit: c.commit})
			cluster := fakeClient(copied, pullRequest, testenv.Object(t, "prod", repositoryYAML("")))
			require.NoError(t, annotate(t.Context(), cluster, "prod", "copy", notes{branchCommit + "-date": time.Now().Format(time.UnixDate)}))

			key := client.ObjectKeyFromObject(copied)
			r := must(burrito.New(burrito.Options{Env: adapter.Env{Client: cluster, Live: cluster}}))
			must(r.Reconcile(t.Context(), reconcile.Request{NamespacedName: key}))
			runs, _, err := listRuns(t.Context(), cluster, "prod")
			require.NoError(t, err)
			require.Len(t, runs, c.runs)
			require.NoError(t, cluster.Get(t.Context(), key, copied))
			require.Contains(t, fmt.Sprint(copied.Object["status"]), c.message)
		})
	}
}

// The original gives a fork's layer a run, which is still there after the switch.
func TestAForksRunFromBeforeTheSwitchHoldsProductionUpForAMinute(t *testing.T) {
	onSite(t, &simtest.Cluster{}, func(s *site) {
		s.create(repositoryYAML(""), layerYAML("app", autoApply), pullRequestYAML("fork", "app", forkBranch))
		s.fetch(map[string]string{"main": "c1", forkBranch: ""})
		s.create(`{apiVersion: config.terraform.padok.cloud/v1alpha1, kind: TerraformRun, metadata: {name: fork-plan-x7k2p,
  ownerReferences: [{apiVersion: config.terraform.padok.cloud/v1alpha1, kind: TerraformLayer, name: fork, uid: "` + string(s.layer("fork").GetUID()) + `"}]},
  spec: {action: plan, layer: {name: fork, revision: c1}}}`)
		s.start(manager.Options{})
		s.pass(time.Minute)
		assert.Equal(s, 1, s.tried("delete TerraformRun"))
		assert.Equal(s, "c1", s.note("app", "apply-commit"))
		assert.Zero(s, s.tried("fork plan"))
	})
}

// A repository that reports on no branch does not show which pull requests are forks', so they get runs.
func TestRunsOfForksHoldProductionUpForAMinuteEach(t *testing.T) {
	onSite(t, &simtest.Cluster{}, func(s *site) {
		s.create(repositoryYAML(""), pullRequestYAML("fork1", "app", forkBranch), pullRequestYAML("fork2", "app", forkBranch))
		s.start(manager.Options{})
		require.Positive(s, s.tried("fork1 plan")+s.tried("fork2 plan"))
		s.create(layerYAML("app", autoApply))

		for _, commit := range []string{"c1", "c3"} {
			s.annotate("app", notes{branchCommit: commit, relevantCommit: commit})
			for range 130 {
				s.pass(time.Second)
				_, unfinished, err := listRuns(s.Context(), s.client, simulated)
				require.NoError(s, err)
				require.LessOrEqual(s, len(unfinished), 1)
			}
			require.Equal(s, commit, s.note("app", "apply-commit"))
		}
	})
}

func TestAPullRequestsLayerIsNeverApplied(t *testing.T) {
	onSite(t, &simtest.Cluster{}, func(s *site) {
		owned := pullRequestYAML("owned", "app", "feature")
		s.create(
			repositoryYAML(autoApply),
			strings.Replace(owned, "burrito/managed-by: pr-0123456789abcdef", "", 1),
			// A restore from a backup drops the owner.
			strings.NewReplacer("name: owned", "name: restored", "TerraformPullRequest", "Other", "autoApply: false", "").Replace(owned),
		)
		s.start(manager.Options{})
		for _, name := range []string{"owned", "restored"} {
			assert.NotContains(s, s.condition(name, layer.ConditionIsApplyUpToDate).Message, approve)
			s.annotate(name, notes{approve: s.note(name, "plan-sum")})
			s.pass(time.Minute)
			assert.Equal(s, 1, s.tried(name+" plan"))
			assert.Zero(s, s.tried(name+" apply"))
			assert.Contains(s, s.condition(name, layer.ConditionIsApplyUpToDate).Message, "is never applied")
		}
	})
}

func TestASelectorJudgesAPullRequestsLayerByItsParent(t *testing.T) {
	ofTeam := func(name, team string) string {
		return strings.Replace(layerYAML(name, ""), "annotations:", "labels: {team: "+team+"}, annotations:", 1)
	}
	for _, selector := range []string{"team=a", "team!=b"} {
		t.Run(selector, func(t *testing.T) {
			onSite(t, &simtest.Cluster{}, func(s *site) {
				s.opts.Env.Selector = must(labels.Parse(selector))
				s.create(repositoryYAML(""), ofTeam("app", "a"), ofTeam("app-eu", "b"))
				s.create(pullRequestYAML("ours", "app", "feature"), pullRequestYAML("theirs", "app-eu", "feature"))
				s.start(manager.Options{})
				assert.Contains(s, s.condition("ours", layer.ConditionIsApplyUpToDate).Message, "is never applied")
				assert.NotContains(s, s.layer("ours").GetLabels(), "team")
				assert.NotContains(s, s.layer("theirs").Object, "status")

				relabel := mergePatch(notes{"metadata": notes{"labels": notes{"team": "a"}}})
				require.NoError(s, s.client.Patch(s.Context(), s.layer("app-eu"), relabel))
				s.pass(time.Minute)
				assert.Equal(s, "c1", s.note("theirs", "plan-commit"))
			})
		})
	}
}
