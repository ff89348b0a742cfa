package statemachine

import (
	"strings"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/own"
)

// KeyPrefix starts the key of every annotation, label and finalizer that settle defines. A copy of a shipped
// binding needs it to read what the original has stored. Give keys of your own a prefix of your own.
const KeyPrefix = own.Prefix

// DeriveName returns "<base>-<role>-<hash>", a valid DNS label of at most 63 characters that is the
// same on every attempt, so that a repeated create meets AlreadyExists instead of making a twin.
//
// The hash is the first 10 hex digits of the SHA-256 of the key's parts joined by "/". Only the key
// is hashed, so put the owner's UID in it, and whatever tells this child from the next. Base and role
// are for people: they are put in lower case, other characters than letters and digits become "-",
// and the base is cut first. The formula is a stored format and will not change.
func DeriveName(base, role string, key ...string) string {
	const limit, digits = 63, 10
	name := names.Hash(strings.Join(key, "/"), digits)
	for _, part := range []string{role, base} {
		if room := limit - len(name) - 1; part != "" && room > 0 {
			part = strings.Map(labelRune, part)
			name = part[:min(len(part), room)] + "-" + name
		}
	}
	return strings.TrimLeft(name, "-")
}

func labelRune(r rune) rune {
	switch {
	case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
		return r
	case 'A' <= r && r <= 'Z':
		return r + 'a' - 'A'
	}
	return '-'
}

// LabelValue returns an object's name as the value of a label. A name of up to 63 characters is unchanged. A
// longer one becomes 63 characters: its start, "-", and that many hex digits of its SHA-256, which may be from
// 1 to 60. The formula is a stored format and will not change.
func LabelValue(name string, digits int) string { return names.Label(name, min(max(digits, 1), 60)) }
