// Package text cuts text to fit the API's limits.
package text

import (
	"strings"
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
