package layer

import (
	"regexp"
	"strconv"
	"strings"
)

// maxSummary is the longest text that is read.
const maxSummary = 64 << 10

var (
	colour    = regexp.MustCompile("\x1b\\[[0-9;]*m")
	countLine = regexp.MustCompile(`^(?:Plan: )?(?:` +
		`\d+ to create, \d+ to update, \d+ to delete` + // Burrito
		`|(?:\d+ to import, )?\d+ to add, \d+ to change, \d+ to destroy(?:, \d+ to forget)?` + // Terraform, OpenTofu
		`)\.?(?: Actions: \d+ to invoke\.)?$`)
	oneCount      = regexp.MustCompile(`(\d+) to (\w+)`)
	noChangesLine = regexp.MustCompile(`^No changes(?:\.(?: (?:Your infrastructure (?:still )?matches the configuration` +
		`|Infrastructure is up-to-date|No objects need to be destroyed)\.)?)?$`)
	// onlyOutputs is wrapped at the width of the terminal.
	onlyOutputs = regexp.MustCompile(`(?m)^` + strings.ReplaceAll(
		`You can apply this plan to save these new output values to the (?:Terraform|OpenTofu) state, without changing any real infrastructure\.`,
		" ", `\s+`))

	brokenLine   = regexp.MustCompile(`(?i)^(?:│ )?(?:Plan|Error):|\d to (?:delete|destroy)`)
	deletionLine = regexp.MustCompile(`(?i)will be (?:destroyed|replaced)|must be replaced`)
	resourceLine = regexp.MustCompile(`^# .* (?:will be (?:created|updated|destroyed|replaced|imported)|must be replaced)`)
)

// counts is what a summary, or a plan's whole output, says. Such output quotes users' text, which could
// imitate a harmless line of counts. So the highest count wins, and a line that contradicts it, such as
// "will be destroyed" beside no deletions, makes the count unclear.
type counts struct {
	// found means that some line gives the counts.
	found            bool
	deleted, changed int64
	// broken means an error, or a line of counts in an unknown form.
	broken bool
	// mentionsDeletion and resources are about the lines that describe single resources.
	mentionsDeletion bool
	resources        int64
}

// deletions returns how many resources the plan deletes, if that is clear or at least above zero.
func (c counts) deletions() (n int64, ok bool) {
	return c.deleted, c.found && (c.deleted > 0 || !c.broken && !c.mentionsDeletion)
}

// changes returns how many resources the plan touches, if that is clear.
func (c counts) changes() (n int64, ok bool) {
	_, deletionsAreClear := c.deletions()
	return c.changed, deletionsAreClear && !c.broken && c.resources <= c.changed
}

// readCounts returns the zero value, which is unclear, for text that is too long or has a count that is too large.
func readCounts(summary string) counts {
	if len(summary) > maxSummary {
		return counts{}
	}
	plain := colour.ReplaceAllString(clean(summary), "")
	c := counts{found: onlyOutputs.MatchString(plain)}
	for line := range strings.FieldsFuncSeq(plain, func(r rune) bool { return r == '\n' || r == '\r' }) {
		line = strings.Join(strings.Fields(line), " ")
		switch {
		case countLine.MatchString(line):
			deleted, changed, err := addUp(line)
			if err != nil {
				return counts{}
			}
			c.found = true
			c.deleted = max(c.deleted, deleted)
			c.changed = max(c.changed, changed)
		case noChangesLine.MatchString(line):
			c.found = true
		case brokenLine.MatchString(line):
			c.broken = true
		default:
			c.mentionsDeletion = c.mentionsDeletion || deletionLine.MatchString(line)
			if resourceLine.MatchString(line) {
				c.resources++
			}
		}
	}
	return c
}

// addUp reads a line of counts.
func addUp(line string) (deleted, changed int64, err error) {
	const bits = 60 // so that no sum overflows
	for _, match := range oneCount.FindAllStringSubmatch(line, -1) {
		n, err := strconv.ParseInt(match[1], 10, bits)
		if err != nil {
			return 0, 0, err
		}
		verb := match[2]
		if verb == "delete" || verb == "destroy" {
			deleted = n
		}
		if verb != "invoke" { // an action is no resource
			changed += n
		}
	}
	return deleted, changed, nil
}
