package branchplan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/names"
)

// IndexKeys returns the keys under which [FindRelated] looks for a Terraform object or a GitRepository.
// Most objects have none. The keys are for an index in memory, and may change between releases.
func IndexKeys(u *unstructured.Unstructured) []string {
	if u.GetKind() == sourceKind {
		return sourceKeys(u)
	}
	var keys []string
	ref := refOf(u)
	if stem, _, ok := cutNumber(ref.Name); ok {
		keys = append(keys, stemKey(ref.Namespace, stem))
	}
	if short := label(u, copiesLabel); short != "" {
		keys = append(keys, indexKey("copies", ref.Namespace, short))
	}
	source, git := sourceRef(u)
	if _, _, numbered := cutNumber(source.Name); git && numbered {
		keys = append(keys, indexKey("uses", source.Namespace, source.Name))
	}
	return keys
}

func sourceKeys(u *object) []string {
	ref := refOf(u)
	_, number, ok := cutNumber(ref.Name)
	if !ok {
		return nil
	}
	// The name hides the primary's in a hash, so only the annotation can tell whose it is.
	made, _ := originOf(u)
	if ref.Name != planSourceName(made.Primary.Name, made.Source.Name, number) {
		return []string{indexKey("untraced", ref.Namespace, "")}
	}
	return []string{indexKey("named for", ref.Namespace, made.Primary.Name), indexKey("held by", made.Primary.Namespace, made.Primary.Name)}
}

func indexKey(relation, namespace, name string) string {
	return relation + " " + namespace + "/" + name
}

// stemKey keeps only the end of a name. That of a shortened one is its hash, whatever the number.
func stemKey(namespace, stem string) string {
	if i := len(stem) - shortDigits; i > 0 && stem[i-1] == '-' && isHex(stem[i:]) {
		stem = stem[i:]
	}
	return indexKey("stem", namespace, stem)
}

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

// Lookup returns the objects of one kind that have the key among their [IndexKeys].
type Lookup func(key string) ([]*unstructured.Unstructured, error)

// FindRelated is [Related] in a time that does not depend on the number of other primaries. It leaves
// out what belongs to a primary of the same name elsewhere, unless the two share a plan source.
func FindRelated(primary *unstructured.Unstructured, terraforms, sources Lookup) (relatedTerraforms, relatedSources []*unstructured.Unstructured, _ error) {
	ref := refOf(primary)
	plans, err := terraforms.all(
		indexKey("copies", ref.Namespace, labelValue(ref.Name)),
		stemKey(ref.Namespace, ref.Name), stemKey(ref.Namespace, names.Hash(ref.Name, shortDigits)),
	)
	if err != nil {
		return nil, nil, err
	}

	namespaces := map[string]bool{ref.Namespace: true}
	for _, u := range append([]*object{primary}, plans...) {
		source, _ := sourceRef(u)
		namespaces[source.Namespace] = true
	}
	keys := []string{indexKey("held by", ref.Namespace, ref.Name)}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		keys = append(keys, indexKey("named for", namespace, ref.Name), indexKey("untraced", namespace, ""))
	}
	candidates, err := sources.all(keys...)
	if err != nil {
		return nil, nil, err
	}
	_, candidates = Related(ref, nil, candidates)

	keys = nil
	for _, source := range candidates {
		keys = append(keys, indexKey("uses", source.GetNamespace(), source.GetName()))
	}
	users, err := terraforms.all(keys...)
	if err != nil {
		return nil, nil, err
	}
	relatedTerraforms, relatedSources = Related(ref, distinct(append(plans, users...)), candidates)
	return relatedTerraforms, relatedSources, nil
}

func (lookup Lookup) all(keys ...string) ([]*object, error) {
	var all []*object
	for _, key := range keys {
		found, err := lookup(key)
		if err != nil {
			return nil, fmt.Errorf("look up %q: %w", key, err)
		}
		all = append(all, found...)
	}
	return distinct(all), nil
}

// distinct keeps the first object of each name. It reuses the slice.
func distinct(objects []*object) []*object {
	seen := make(map[Ref]bool, len(objects))
	return slices.DeleteFunc(objects, func(u *object) bool {
		isRepeat := seen[refOf(u)]
		seen[refOf(u)] = true
		return isRepeat
	})
}
