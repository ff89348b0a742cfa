package branchplan_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/terraform/branchplan"
)

type (
	object = unstructured.Unstructured
	tree   = map[string]any
)

const originKey = "settle.settle.github.io/copy-of"

var seven = branchplan.PullRequest{Number: 7, Head: "fix", Base: "main"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func parse(text string) *object {
	u := &object{}
	if err := u.UnmarshalJSON(must(yaml.YAMLToJSON([]byte(text)))); err != nil {
		panic(err)
	}
	return u
}

// with returns a copy that has the YAML merged in. A null removes a field.
func with(u *object, patch string) *object {
	var merge func(into, from tree)
	merge = func(into, from tree) {
		for key, value := range from {
			old, wasMap := into[key].(tree)
			switch inner, isMap := value.(tree); {
			case value == nil:
				delete(into, key)
			case wasMap && isMap:
				merge(old, inner)
			default:
				into[key] = value
			}
		}
	}
	var from tree
	if err := yaml.Unmarshal([]byte(patch), &from); err != nil {
		panic(err)
	}
	u = u.DeepCopy()
	merge(u.Object, from)
	return parse(string(must(u.MarshalJSON())))
}

func primary() *object {
	return parse(`{apiVersion: infra.contrib.fluxcd.io/v1alpha2, kind: Terraform, metadata: {namespace: infra, name: app},
  spec: {interval: 1h, approvePlan: auto, sourceRef: {kind: GitRepository, name: repo}}}`)
}

func source() *object {
	return parse(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {namespace: infra, name: repo},
  spec: {interval: 1h, url: "https://git.example/acme/infra", ref: {branch: main}}}`)
}

func requireYAML(t *testing.T, want string, got any) {
	t.Helper()
	require.YAMLEq(t, want, string(must(json.Marshal(got))))
}

func at(u *object, path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
	return value
}

// records decodes what a host has stored.
func records(text string) *branchplan.Records {
	var r branchplan.Records
	return must(&r, json.Unmarshal([]byte(text), &r))
}
