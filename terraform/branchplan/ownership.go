package branchplan

import (
	"cmp"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const formatVersion = 1

// origin is the annotation that traces a copy, whose labels may be shortened.
//
// Primaries of one name in several namespaces share the plan sources of a source that they share.
// On those, Primary is the holder: the last to have attached a plan object, and the only one to delete.
type origin struct {
	Version int    `json:"v"`
	Primary Ref    `json:"primary"`
	Source  Ref    `json:"source"`
	Planner string `json:"planner,omitempty"`
}

// originOf returns false for a copy that tofu-controller made, and for a damaged annotation.
func originOf(u *object) (origin, bool) {
	var o origin
	if json.Unmarshal([]byte(annotation(u, originKey)), &o) != nil || o.Version != formatVersion || o.Primary.Namespace == "" {
		return origin{}, false
	}
	return o, true
}

func isCopy(u *object) bool { return label(u, PlannerLabel) == "true" }

// PrimaryOf returns the primary to reconcile when a copy changes. It returns false for an object
// that is no copy, and for a plan source that tofu-controller made, which does not name its primary.
func PrimaryOf(u *unstructured.Unstructured) (Ref, bool) {
	if !isCopy(u) {
		return Ref{}, false
	}
	o, _ := originOf(u)
	if u.GetKind() == sourceKind {
		return o.Primary, o.Primary.Name != ""
	}
	name := label(u, copiesLabel)
	if labelValue(o.Primary.Name) == name {
		name = o.Primary.Name
	}
	return Ref{u.GetNamespace(), name}, name != ""
}

// PlanLabels returns the labels that all plan objects of a primary with this name have, as a selector
// for a list.
func PlanLabels(primary string) map[string]string {
	return map[string]string{PlannerLabel: "true", copiesLabel: labelValue(primary)}
}

// Related selects, from the Terraform objects and GitRepositories of all namespaces, those that a
// decision about the primary depends on: its copies, whatever has the name of one, and whatever
// refers to one of its plan sources. The results are sorted, and point to the objects given.
func Related(primary Ref, terraforms, sources []*unstructured.Unstructured) (relatedTerraforms, relatedSources []*unstructured.Unstructured) {
	kept := map[Ref]bool{}
	for _, u := range sources {
		if ref := refOf(u); mayNamePlanSource(primary.Name, ref.Name) {
			kept[ref], relatedSources = true, append(relatedSources, u)
		}
	}
	short := labelValue(primary.Name)
	for _, u := range terraforms {
		ref := refOf(u)
		source, git := sourceRef(u)
		if git && kept[source] || ref.Namespace == primary.Namespace &&
			(label(u, copiesLabel) == short || isPlanName(primary.Name, ref.Name)) {
			relatedTerraforms = append(relatedTerraforms, u)
		}
	}
	order := func(a, b *object) int {
		x, y := refOf(a), refOf(b)
		return cmp.Or(cmp.Compare(x.Namespace, y.Namespace), cmp.Compare(x.Name, y.Name))
	}
	slices.SortFunc(relatedTerraforms, order)
	slices.SortFunc(relatedSources, order)
	return relatedTerraforms, relatedSources
}

// inventory sorts what was observed by owner and pull request.
type inventory struct {
	terraforms, sources map[Ref]*object
	// users holds the Terraform objects, anyone's, that refer to a GitRepository.
	users map[Ref][]*object
	// plans and planSources hold the primary's own, by number.
	plans, planSources map[int][]*object
}

// takeInventory counts only what this planner made as the primary's own, unless listed is set.
func takeInventory(o *Observed, c copier, listed bool) inventory {
	inv := inventory{
		terraforms: make(map[Ref]*object, len(o.Terraforms)), sources: make(map[Ref]*object, len(o.Sources)),
		users: map[Ref][]*object{}, plans: map[int][]*object{}, planSources: map[int][]*object{},
	}
	ours := func(u *object) bool {
		if listed {
			return true
		}
		made, ok := originOf(u)
		return ok && made.Planner == c.Planner
	}
	usedByUs := map[Ref]bool{}
	for _, u := range o.Terraforms {
		inv.terraforms[refOf(u)] = u
		source, git := sourceRef(u)
		if git {
			inv.users[source] = append(inv.users[source], u)
		}
		number, numbered := parseNumber(label(u, numberLabel))
		if primary, _ := PrimaryOf(u); numbered && primary == c.Primary && ours(u) {
			inv.plans[number], usedByUs[source] = append(inv.plans[number], u), true
		}
	}
	for _, u := range o.Sources {
		ref := refOf(u)
		inv.sources[ref] = u
		number, numbered := parseNumber(label(u, numberLabel))
		if !numbered || !isCopy(u) || !ours(u) {
			continue
		}
		made, _ := originOf(u)
		named := slices.ContainsFunc([]string{made.Source.Name, label(u, copiesLabel), c.Source.Name}, func(source string) bool {
			return labelValue(source) == label(u, copiesLabel) && ref.Name == planSourceName(c.Primary.Name, source, number)
		})
		// The name holds no namespace, so another team's primary and source may yield the same one.
		near := made.Primary == c.Primary || ref.Namespace == c.Primary.Namespace ||
			c.opts.AllowCrossNamespace && (ref.Namespace == c.Source.Namespace || usedByUs[ref])
		if named && near {
			inv.planSources[number] = append(inv.planSources[number], u)
		}
	}
	return inv
}

// holds reports whether it falls to the primary to delete one of its plan sources.
func (c copier) holds(source *object) bool {
	made, ok := originOf(source)
	return !ok || made.Primary.Name != c.Primary.Name || made.Primary.Namespace == c.Primary.Namespace
}
