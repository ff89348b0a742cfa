package branchplan_test

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/settle/settle/terraform/branchplan"
)

// parseConfig returns the ConfigMap's Secret and its sorted resources, each as "namespace/name". The error
// is whatever keeps the machine from using it.
func parseConfig(data map[string]string) (secret string, resources []string, err error) {
	c, err := branchplan.ParseConfig(data, "flux-system")
	for ref := range c.Resources {
		resources = append(resources, ref.String())
	}
	slices.Sort(resources)
	return c.Credentials.String(), resources, cmp.Or(err, c.Gap.Err())
}

const cleanList = "- namespace: infra\n- namespace: shop\n  name: database\n- name: dns\n"

var typedLists = map[string]string{
	"clean":            cleanList,
	"CRLF":             strings.ReplaceAll(cleanList, "\n", "\r\n"),
	"byte order mark":  "\uFEFF" + cleanList,
	"no final newline": strings.TrimSpace(cleanList),
	"comments":         "# planned\n\n- namespace: infra # all\n\n\n- name: database  \n  namespace: shop\n- name: dns\n# end",
	"flow style":       `[{namespace: infra}, {"namespace": "shop", name: ' database '}, {name: dns},]`,
	"indented":         "  - namespace: infra\n  - {namespace: shop, name: database}\n  - Name: dns\n",
	"documents":        "---\n- namespace: infra\n---\n- {namespace: shop, name: database}\n- name: dns\n---\n",
	"repeats":          cleanList + "- &a {namespace: infra, name: null}\n- *a\n",
}

func TestConfigAsPeopleTypeIt(t *testing.T) {
	var documented corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(must(os.ReadFile("testdata/configmap.yaml")), &documented))
	cases := map[string]map[string]string{"documented": documented.Data}
	for name, list := range typedLists {
		cases[name] = map[string]string{"resources": list, "secretName": "github\r\n", "secretNamespace": " ci"}
	}
	for name, data := range cases {
		secret, resources, err := parseConfig(data)
		require.NoError(t, err, name)
		require.Equal(t, "ci/github", secret, name)
		require.Equal(t, []string{"flux-system/dns", "infra/", "shop/database"}, resources, name)
	}
	for list, want := range map[string][]string{
		"[]": nil, "- {}": {"flux-system/"}, "- {namespace: no, name: 007}": {"no/007"},
	} {
		secret, resources, err := parseConfig(map[string]string{"resources": list})
		require.NoError(t, err)
		require.Equal(t, "flux-system/branch-planner-token", secret)
		require.Equal(t, want, resources)
	}
}

func TestConfigFaultsNameTheirCause(t *testing.T) {
	for list, want := range map[string]string{
		"- name: a\n- title: b":   `line 2: the key "title" is unknown`,
		"- name: a\n  name: b":    `"name" is unknown or repeated`,
		"# none\n":                "missing or blank",
		"- infra/app":             "line 1: expected an entry",
		"- name: a\n-":            "line 2: expected an entry",
		"namespace: infra":        "line 1: expected a list",
		"- name: [a, b]":          `"name" must be a single value`,
		"- name: “app”":           "is not an object's name",
		"- namespace: Infra":      `"Infra" is not a namespace's name`,
		"- name: a\n\tnamespace:": "tab",
		strings.Repeat("[", 1e6):  "exceeded max depth",
	} {
		_, _, err := parseConfig(map[string]string{"resources": list})
		require.ErrorContains(t, err, want)
	}
	_, _, err := parseConfig(map[string]string{"resource": "[]"})
	require.ErrorContains(t, err, `"resources" is missing`)
	_, _, err = parseConfig(map[string]string{"resources": "[]", "secretName": "a/b"})
	require.ErrorContains(t, err, "secretName")
}

func FuzzConfig(f *testing.F) {
	for _, list := range typedLists {
		f.Add(list)
	}
	f.Add("&a [*a]")
	f.Add("!!null {{}: {}}")
	f.Fuzz(func(t *testing.T, list string) {
		_, resources, err := parseConfig(map[string]string{"resources": list})
		require.False(t, err != nil && len(resources) > 0)
		for _, ref := range resources {
			require.Regexp(t, `^[a-z0-9-]+/[a-z0-9.-]*$`, ref)
		}
	})
}
