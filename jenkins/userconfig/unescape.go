package userconfig

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// This file works out how the original operator would read a text. It pastes a YAML file between three single quotes of
// Groovy, and a seed's field between double quotes. escapes.go decides which reading counts.

// UnescapeFile returns a YAML file as the original operator reads it, for an [Apply] with Unescape, and describes it for
// ConfigMap.Escaped.
func UnescapeFile(text string) (string, Escaped) {
	form := formOfFile(text)
	if form == "" {
		return text, Escaped{}
	}
	decoded, _ := unescape(text)
	return decoded, Escaped{Form: form}
}

// UnescapeSeed returns a seed's fields as the original operator reads them, for a [DefineSeed] with Unescape, and describes
// them for Seed.Escaped. The keys are the fields' names in jenkins.io/v1alpha2. A field that it could not read stays as it is.
func UnescapeSeed(fields map[string]string) (map[string]string, Escaped) {
	decoded := maps.Clone(fields)
	var all Escaped
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		holdsPaths := name == "targets" || name == "additionalClasspath"
		form := formOfField(fields[name], holdsPaths)
		if form != "" && form != escapedInPart {
			decoded[name], _ = unescape(fields[name])
		}
		all = all.with(Escaped{Form: form, Field: name})
	}
	return decoded, all
}

// with describes a seed that has one more field. If its fields differ in form, neither reading is certain.
func (e Escaped) with(field Escaped) Escaped {
	switch {
	case field.Form == "" || field.Form == e.Form || e.Form == escapedCode:
		return e
	case field.Form == escapedCode || e.Form == "":
		return field
	}
	return Escaped{Form: escapedPerhaps, Field: e.Field}
}

// groovyEscape matches a backslash and what Groovy 2.4 reads with it. If the backslash stands alone, Groovy would not
// compile the string. A run of \uXXXX is one match, since two of them may form one character.
var groovyEscape = regexp.MustCompile(`(?:\\u+[0-9a-fA-F]{4})+|\\(?:[btnfr"'\\$]|[0-3][0-7]{0,2}|[4-7][0-7]?|\r\n|[\r\n])?`)

// unescape decodes Groovy's escapes. It leaves a backslash that starts none, and reports whether there was one.
func unescape(text string) (decoded string, stray bool) {
	decoded = groovyEscape.ReplaceAllStringFunc(text, func(escape string) string {
		stray = stray || escape == `\`
		return decodeEscape(escape)
	})
	return decoded, stray
}

func decodeEscape(escape string) string {
	if escape == `\` {
		return escape
	}
	switch escape[1] {
	case '\r', '\n':
		return "" // The two lines are joined.
	case 'b', 't', 'n', 'f', 'r':
		control, _ := strconv.Unquote(`"` + escape + `"`) // Go has the same five.
		return control
	case '"', '\'', '\\', '$':
		return escape[1:]
	case 'u':
		var units []uint16
		for digits := range strings.SplitSeq(escape[1:], `\`) {
			unit, _ := strconv.ParseUint(strings.TrimLeft(digits, "u"), 16, 16) // The pattern has checked the digits.
			units = append(units, uint16(unit))
		}
		return string(utf16.Decode(units))
	}
	octal, _ := strconv.ParseUint(escape[1:], 8, 8)
	return string(rune(octal))
}

// withoutEscapes returns what Groovy's compiler sees of the text besides its escapes.
func withoutEscapes(text string) string { return groovyEscape.ReplaceAllString(text, "_") }

// formOfFile says which readings a YAML file allows.
func formOfFile(text string) escapeForm {
	if !strings.Contains(text, `\`) {
		return ""
	}
	decoded, stray := unescape(text)
	plain := withoutEscapes(text)
	switch {
	case decoded == text:
		return ""
	case stray || strings.Contains(plain, "'''") || strings.HasSuffix(plain, "'"):
		return escapedInPart
	}
	return escapedPerhaps
}

var (
	// groovyCode matches an expression such as ${System.getenv('X')}. Jenkins itself expands a plain ${X}.
	groovyCode = regexp.MustCompile(`\$\{[^}]*[.(]`)
	// escapedLineEnd matches a \n that follows the name of a file, where it cannot lead into a folder.
	escapedLineEnd = regexp.MustCompile(`\.(?:groovy|jenkins|dsl|jar)\s*(?:\\r)?\\n`)
)

// formOfField says which readings a seed's field allows. Job DSL takes a backslash in a path for a slash. In any other
// field, such as a URL, a branch or a schedule, Jenkins has no use for one that Groovy would decode.
func formOfField(text string, holdsPaths bool) escapeForm {
	if !strings.ContainsAny(text, `\$`) {
		return ""
	}
	decoded, stray := unescape(text)
	plain := withoutEscapes(text)
	isOdd := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\r' }
	switch {
	case groovyCode.MatchString(plain):
		return escapedCode
	case decoded == text:
		return ""
	case stray || strings.ContainsAny(plain, "\"\n"):
		return escapedInPart
	case strings.ContainsFunc(decoded, isOdd), holdsPaths && strings.Contains(escapedLineEnd.ReplaceAllString(text, ""), `\`):
		return escapedPerhaps
	}
	return escapedSurely
}
