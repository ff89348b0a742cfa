// Package text makes text fit for where it goes: within the API's limits, or into a diagram.
package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Cut returns s as valid UTF-8 of at most limit bytes, cut on a character boundary.
func Cut(s string, limit int) string {
	if len(s) > limit+utf8.UTFMax {
		s = s[:limit+utf8.UTFMax]
	}
	s = strings.ToValidUTF8(s, "\uFFFD")
	if len(s) <= limit {
		return s
	}
	for limit > 0 && !utf8.RuneStart(s[limit]) {
		limit--
	}
	return s[:limit]
}

// Mermaid writes everything that Mermaid, Markdown or HTML could act on as an entity code.
func Mermaid(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" (),.-'", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
