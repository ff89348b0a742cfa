package branchplan

import (
	"errors"
	"fmt"
	"slices"
)

// ConfigGap says why the planner's ConfigMap has yielded no list of primaries, although nothing failed.
// The zero value means that it has yielded one, which may be empty. A caller takes it from Config.Gap, and
// passes it on.
type ConfigGap struct{ configGap }

type configGap struct {
	// Missing names the ConfigMap if it does not exist.
	Missing Ref `json:"missing,omitzero"`
	// RuntimeNamespace goes with Missing. It is where the ConfigMap [DefaultConfigMap] would be.
	RuntimeNamespace string `json:"runtimeNamespace,omitempty"`
	// Blank means that the ConfigMap exists, and that its key "resources" is absent or holds no list.
	Blank bool `json:"blank,omitempty"`
}

// Err says why the machine changes nothing while the gap lasts, for the caller to report. It is nil if
// there is no gap, and if the default ConfigMap is missing, which lists all of the runtime namespace.
func (g ConfigGap) Err() error {
	switch {
	case g.Blank:
		// This is more often an accident than a wish to remove every copy.
		return errors.New(`the key "resources" is missing or blank; to plan nothing, set it to "[]"`)
	case g.isMissing() && g.Missing != Ref{g.RuntimeNamespace, DefaultConfigMap}:
		// A ConfigMap that the user has named must exist, or a typo in its name would plan a whole namespace.
		return fmt.Errorf("configmaps %q not found", g.Missing.Name)
	}
	return nil
}

func (g ConfigGap) isMissing() bool { return g.Missing.Name != "" }

// IsConfigured reports whether the configuration covers the primary, going by Listed and ConfigGap. If
// it does not, the caller need not read Source.
func (o Observed) IsConfigured() bool {
	switch {
	case o.ConfigGap.Err() != nil:
		return false
	case o.ConfigGap.isMissing():
		return refOf(o.Primary).Namespace == o.ConfigGap.RuntimeNamespace
	}
	return o.Listed
}

// isConfigUnknown reports whether nobody can tell which objects are primaries.
func (o Observed) isConfigUnknown() bool { return o.ConfigUnreadable || o.ConfigGap.Err() != nil }

// isListed reports whether this planner is responsible for the primary.
func isListed(in *Input) bool {
	if in.Gone && in.Observed.HasSelector && !wasSelected(&in.Observed) {
		return false
	}
	return in.Observed.IsConfigured()
}

// wasSelected reports whether a primary that is gone had the labels that the planner's selector asks for.
// Several planners may divide a namespace by label, and each sees the copies of all. The labels live on
// in the primary's plan objects. With none of those left the answer is no, and each planner then removes
// only the plan sources that bear its own name.
func wasSelected(o *Observed) bool {
	for _, u := range o.Terraforms {
		if owner, _ := PrimaryOf(u); owner == refOf(o.Primary) {
			return slices.Contains(o.Selected, refOf(u))
		}
	}
	return false
}
