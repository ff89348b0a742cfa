package main_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/examples/operator/internal/rig"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// One process runs all five controllers, and each does its first piece of work.
func testTogether(t *testing.T, binary string) {
	server, err := testenv.Start(append([]string{
		"policy.open-cluster-management.io_policyautomations.yaml", "policy.open-cluster-management.io_policies.yaml",
		"tower.ansible.com_ansiblejobs.yaml", "infra.contrib.fluxcd.io_terraforms.yaml", "source.toolkit.fluxcd.io_gitrepositories.yaml",
		"v2.edp.epam.com_jenkins.yaml", "jenkins.io_jenkins.yaml",
	}, rig.CRDs...)...)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Stop()) })
	const ns = "flux-system"
	ctx, c := t.Context(), server.Client
	require.NoError(t, c.Create(ctx, testenv.Object(t, "", `{apiVersion: v1, kind: Namespace, metadata: {name: `+ns+`}}`)))
	for _, manifest := range []string{
		`{apiVersion: v1, kind: Secret, metadata: {name: branch-planner-token}, stringData: {token: "t0ken\n"}}`,
		`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: repo},
		  spec: {interval: 1h, url: "https://git.example/acme/infra", ref: {branch: main}}}`,
		`{apiVersion: infra.contrib.fluxcd.io/v1alpha2, kind: Terraform, metadata: {name: app},
		  spec: {interval: 1h, sourceRef: {kind: GitRepository, name: repo}}}`,
		`{apiVersion: policy.open-cluster-management.io/v1, kind: Policy, metadata: {name: encrypted}, spec: {disabled: false, policy-templates: []}}`,
		`{apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicyAutomation, metadata: {name: ticket},
		  spec: {policyRef: encrypted, mode: once, automationDef: {name: ticket, secret: awx}}}`,
		`{apiVersion: v2.edp.epam.com/v1, kind: Jenkins, metadata: {name: ci}, spec: {keycloakSpec: {enabled: false}}}`,
		`{apiVersion: jenkins.io/v1alpha2, kind: Jenkins, metadata: {name: ci},
		  spec: {jenkinsAPISettings: {authorizationStrategy: createUser}, master: {disableCSRFProtection: false}}}`,
	} {
		require.NoError(t, c.Create(ctx, testenv.Object(t, ns, manifest)))
	}
	project := rig.Project{Client: c, Namespace: ns}
	require.NoError(t, project.AddRepository(ctx, false))
	require.NoError(t, project.AddLayer(ctx, "shop", "c1", nil))

	outside := http.NewServeMux()
	outside.HandleFunc("GET /repos/acme/infra/pulls", func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer t0ken", r.Header.Get("Authorization"))
		_, _ = io.WriteString(w, `[{"number":7,"state":"open","head":{"ref":"fix","repo":{"full_name":"acme/infra"}},"base":{"ref":"main"}}]`)
	})
	outside.HandleFunc("GET /repos/acme/infra/issues/7/comments", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "[]") })
	web := httptest.NewServer(outside)
	defer web.Close()
	o := start(t, binary, server.Config, "--controllers=layer,branchplan,automation,lifecycle,userconfig",
		"--github-api-url="+web.URL, "--jenkins-url="+web.URL)

	await := func(kind string, count int) []unstructured.Unstructured {
		gvk, _ := schema.ParseKindArg(kind)
		list := untyped.List(*gvk)
		testenv.Eventually(t, func() error {
			if err := c.List(ctx, list, client.InNamespace(ns)); err != nil || len(list.Items) == count {
				return err
			}
			return fmt.Errorf("there are %d of %s", len(list.Items), kind)
		})
		return list.Items
	}
	await("TerraformRun.v1alpha1.config.terraform.padok.cloud", 1)
	assert.Equal(t, "app-pr-7", await("Terraform.v1alpha2.infra.contrib.fluxcd.io", 2)[1].GetName())
	assert.Equal(t, "ci-admin-password", await("Secret.v1.", 2)[1].GetName())
	testenv.Eventually(t, func() error {
		if jenkins := await("Jenkins.v1alpha2.jenkins.io", 1)[0]; jenkins.GetAnnotations()["settle.settle.github.io/userconfig"] == "" {
			return fmt.Errorf("no status in %v", jenkins.GetAnnotations())
		}
		return nil
	})
	awaitLog(t, o, "to=Watching")
	violation := `{"status":{"status":[{"clustername":"east","clusternamespace":"east","compliant":"NonCompliant"}]}}`
	require.NoError(t, c.Status().Patch(ctx, &await("Policy.v1.policy.open-cluster-management.io", 1)[0], client.RawPatch(types.MergePatchType, []byte(violation))))
	await("AnsibleJob.v1alpha1.tower.ansible.com", 1)
	assert.NoError(t, o.Stop(ctx))
}
