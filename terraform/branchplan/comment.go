package branchplan

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/text"
)

// The first line of each of the planner's comments is a hidden marker, which is a stored format. It
// holds a hash of the plan object's name and the ID of the last "!replan", or 0. The marker of a
// result also holds its digest.

const markerStart = "<!-- settle-branchplan:"

func markerStem(plan Ref) string {
	return markerStart + "v1 " + names.Hash(plan.String(), shortDigits) + " "
}

func placeholderMarker(plan Ref, request int64) string {
	return fmt.Sprintf("%s%d -->", markerStem(plan), request)
}

func resultMarker(plan Ref, request int64, digest string) string {
	return fmt.Sprintf("%s%d %s -->", markerStem(plan), request, digest)
}

// ownComment is one of the planner's comments about a plan object.
type ownComment struct {
	Comment
	request int64
	// digest is empty for a placeholder.
	digest string
}

// ownComments looks only at first lines, since a plan's text may hold anything.
func ownComments(comments []Comment, plan Ref) []ownComment {
	var own []ownComment
	stem := markerStem(plan)
	for _, c := range comments {
		rest, isOwn := strings.CutPrefix(c.Body, stem)
		if !isOwn {
			continue
		}
		content, _, isClosed := strings.Cut(rest, " -->")
		id, digest, _ := strings.Cut(content, " ")
		request, err := strconv.ParseInt(id, 10, 64)
		if isClosed && err == nil {
			own = append(own, ownComment{c, request, digest})
		}
	}
	return own
}

const (
	// maxBody counts bytes, and so stays within GitHub's 65,536 characters.
	maxBody = 65_000
	// keptEnd is how much is kept of the end of a long plan, where its summary is.
	keptEnd = 4000
	// maxDetail bounds a revision, a path or a workspace.
	maxDetail = 512
)

// resultBody returns the comment for a result. All that users wrote is inside code spans or the fence.
func resultBody(marker string, primary Ref, plan *object, r result) string {
	title, language := "Plan of", "hcl"
	if r.failed {
		title, language = "Planning failed for", "text"
	}
	head := fmt.Sprintf("%s\n**%s %s**\n\n- Path: %s\n- Workspace: %s\n", marker, title, codeSpan(primary.String()),
		codeSpan(cmp.Or(field[string](plan, "spec", "path"), "./")), codeSpan(workspaceOf(plan)))
	if r.revision != "" {
		head += "- Revision: " + codeSpan(r.revision) + "\n"
	}
	head += "- Planned by: " + codeSpan(refOf(plan).String()) + "\n"

	content := breakLongRuns(strings.ToValidUTF8(strings.TrimRight(r.text, "\n"), "\uFFFD"))
	fence := strings.Repeat("`", max(3, longestRun(content)+1))
	opening, closing := "\n"+fence+language+"\n", "\n"+fence+"\n"
	return head + opening + cutMiddle(content, maxBody-len(head)-len(opening)-len(closing)) + closing
}

// cutMiddle shortens valid UTF-8 to the limit, and says so in its place.
func cutMiddle(s string, limit int) string {
	if len(s) <= limit {
		return s
	}
	const note = "\n\n[... too long for a comment, so the middle is left out ...]\n\n"
	end := strings.ToValidUTF8(s[len(s)-keptEnd:], "")
	return text.Cut(s, limit-len(note)-len(end)) + note + end
}

func codeSpan(s string) string {
	s = strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, text.Cut(s, maxDetail))
	s = breakLongRuns(s)
	quote := strings.Repeat("`", longestRun(s)+1)
	if len(quote) > 1 {
		s = " " + s + " " // Markdown drops these, and they keep a backtick at either end apart from the quote.
	}
	return quote + s + quote
}

// breakLongRuns puts an invisible space into long runs of backticks, as Markdown parsers limit how long
// a delimiter can be.
func breakLongRuns(s string) string {
	run := strings.Repeat("`", 30)
	return strings.ReplaceAll(s, run, run+"\u200B")
}

func longestRun(s string) int {
	longest, length := 0, 0
	for i := range len(s) {
		if s[i] == '`' {
			length++
		} else {
			length = 0
		}
		longest = max(longest, length)
	}
	return longest
}
