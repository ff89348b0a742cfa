package explore

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/settle/settle/internal/content"
)

// worldsToCheck bounds the cost of checkSources. A forgotten field shows early.
const worldsToCheck = 2000

// checkSources refuses a model in which the machine depends on a field that no source copies. The
// machine would see it as zero for ever, and the search would prove nothing.
func (s *search[W, O, R]) checkSources(whole world[W]) {
	view := world[W]{status: whole.status}
	for _, source := range s.Sources {
		source.Copy(&view.w, whole.w)
	}
	if view == whole || s.firstDecision(view) == s.firstDecision(whole) {
		return
	}
	fields := differences(reflect.ValueOf(&view.w).Elem(), reflect.ValueOf(&whole.w).Elem(), "", nil)
	panic(modelError{fmt.Errorf("explore: the decision depends on a field that no Source copies, among [%s]", strings.Join(fields, ", "))})
}

func (s *search[W, O, R]) firstDecision(view world[W]) content.Digest {
	p := s.pass.values[newPass].Clone()
	p.Observed(s.observation(view), nil)
	return content.Of(p.Decision, nil)
}
