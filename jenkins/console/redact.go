package console

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf16"
)

const (
	maxOutput = 8 << 10
	// partLength is the length from which a part of a secret is hidden wherever it appears.
	partLength = 8
	// shortestLine keeps a line such as "}" in a multi-line secret from hiding every brace.
	shortestLine = 3

	cutNote = "[cut]"
)

// Redact makes output fit to show: valid UTF-8 of at most 8 KiB, with no control characters but newline and tab.
// Longer output keeps its end and starts with "[cut]".
//
// "[redacted]" replaces each secret, each of its lines of 3 bytes or more, and any 8 consecutive bytes of it, so a
// value that was cut or wrapped is hidden too. The same holds for its base64, hexadecimal, URL, JSON and HTML
// encodings and its list of bytes, in either ASCII case. Empty secrets are ignored. It guards against accidents: a
// script that means to reveal a value can always find another encoding.
func Redact(output string, secrets ...string) string {
	// Only the output from start on is kept. The search begins a little earlier, so that it also
	// recognises a secret that the cut divides.
	start := max(len(output)-maxOutput, 0)
	searchFrom := max(start-partLength, 0)
	m := matcher{text: foldCase(output[searchFrom:])}
	m.hidden = make([]bool, len(m.text))
	if output != "" {
		for _, secret := range secrets {
			m.hideSecret(secret)
		}
	}
	text := replaceHidden(output[start:], m.hidden[start-searchFrom:])
	text = replaceControlCharacters(text)
	if start == 0 && len(text) <= maxOutput {
		return text
	}
	excess := max(len(cutNote)+len(text)-maxOutput, 0)
	return cutNote + strings.ToValidUTF8(text[excess:], "")
}

// replaceHidden puts one "[redacted]" in place of each stretch of hidden bytes.
func replaceHidden(text string, hidden []bool) string {
	var b strings.Builder
	for i := range len(text) {
		if !hidden[i] {
			b.WriteByte(text[i])
		} else if i == 0 || !hidden[i-1] {
			b.WriteString("[redacted]")
		}
	}
	return b.String()
}

// replaceControlCharacters also repairs invalid UTF-8. It does not simply drop such characters: the text on either
// side of one could then join into a secret that the search has not seen.
func replaceControlCharacters(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// matcher marks the bytes of a short text that belong to a secret. A secret can be a large file, so the matcher
// indexes the text once, and then looks up each part of the secret. That takes time linear in the secret's size.
type matcher struct {
	text string
	// hidden has one entry for each byte of text.
	hidden []bool
	// indexes[n] maps each substring of n bytes to the places in text where it starts. It is built on first use.
	indexes [partLength + 1]map[string][]int
}

func (m *matcher) hideSecret(secret string) {
	m.hideEncodings(secret)
	trimmed := strings.TrimSpace(secret)
	if trimmed != secret {
		m.hideEncodings(trimmed)
	}
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if len(line) >= shortestLine {
			m.hide(line)
		}
	}
}

// hideEncodings hides the secret in each form that a script is likely to print by accident.
func (m *matcher) hideEncodings(secret string) {
	if secret == "" {
		return
	}
	m.hide(secret)
	m.hide(string([]rune(secret))) // as text, with each byte that is not UTF-8 replaced
	m.hide(hex.EncodeToString([]byte(secret)))
	m.hide(url.QueryEscape(secret))
	m.hide(url.PathEscape(secret))
	m.hide(html.EscapeString(secret))
	m.hide(jsonEscape(secret))
	m.hide(javaEscape(secret))
	m.hide(byteList(secret))
	m.hideBase64(base64.RawStdEncoding, secret)
	m.hideBase64(base64.RawURLEncoding, secret)
}

// hideBase64 also finds the secret inside a longer encoded value, such as user:password. Base64 encodes three bytes
// at a time, so the secret has three spellings, depending on how many bytes come before it.
func (m *matcher) hideBase64(encoding *base64.Encoding, secret string) {
	m.hide(encoding.EncodeToString([]byte(secret)))
	for bytesBefore := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, bytesBefore), secret...))
		// A character holds 6 bits. Leave out those at either end that hold bits of a neighbouring byte.
		first := (bytesBefore*8 + 5) / 6
		end := (bytesBefore + len(secret)) * 8 / 6
		if end-first >= shortestLine {
			m.hide(encoded[first:end])
		}
	}
}

// hide marks each place where partLength consecutive bytes of the form appear, or the whole of a shorter form.
func (m *matcher) hide(form string) {
	form = foldCase(form)
	length := min(len(form), partLength)
	index := m.index(length)
	for i := 0; i+length <= len(form); i++ {
		part := form[i : i+length]
		for _, start := range index[part] {
			for j := range length {
				m.hidden[start+j] = true
			}
		}
		// These places are done. A secret that repeats the part must not go through them again.
		delete(index, part)
	}
}

func (m *matcher) index(length int) map[string][]int {
	if m.indexes[length] == nil {
		index := map[string][]int{}
		for i := 0; i+length <= len(m.text); i++ {
			part := m.text[i : i+length]
			index[part] = append(index[part], i)
		}
		m.indexes[length] = index
	}
	return m.indexes[length]
}

// jsonEscape returns the text as it stands between the quotes of a JSON string.
func jsonEscape(text string) string {
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted[1 : len(quoted)-1])
}

// javaEscape is jsonEscape in the style of Java and Groovy, which write all but printable ASCII as \uXXXX.
func javaEscape(text string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		switch {
		case unit == '"' || unit == '\\':
			b.WriteString(`\` + string(rune(unit)))
		case unit == '\n':
			b.WriteString(`\n`)
		case unit == '\r':
			b.WriteString(`\r`)
		case unit == '\t':
			b.WriteString(`\t`)
		case unit < ' ' || unit > '~':
			fmt.Fprintf(&b, `\u%04x`, unit)
		default:
			b.WriteByte(byte(unit))
		}
	}
	return b.String()
}

// byteList returns the text as Groovy prints an array of bytes, without the brackets: "104, 105" for "hi".
// Java's bytes are signed.
func byteList(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		fmt.Fprintf(&b, ", %d", int8(c))
	}
	return strings.TrimPrefix(b.String(), ", ")
}

// foldCase lowers ASCII letters only, so that every byte keeps its offset.
func foldCase(s string) string {
	b := []byte(s)
	for i, c := range b {
		if 'A' <= c && c <= 'Z' {
			b[i] = c + 'a' - 'A'
		}
	}
	return string(b)
}
