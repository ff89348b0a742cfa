// Package names fits names into the API's limits. Its formulas are stored formats.
package names

import (
	"crypto/sha256"
	"encoding/hex"
)

// Hash returns the first hex digits of the SHA-256 of s.
func Hash(s string, digits int) string {
	sum := sha256.Sum256([]byte(s))
	return hex.EncodeToString(sum[:])[:digits]
}

// Label returns an object's name as a label value: unchanged if it has at most 63 characters, and
// otherwise as 63 made of its start, "-" and that many digits of its hash.
func Label(name string, digits int) string {
	const limit = 63
	if len(name) <= limit {
		return name
	}
	return name[:limit-digits-1] + "-" + Hash(name, digits)
}
