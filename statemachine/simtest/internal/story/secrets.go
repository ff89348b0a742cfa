package story

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/statemachine/simtest/internal/history"
)

// Hider returns a function that replaces each value that a Secret has had in the history by "<secret 1>",
// "<secret 2>" and so on. A digest would differ from run to run for a random value, and give a short one away.
func Hider(h *history.History) func(string) string {
	// A user name is often also the name of an object, which a story cannot do without.
	public := map[string]bool{}
	for _, change := range h.Changes {
		public[change.New.Object.GetName()], public[change.New.Object.GetNamespace()] = true, true
	}
	values := map[string]string{} // by each form in which one may appear
	for value := range h.Secrets {
		quoted := strconv.Quote(value)
		for _, form := range []string{value, strings.TrimSpace(value), quoted[1 : len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value))} {
			if form != "" && !public[form] {
				values[form] = max(values[form], value)
			}
		}
	}
	// The longest first, since one value may hold another.
	forms := slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })

	numbers := map[string]int{}
	return func(text string) string {
		present := slices.DeleteFunc(slices.Clone(forms), func(form string) bool { return !strings.Contains(text, form) })
		var b strings.Builder
		for at := 0; at < len(text); {
			i := slices.IndexFunc(present, func(form string) bool { return standsAt(text, at, form) })
			if i < 0 {
				b.WriteByte(text[at])
				at++
				continue
			}
			value := values[present[i]]
			numbers[value] = cmp.Or(numbers[value], len(numbers)+1)
			fmt.Fprintf(&b, "<secret %d>", numbers[value])
			at += len(present[i])
		}
		return b.String()
	}
}

// standsAt reports whether the form is at that place. A very short one must not be part of a longer word.
func standsAt(text string, at int, form string) bool {
	const short = 5
	if !strings.HasPrefix(text[at:], form) {
		return false
	}
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789", rune(text[i]|0x20)) && text[i] >= '0'
	}
	return len(form) > short || !inWord(at-1) && !inWord(at+len(form))
}
