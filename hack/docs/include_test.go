package main

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

var sources = fstest.MapFS{
	"a.go":    {Data: []byte("func f() {\n\t// doc:outer\n\tif x {\n\t\t// doc:inner\n\t\ty()\n\t\t// doc:end\n\n\t}\n\t// doc:end\n}\n// doc:open\n")},
	"a.yml":   {Data: []byte("\ufeffa:\r\n  # doc:b\r\n  b: 1\r\n  # doc:end\r\n")},
	"a.mmd":   {Data: []byte("graph TD\n")},
	"a.md":    {Data: []byte("| a |\n")},
	"a.txt":   {Data: []byte("```\n<!-- end -->\n")},
	"two.yml": {Data: []byte("# doc:a\n1\n# doc:end\n# doc:a\n2\n# doc:end\n")},
}

func block(target, body string) string {
	return "<!-- include: " + target + " -->\n" + body + "<!-- end -->\n"
}

func TestFill(t *testing.T) {
	for target, want := range map[string]string{
		"a.go#outer": "```go\nif x {\n\ty()\n\n}\n```\n",
		"a.go#inner": "```go\ny()\n```\n",
		"a.yml#b":    "```yaml\nb: 1\n```\n",
		"a.yml":      "```yaml\na:\n  b: 1\n```\n",
		"a.mmd":      "```mermaid\ngraph TD\n```\n",
		"a.md":       "| a |\n",
		"a.txt":      "````text\n```\n<!-- end -->\n````\n",
	} {
		t.Run(target, func(t *testing.T) {
			for _, old := range []string{"", "stale\n", want} {
				got, err := fill(sources, "above\n"+block(target, old)+"below\n")
				require.NoError(t, err)
				require.Equal(t, "above\n"+block(target, want)+"below\n", got)
			}
		})
	}
}

func TestFillRefuses(t *testing.T) {
	for page, want := range map[string]string{
		block("gone.go", ""):                           "line 1: open gone.go",
		block("a.go#gone", ""):                         `no region "gone"`,
		block("a.go#open", ""):                         "has no doc:end",
		block("two.yml#a", ""):                         "marked twice",
		"<!-- include: a.md -->\nprose":                "line 1: include has no <!-- end -->",
		"<!-- include: a.md -->\n" + block("a.md", ""): "before the next one",
		"<!-- end -->":                                 "without an include",
	} {
		_, err := fill(sources, page)
		require.ErrorContains(t, err, want)
	}
}

func TestRunFillsReadmeAndDocsOnly(t *testing.T) {
	t.Chdir(t.TempDir())
	empty := &fstest.MapFile{Data: []byte(block("a.md", ""))}
	require.NoError(t, os.CopyFS(".", fstest.MapFS{"a.md": sources["a.md"], "README.md": empty, "docs/deep/p.md": empty, "other/p.md": empty}))
	require.NoError(t, run(nil))
	for name, body := range map[string]string{"README.md": "| a |\n", "docs/deep/p.md": "| a |\n", "other/p.md": ""} {
		got, err := os.ReadFile(name)
		require.NoError(t, err)
		require.Equal(t, block("a.md", body), string(got), name)
	}
}

func FuzzFill(f *testing.F) {
	f.Add(block("a.go#outer", "old\n"))
	f.Add("```\n" + block("gone", "") + "```\n")
	f.Add("  " + block("a.txt", ""))
	f.Fuzz(func(t *testing.T, page string) {
		once, err := fill(sources, page)
		if err != nil {
			return
		}
		twice, err := fill(sources, once)
		require.NoError(t, err)
		require.Equal(t, once, twice)
	})
}
