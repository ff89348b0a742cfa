package tree

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
)

// Digest returns 20 hex digits that depend on the tree's content alone. Its formula is a stored format.
func Digest(value any) string {
	var buffer [2048]byte
	sum := sha256.Sum256(appendValue(buffer[:0], value))
	return hex.EncodeToString(sum[:10])
}

// appendValue is several times as fast as encoding/json, and every pass digests every child.
func appendValue(b []byte, value any) []byte {
	switch v := value.(type) {
	case Map:
		var room [16]string
		keys := room[:0]
		for key := range v {
			keys = append(keys, key)
		}
		slices.Sort(keys)
		b = append(b, '{')
		for _, key := range keys {
			b = appendValue(appendString(b, key), v[key])
		}
		return append(b, '}')
	case []any:
		b = append(b, '[')
		for _, item := range v {
			b = appendValue(b, item)
		}
		return append(b, ']')
	case string:
		return appendString(b, v)
	case int64:
		return append(strconv.AppendInt(b, v, 10), ';')
	case float64:
		return append(strconv.AppendFloat(b, v, 'g', -1, 64), ';')
	case bool:
		return strconv.AppendBool(b, v)
	}
	return append(b, "null"...)
}

func appendString(b []byte, s string) []byte {
	b = strconv.AppendInt(b, int64(len(s)), 10)
	return append(append(b, ':'), s...)
}
