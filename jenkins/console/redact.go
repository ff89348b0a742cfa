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
	// run is the length from which a part of a secret is hidden wherever it appears.
	run = 8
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
	// Look a little before the cut, to recognise a secret that it divides.
	start := max(len(output)-maxOutput, 0)
	from := max(start-run, 0)
	m := matcher{text: foldCase(output[from:])}
	m.hidden = make([]bool, len(m.text))
	if output != "" {
		for _, secret := range secrets {
			m.hideSecret(secret)
		}
	}
	var b strings.Builder
	for i := start; i < len(output); i++ {
		if !m.hidden[i-from] {
			b.WriteByte(output[i])
		} else if i == start || !m.hidden[i-from-1] {
			b.WriteString("[redacted]")
		}
	}
	// Control characters are replaced, since dropping them could join the parts of a secret.
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(b.String(), "\r\n", "\n"))
	if start == 0 && len(text) <= maxOutput {
		return text
	}
	return cutNote + strings.ToValidUTF8(text[max(len(text)-maxOutput+len(cutNote), 0):], "")
}

// matcher marks the bytes of a short text that belong to a secret, in time linear in the secret's size.
type matcher struct {
	text   string
	hidden []bool
	starts [run + 1]map[string][]int // by length, where each substring of text starts; built on first use
}

func (m *matcher) hideSecret(secret string) {
	m.hideEncodings(secret)
	if trimmed := strings.TrimSpace(secret); trimmed != secret {
		m.hideEncodings(trimmed)
	}
	for line := range strings.Lines(secret) {
		line = strings.TrimSpace(line)
		if len(line) >= shortestLine {
			m.hide(line)
		}
	}
}

func (m *matcher) hideEncodings(secret string) {
	if secret == "" {
		return
	}
	quoted, _ := json.Marshal(secret) // a string always encodes
	var escaped, list strings.Builder
	for _, unit := range utf16.Encode([]rune(secret)) {
		if i := strings.IndexRune("\"\\\n\r\t", rune(unit)); i >= 0 {
			escaped.WriteString(`\` + `"\nrt`[i:i+1])
		} else if unit < ' ' || unit > '~' {
			fmt.Fprintf(&escaped, `\u%04x`, unit)
		} else {
			escaped.WriteByte(byte(unit))
		}
	}
	for _, b := range []byte(secret) {
		fmt.Fprintf(&list, ", %d", int8(b))
	}
	for _, form := range []string{
		secret, string([]rune(secret)), hex.EncodeToString([]byte(secret)), url.QueryEscape(secret), url.PathEscape(secret),
		html.EscapeString(secret), string(quoted[1 : len(quoted)-1]), escaped.String(), list.String()[2:],
	} {
		m.hide(form)
	}
	// Inside a longer value, such as user:password, base64 spells a secret in one of three ways. The characters at
	// either end depend on its neighbours.
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		m.hide(encoding.EncodeToString([]byte(secret)))
		for shift := range 3 {
			form := encoding.EncodeToString(append(make([]byte, shift), secret...))
			form = form[(shift*8+5)/6 : (shift+len(secret))*8/6]
			if len(form) >= shortestLine {
				m.hide(form)
			}
		}
	}
}

func (m *matcher) hide(form string) {
	form = foldCase(form)
	n := min(len(form), run)
	if m.starts[n] == nil {
		m.starts[n] = map[string][]int{}
		for i := 0; i+n <= len(m.text); i++ {
			m.starts[n][m.text[i:i+n]] = append(m.starts[n][m.text[i:i+n]], i)
		}
	}
	for i := 0; i+n <= len(form); i++ {
		for _, start := range m.starts[n][form[i:i+n]] {
			for j := range n {
				m.hidden[start+j] = true
			}
		}
		delete(m.starts[n], form[i:i+n])
	}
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
