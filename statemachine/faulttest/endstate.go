package faulttest

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

var (
	anyTime         = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)
	wholeSecondTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)`)
)

// endState holds normalised YAML under titles such as "Job nightly-*". Objects
// with generated names share a title.
type endState map[string][]string

func (c *cluster) endState(ctx context.Context) (endState, error) {
	var outside any
	if c.Outside != nil {
		data, err := json.Marshal(c.Outside())
		if err == nil {
			err = json.Unmarshal(data, &outside) // This decoder keeps whole numbers exact.
		}
		if err != nil {
			return nil, fmt.Errorf("the value of Outside: %w", err)
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	all, err := c.listCompared(ctx)
	if err != nil {
		return nil, err
	}
	for id := range c.changed {
		if all[id] == nil {
			all[id], err = c.get(ctx, id)
			if err != nil {
				return nil, err
			}
		}
	}
	maps.DeleteFunc(all, func(_ objectID, object *unstructured.Unstructured) bool { return object == nil })

	aliases := aliases{c.Namespace: "<namespace>"}
	for _, object := range c.seen {
		c.normalize(object.DeepCopy(), aliases, " (deleted)")
	}
	for _, object := range all {
		c.normalize(object, aliases, "") // Replaces the aliases of those that still exist.
	}
	even := aliases.replacer()
	end := endState{}
	for id, object := range all {
		title := id.kind.Kind + " " + id.key.Name
		if id.key.Namespace != "" && id.key.Namespace != c.Namespace {
			title += " in " + id.key.Namespace
		}
		strip(object, id.kind)
		end.add(even(title), rewrite(object.Object, even))
	}
	if c.Outside != nil {
		end.add("Outside", rewrite(outside, even))
	}
	return end, nil
}

func (e endState) add(title string, value any) {
	text, err := yaml.Marshal(value)
	if err != nil { // Only a Normalize that stores something other than JSON gets here.
		panic(fmt.Sprintf("%s: %v", title, err))
	}
	e[title] = append(e[title], string(text))
	slices.Sort(e[title])
}

// aliases maps text that differs from run to run to text that does not.
type aliases map[string]string

// normalize applies the scenario's hook, and gives the object's UID and any
// unsteady name an alias.
func (c *cluster) normalize(object *unstructured.Unstructured, a aliases, suffix string) {
	kind, name, uid, prefix := object.GetKind(), object.GetName(), object.GetUID(), object.GetGenerateName()
	if c.Normalize != nil {
		c.Normalize(object)
	}
	switch {
	case object.GetName() != name:
		a[name] = object.GetName() + suffix
		object.SetName(name)
	case prefix != "":
		a[name] = prefix + "*" + suffix
	}
	a[string(uid)] = "<uid of " + kind + " " + name + suffix + ">"
}

func (a aliases) replacer() func(string) string {
	delete(a, "")
	// Longest first, since one name may begin with another.
	patterns := slices.SortedFunc(maps.Keys(a), func(x, y string) int { return len(y) - len(x) })
	for i, text := range patterns {
		patterns[i] = regexp.QuoteMeta(text)
		if len(text) < 8 { // short enough to turn up inside an ordinary word
			patterns[i] = `\b` + patterns[i] + `\b`
		}
	}
	pattern := regexp.MustCompile(strings.Join(append(patterns, anyTime.String()), "|"))
	var replace func(text string, depth int) string
	replace = func(text string, depth int) string {
		return pattern.ReplaceAllStringFunc(text, func(found string) string {
			alias, ok := a[found]
			switch {
			case !ok:
				return "<time>"
			case depth == 0 || alias == "<namespace>":
				return alias
			}
			return replace(alias, depth-1) // A child's prefix may hold its parent's generated name.
		})
	}
	return func(text string) string { return replace(text, 4) }
}

// strip removes what the title already says, the server's bookkeeping, and the
// values of a Secret.
func strip(object *unstructured.Unstructured, kind schema.GroupVersionKind) {
	markCurrent(object.Object["status"], object.GetGeneration())
	delete(object.Object, "apiVersion")
	delete(object.Object, "kind")
	for _, field := range []string{"name", "generateName", "namespace", "uid", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	if kind.Group != "" || kind.Kind != "Secret" {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		values, _ := object.Object[field].(map[string]any)
		for key, value := range values {
			values[key] = fmt.Sprintf("<digest %.8x>", sha256.Sum256(fmt.Append(nil, value)))
		}
	}
}

// markCurrent keeps only whether each observedGeneration is up to date: a
// faulty run may take more updates to reach the same spec.
func markCurrent(value any, generation int64) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			markCurrent(item, generation)
		}
	case map[string]any:
		if value["observedGeneration"] == generation {
			value["observedGeneration"] = "<current>"
		}
		for _, item := range value {
			markCurrent(item, generation)
		}
	}
}

// rewrite copies a JSON value with each string and key passed through f, and
// without resource versions.
func rewrite(value any, f func(string) string) any {
	switch value := value.(type) {
	case string:
		return f(value)
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = rewrite(item, f)
		}
		return items
	case map[string]any:
		grouped := map[string][]any{}
		for key, item := range value {
			if key != "resourceVersion" {
				grouped[f(key)] = append(grouped[f(key)], rewrite(item, f))
			}
		}
		fields := map[string]any{}
		for key, items := range grouped {
			fields[key] = items[0]
			if len(items) > 1 { // Keys such as generated names have become equal.
				slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
				fields[key] = items
			}
		}
		return fields
	}
	return value
}

// diff is empty when the two are equal.
func (e endState) diff(other endState) string {
	titles := maps.Clone(e)
	maps.Copy(titles, other)
	var text strings.Builder
	for _, title := range slices.Sorted(maps.Keys(titles)) {
		want, got := e[title], other[title]
		if slices.Equal(want, got) {
			continue
		}
		text.WriteString(title)
		if len(want) != len(got) {
			fmt.Fprintf(&text, ": %d instead of %d", len(got), len(want))
		}
		// go-cmp varies its spaces on purpose, which would defeat searching a log.
		text.WriteString("\n" + strings.ReplaceAll(cmp.Diff(lines(without(want, got)), lines(without(got, want))), "\u00a0", " "))
	}
	return text.String()
}

func lines(documents []string) []string {
	if len(documents) == 0 {
		return []string{}
	}
	return strings.Split(strings.TrimSuffix(strings.Join(documents, "---\n"), "\n"), "\n")
}

// without removes one equal document for each of others, so that a diff shows
// only the objects that have no match.
func without(documents, others []string) []string {
	documents = slices.Clone(documents)
	for _, other := range others {
		if i := slices.Index(documents, other); i >= 0 {
			documents = slices.Delete(documents, i, i+1)
		}
	}
	return documents
}
