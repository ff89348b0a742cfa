package layer

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/settle/settle/statemachine"
)

// maxSummary is the longest text that the guard reads.
const maxSummary = 64 << 10

const reasonNotAsked = "SummaryNotAsked"

// approved says, when it is False, what the user should know about the approval that is there.
func approved(in Input) finding {
	o := &in.Observed
	approval, sum := clean(o.Approval), o.LastPlan.sum()
	switch {
	case o.plansAfresh() && approval != "":
		return no("PlansAfresh", "The approval applies nothing: with applyWithoutPlanArtifact the runner plans afresh, and would apply a plan that nobody approved.")
	case o.plansAfresh():
		return no("PlansAfresh", "No plan can be approved while applyWithoutPlanArtifact is on.")
	case approval != "" && approval == sum:
		return yes("Approved", "")
	}
	how := "To approve this plan, set the annotation " + ApproveAnnotation + "=" + short(sum)
	if approval != "" {
		return no("OtherPlanApproved", fmt.Sprintf("The approval %q is for another plan. %s", short(approval), how))
	}
	return no("NotApproved", how)
}

// passesGuard judges the summary of exactly the run and attempt that an apply would use.
func (p *policy) passesGuard(in Input) finding {
	o := &in.Observed
	if !setting(o.Settings.NonDestructiveApply, o.Repository.Settings.NonDestructiveApply, p.guard) {
		return yes("GuardOff", "")
	}
	if o.plansAfresh() {
		return no("PlansAfresh", "with applyWithoutPlanArtifact the runner plans afresh, so nothing says what it would delete")
	}
	artifact, _ := o.LastPlan.artifact()
	summary, asked, err := statemachine.Answer[Summary](in.Outcomes, ReadSummary(artifact))
	if !asked {
		return statemachine.Unsure(reasonNotAsked, "its summary has not been read")
	}
	if err != nil {
		return statemachine.Unsure("SummaryUnavailable", "its summary cannot be read")
	}
	if summary.Text == "" {
		return statemachine.Unsure("SummaryMissing", strings.TrimSuffix("its summary is missing: "+short(summary.Absent), ": "))
	}
	switch n, ok := deletions(summary.Text); {
	case !ok:
		return statemachine.Unsure("SummaryNotUnderstood", "its summary gives no clear count of deletions")
	case n > 0:
		return no("PlanDeletes", fmt.Sprintf("it has %d to delete", n))
	}
	return yes("NothingDeleted", "")
}

var (
	colour    = regexp.MustCompile("\x1b\\[[0-9;]*m")
	countLine = regexp.MustCompile(`^(?:Plan: )?(?:` +
		`\d+ to create, \d+ to update, (\d+) to delete` + // Burrito
		`|(?:\d+ to import, )?\d+ to add, \d+ to change, (\d+) to destroy(?:, \d+ to forget)?` + // Terraform, OpenTofu
		`)\.?(?: Actions: \d+ to invoke\.)?$`)
	noChangesLine = regexp.MustCompile(`^No changes(?:\.(?: (?:Your infrastructure (?:still )?matches the configuration` +
		`|Infrastructure is up-to-date|No objects need to be destroyed)\.)?)?$`)
	doubtfulLine = regexp.MustCompile(`(?i)^(?:│ )?(?:Plan|Error):|\d to (?:delete|destroy)|will be (?:destroyed|replaced)|must be replaced`)
)

// deletions returns how many resources a summary, or a plan's whole output, says will be deleted.
// Such output holds users' text, so the highest count wins, and a count of zero stands only if no
// other line casts doubt on it.
func deletions(summary string) (n int, ok bool) {
	if len(summary) > maxSummary {
		return 0, false
	}
	var doubt bool
	plain := colour.ReplaceAllString(clean(summary), "")
	for line := range strings.FieldsFuncSeq(plain, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.Join(strings.Fields(line), " ")
		if match := countLine.FindStringSubmatch(line); match != nil {
			count, err := strconv.Atoi(match[1] + match[2])
			if err != nil {
				return 0, false
			}
			n, ok = max(n, count), true
		} else if noChangesLine.MatchString(line) {
			ok = true
		} else if doubtfulLine.MatchString(line) {
			doubt = true
		}
	}
	return n, ok && (n > 0 || !doubt)
}
