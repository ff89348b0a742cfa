package main

import (
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

var (
	codeSpan  = regexp.MustCompile("`[^`]*`")
	link      = regexp.MustCompile(`\]\(<?([^)\s>]+)|^\s*\[[^^\]][^\]]*\]:\s+(\S+)`)
	heading   = regexp.MustCompile(`^#+\s+(.*?)\s*$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestRepositoryPages(t *testing.T) {
	root := os.DirFS("../..")
	names, err := pages(root)
	require.NoError(t, err)
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			for _, problem := range check(root, name) {
				t.Errorf("%s: %s", name, problem)
			}
		})
	}
}

// check lists a page's stale includes, untested blocks and dead links.
func check(root fs.FS, name string) (problems []string) {
	data, err := fs.ReadFile(root, name)
	if err != nil {
		return []string{err.Error()}
	}
	page := clean(data)
	if filled, err := fill(root, page); err != nil {
		problems = append(problems, err.Error())
	} else if filled != page {
		problems = append(problems, "an include is stale: go run ./hack/docs "+name)
	}
	included := false
	for _, l := range scan(page) {
		included = (included || l.is(includeLine)) && !l.is(endLine)
		if !included && slices.Contains([]string{"go", "golang", "yaml", "yml", "mermaid"}, l.opens) {
			problems = append(problems, fmt.Sprintf("line %d: %s block outside an include", l.number, l.opens))
		}
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(l.text, ""), -1) {
			if target := m[1] + m[2]; !l.code && !alive(root, name, target) {
				problems = append(problems, fmt.Sprintf("line %d: dead link %s", l.number, target))
			}
		}
	}
	return problems
}

func alive(root fs.FS, page, target string) bool {
	u, err := url.Parse(target)
	switch {
	case err != nil:
		return false
	case u.Scheme != "" || u.Host != "":
		return true
	case path.IsAbs(u.Path):
		page = path.Join(".", u.Path)
	case u.Path != "":
		page = path.Join(path.Dir(page), u.Path)
	}
	if u.Fragment == "" || path.Ext(page) != ".md" {
		_, err := fs.Stat(root, page)
		return err == nil
	}
	data, err := fs.ReadFile(root, page)
	return err == nil && slices.Contains(anchors(clean(data)), u.Fragment)
}

// anchors names the page's headings as GitHub does.
func anchors(page string) (slugs []string) {
	seen := map[string]int{}
	for _, l := range scan(page) {
		if !l.is(heading) {
			continue
		}
		title := strings.ToLower(heading.FindStringSubmatch(l.text)[1])
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(title, ""), " ", "-")
		seen[slug]++
		if seen[slug] > 1 {
			slug = fmt.Sprintf("%s-%d", slug, seen[slug]-1)
		}
		slugs = append(slugs, slug)
	}
	return slugs
}

func TestCheck(t *testing.T) {
	for name, tc := range map[string]struct{ page, problem string }{
		"fresh include":  {page: "<!-- include: a.go -->\n```go\nx\n```\n<!-- end -->\n"},
		"CRLF checkout":  {page: "<!-- include: a.go -->\r\n```go\r\nx\r\n```\r\n<!-- end -->\r\n"},
		"stale include":  {"<!-- include: a.go -->\n```go\ny\n```\n<!-- end -->\n", "an include is stale: go run ./hack/docs docs/p.md"},
		"loose block":    {"text\n```yaml\na: 1\n```\n", "line 2: yaml block outside an include"},
		"shell block":    {page: "```sh\nf[0](x)\n```\n"},
		"live links":     {page: "# A `b`, c\n[a](../a.go) [b](#a-b-c) [c](https://example.com/x) [d](../docs/) `f[T](x)`"},
		"dead file":      {"[a](a.go)", "line 1: dead link a.go"},
		"dead anchor":    {"[a](p.md#nowhere)", "line 1: dead link p.md#nowhere"},
		"dead reference": {"[a]: gone.md", "line 1: dead link gone.md"},
	} {
		t.Run(name, func(t *testing.T) {
			root := fstest.MapFS{"a.go": {Data: []byte("x\n")}, "docs/p.md": {Data: []byte(tc.page)}}
			require.Equal(t, tc.problem, strings.Join(check(root, "docs/p.md"), "\n"))
		})
	}
}
