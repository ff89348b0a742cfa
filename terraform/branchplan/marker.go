package branchplan

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/settle/settle/internal/names"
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

// ownComments picks out the planner's comments about a plan object. It looks only at first lines, since a plan's text may hold anything.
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
