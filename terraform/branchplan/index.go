package branchplan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/internal/names"
)

// The relations under which an object is indexed. Each is followed by a namespace and a name.
const (
	// A Terraform object is named "<name>-pr-<number>", is labelled as a copy of the named primary, or
	// refers to the named plan source.
	relationStem   = "stem"
	relationCopies = "copies"
	relationUses   = "uses"
	// A plan source was made for a primary of that name, is held by the named primary, or has no annotation
	// that tells. The last kind could be anyone's, so every primary that uses the namespace looks at it.
	relationNamedFor = "named for"
	relationHeldBy   = "held by"
	relationUntraced = "untraced"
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
	if primary := label(u, copiesLabel); primary != "" {
		keys = append(keys, indexKey(relationCopies, ref.Namespace, primary))
	}
	source, isGit := sourceRef(u)
	_, _, hasNumber := cutNumber(source.Name)
	if isGit && hasNumber {
		keys = append(keys, indexKey(relationUses, source.Namespace, source.Name))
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
	o, _ := originOf(u)
	if ref.Name != planSourceName(o.Primary.Name, o.Source.Name, number) {
		return []string{indexKey(relationUntraced, ref.Namespace, "")}
	}
	return []string{
		indexKey(relationNamedFor, ref.Namespace, o.Primary.Name),
		indexKey(relationHeldBy, o.Primary.Namespace, o.Primary.Name),
	}
}

func indexKey(relation, namespace, name string) string {
	return relation + " " + namespace + "/" + name
}

// stemKey returns the key for the part of a name before "-pr-". In a shortened name that part is a prefix and
// a hash, and the length of the prefix depends on the number. So only the hash goes into the key.
func stemKey(namespace, stem string) string {
	i := len(stem) - shortDigits
	if i > 0 && stem[i-1] == '-' && isHex(stem[i:]) {
		stem = stem[i:]
	}
	return indexKey(relationStem, namespace, stem)
}

func isHex(s string) bool { return strings.Trim(s, "0123456789abcdef") == "" }

// Lookup returns the objects of one kind that have the key among their [IndexKeys]. It must fail rather than
// leave one out.
type Lookup func(key string) ([]*unstructured.Unstructured, error)

// FindRelated is [Related] in a time that does not depend on the number of other primaries. It leaves
// out what belongs to a primary of the same name elsewhere, unless the two share a plan source.
func FindRelated(primary *unstructured.Unstructured, terraforms, sources Lookup) (relatedTerraforms, relatedSources []*unstructured.Unstructured, _ error) {
	ref := refOf(primary)
	plans, err := terraforms.all(
		indexKey(relationCopies, ref.Namespace, labelValue(ref.Name)),
		stemKey(ref.Namespace, ref.Name),
		stemKey(ref.Namespace, names.Hash(ref.Name, shortDigits)),
	)
	if err != nil {
		return nil, nil, err
	}

	// Plan sources are in the namespace of the primary's source, or in that of a source that it had before.
	namespaces := map[string]bool{ref.Namespace: true}
	for _, u := range append([]*object{primary}, plans...) {
		source, _ := sourceRef(u)
		namespaces[source.Namespace] = true
	}
	keys := []string{indexKey(relationHeldBy, ref.Namespace, ref.Name)}
	for _, namespace := range slices.Sorted(maps.Keys(namespaces)) {
		keys = append(keys, indexKey(relationNamedFor, namespace, ref.Name), indexKey(relationUntraced, namespace, ""))
	}
	candidates, err := sources.all(keys...)
	if err != nil {
		return nil, nil, err
	}
	_, candidates = Related(ref, nil, candidates)

	// Whatever refers to one of them keeps it from being deleted.
	keys = nil
	for _, source := range candidates {
		keys = append(keys, indexKey(relationUses, source.GetNamespace(), source.GetName()))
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
