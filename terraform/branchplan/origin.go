package branchplan

import (
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// formatVersion is the version of the JSON in each annotation that the planner puts on a copy.
const formatVersion = 1

// origin is the annotation that says what a copy was made from. The labels cannot, because they hold no
// namespace, and a long name is shortened in them.
//
// The name of a plan source holds no namespace either. So two primaries of the same name in different
// namespaces that use one source also share its plan sources. On those, Primary names the holder: the
// primary that was the last to point a plan object at it. Only the holder may delete it.
type origin struct {
	Version int    `json:"v"`
	Primary Ref    `json:"primary"`
	Source  Ref    `json:"source"`
	Planner string `json:"planner,omitempty"`
}

// originOf returns false for a copy that tofu-controller made, and for a damaged annotation.
func originOf(u *object) (origin, bool) {
	var o origin
	err := json.Unmarshal([]byte(annotation(u, originKey)), &o)
	if err != nil || o.Version != formatVersion || o.Primary.Namespace == "" {
		return origin{}, false
	}
	return o, true
}

func setOrigin(u map[string]any, o origin) {
	annotations := child(child(u, "metadata"), "annotations")
	annotations[originKey] = encode(o)
}

// holds reports whether it falls to the primary to delete one of its plan sources. It does unless the
// annotation names a primary of the same name in another namespace.
func (c copier) holds(source *object) bool {
	o, ok := originOf(source)
	return !ok || o.Primary.Name != c.Primary.Name || o.Primary.Namespace == c.Primary.Namespace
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
		name = o.Primary.Name // The label may hold only a shortened form of it.
	}
	return Ref{u.GetNamespace(), name}, name != ""
}
