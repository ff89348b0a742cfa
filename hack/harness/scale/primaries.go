package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/hack/harness/internal/rig"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/terraform/branchplan"
)

// Both cases have the primaries share a namespace, a source and its one pull request, which is where a
// cost for each pair of primaries would show.
var (
	// primariesCase measures from the operator's start until every primary has its copies.
	primariesCase = scaleCase{
		name: "primaries", small: 50, large: 500, crds: branchPlanCRDs, measure: measureCopies,
		limited: []quantity{cpuTime, requestCount, allocatedMemory},
	}
	// pollsCase measures polls that find nothing to do, and fails if they cause a write.
	pollsCase = scaleCase{
		name: "polled-primaries", small: 50, large: 500, crds: branchPlanCRDs, measure: measurePolls,
		limited: []quantity{cpuTime, requestCount, allocatedMemory},
	}

	branchPlanCRDs = []string{"infra.contrib.fluxcd.io_terraforms.yaml", "source.toolkit.fluxcd.io_gitrepositories.yaml"}
)

func measureCopies(ctx context.Context, t *trial) (cost, error) {
	host := startGitHub(t)
	defer host.Close()
	return createCopies(ctx, t)
}

func measurePolls(ctx context.Context, t *trial) (spent cost, _ error) {
	const polls = 5
	host := startGitHub(t)
	defer host.Close()
	if _, err := createCopies(ctx, t); err != nil {
		return cost{}, err
	}
	// The operator must come to rest between two polls.
	t.flags = append(t.flags, fmt.Sprint("--poll-interval=", 2*drain))
	err := t.withOperator(func(p *process) error {
		if err := awaitPlanning(ctx, p, t.size); err != nil {
			return err
		}
		start, before := p.spent(), p.metrics
		if err := p.await(ctx, "polled", polls*t.size, func(m rig.Metrics) float64 { return passes(m) - passes(before) }); err != nil {
			return err
		}
		end := p.spent()
		spent = cost{cpu: end.cpu - start.cpu, requests: end.requests - start.requests, allocated: end.allocated - start.allocated}
		return quiet("after a restart", nil, p.metrics)
	})
	return spent, err
}

// startGitHub serves one open pull request without comments, and points the operator at it.
func startGitHub(t *trial) *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /repos/acme/infra/pulls", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"number": 7, "state": "open", "head": {"ref": "fix", "repo": {"full_name": "acme/infra"}}, "base": {"ref": "main"}}]`)
	})
	mux.HandleFunc("GET /repos/acme/infra/issues/7/comments", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "[]") })
	server := httptest.NewServer(mux)
	// The copies are made without a second poll. A later flag can replace the interval.
	t.flags = append(t.flags, "--controllers=branchplan", "--github-api-url="+server.URL,
		"--polling-configmap=default/planner", "--branch-interval=1m", fmt.Sprint("--poll-interval=", 24*time.Hour))
	return server
}

func createCopies(ctx context.Context, t *trial) (spent cost, _ error) {
	if err := addPrimaries(ctx, t); err != nil {
		return cost{}, err
	}
	err := t.withOperator(func(p *process) error {
		if err := awaitPlanning(ctx, p, t.size); err != nil {
			return err
		}
		spent = p.spent()
		return nil
	})
	if err != nil {
		return cost{}, err
	}
	var copies metav1.PartialObjectMetadataList
	copies.APIVersion, copies.Kind = "infra.contrib.fluxcd.io/v1alpha2", "TerraformList"
	if err := t.server.Client.List(ctx, &copies, client.HasLabels{branchplan.PlannerLabel}); err != nil {
		return cost{}, err
	}
	if len(copies.Items) != t.size {
		return cost{}, fmt.Errorf("there are %d plan objects, and there should be one for each primary", len(copies.Items))
	}
	return spent, nil
}

func awaitPlanning(ctx context.Context, p *process, primaries int) error {
	return p.await(ctx, "planning", primaries, func(m rig.Metrics) float64 {
		return m.Sum("settle_objects", "state=Planning")
	})
}

func addPrimaries(ctx context.Context, t *trial) error {
	create := func(ctx context.Context, manifest string) error {
		obj, err := testenv.Parse("default", manifest)
		if err != nil {
			return err
		}
		return t.server.Client.Create(ctx, obj)
	}
	for _, manifest := range []string{
		`{apiVersion: v1, kind: Secret, metadata: {name: branch-planner-token}, stringData: {token: scale}}`,
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: planner}, data: {secretNamespace: default, resources: "- namespace: default"}}`,
		`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo},
		  spec: {interval: 1h, url: "https://git.example/acme/infra", ref: {branch: main}}}`,
	} {
		if err := create(ctx, manifest); err != nil {
			return err
		}
	}
	return t.populate(ctx, func(ctx context.Context, i int) error {
		return create(ctx, fmt.Sprintf(`{apiVersion: infra.contrib.fluxcd.io/v1alpha2, kind: Terraform, metadata: {name: app-%05d},
		  spec: {interval: 1h, sourceRef: {kind: GitRepository, name: repo}}}`, i))
	})
}
