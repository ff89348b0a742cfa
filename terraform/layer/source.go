package layer

import (
	"fmt"
	"strings"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/names"
)

// Source is where a layer's code comes from. A plan is applied only if it is known to be of that source.
// The machine only compares the values, so Repository can be any text that identifies one.
type Source struct {
	Repository string `json:"repository,omitempty"`
	Branch     string `json:"branch,omitempty"`
	Path       string `json:"path,omitempty"`
}

// digest is a stored format. It is empty for the zero Source.
func (s Source) digest() string {
	if s == (Source{}) {
		return ""
	}
	return names.Hash(fmt.Sprintf("%d:%s%d:%s%s", len(s.Repository), s.Repository, len(s.Branch), s.Branch, s.Path), 16)
}

// differ reports whether two digests are both known, and are not the same.
func differ(a, b string) bool { return a != "" && b != "" && a != b }

// moved reports whether the last plan is of another source than the layer has now.
func moved(in *Input) bool { return differ(plannedSource(in), in.Observed.Source.digest()) }

const planSucceeded = "The last plan succeeded."

// sourceKnown is False if nothing shows which source the last plan is of. The layer may then have moved since.
func sourceKnown(in Input) finding {
	_, hasPlan := in.Observed.LastPlan.artifact()
	unknown := hasPlan && in.Observed.Source != (Source{}) && plannedSource(&in) == ""
	return whether(!unknown, "SourceKnown", "SourceUnknown")
}

// plannedSource returns the digest of the last plan's source, or "" if that is not known. The plan's
// run has it, unless Burrito created that. The message of HasLastPlanFailed keeps a copy, since the run may be deleted.
func plannedSource(in *Input) string {
	artifact, ok := in.Observed.LastPlan.artifact()
	if !ok {
		return ""
	}
	run := in.Observed.run(artifact.Run)
	if run != nil && run.Mark.Source != "" {
		return run.Mark.Source
	}
	stored, _ := conditions.Get(in.Conditions, ConditionHasLastPlanFailed)
	rest, found := strings.CutPrefix(stored.Message, planSucceeded+sourceIntro(artifact))
	if found {
		digest, _, _ := strings.Cut(rest, ".")
		return digest
	}
	// A layer whose spec has never been edited cannot have moved.
	if in.Generation <= 1 {
		return in.Observed.Source.digest()
	}
	return ""
}

func sourceIntro(plan Artifact) string { return " Run " + short(plan.Run) + " made it from source " }

// sourceSentence returns the sentence for HasLastPlanFailed that plannedSource reads back, or "". Its
// wording is a stored format.
func sourceSentence(in *Input) string {
	digest := plannedSource(in)
	if digest == "" {
		return ""
	}
	artifact, _ := in.Observed.LastPlan.artifact()
	return sourceIntro(artifact) + short(digest) + "."
}

// awaitsHead reports whether the plan's commit may still be that of the branch which the layer has
// left. Burrito stores code by branch and commit, so such a run would never start.
func awaitsHead(in *Input, run *CreateRun) bool {
	head := in.Observed.Repository.Head
	if head == nil || run.Action != Plan || clean(*head) == run.Revision {
		return false
	}
	last := in.Observed.run(in.Records.LastRun.Name)
	mayHaveMoved := !isTrue(sourceKnown(*in)) && !isTrue(applyUpToDate(*in))
	return moved(in) || mayHaveMoved || last != nil && differ(last.Mark.Source, in.Observed.Source.digest())
}
