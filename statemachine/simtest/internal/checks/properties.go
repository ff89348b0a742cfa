package checks

import (
	"fmt"

	"github.com/settle/settle/statemachine/simtest/internal/history"
)

// brokenProperties returns the user's own properties that did not hold.
func brokenProperties(h *history.History) (problems []Problem) {
	for _, broken := range h.Broken {
		p := Problem{
			Cause: Cause{Check: broken.Name}, Headline: fmt.Sprintf("%q does not hold", broken.Name), Details: []string{broken.Err.Error()},
			Until: broken.Entries, Evidence: []int{broken.Entries - 1},
		}
		if broken.Finally {
			p.Headline, p.Evidence, p.NeedsPatience = p.Headline+" at the end", nil, true
		}
		problems = append(problems, p)
	}
	return problems
}
