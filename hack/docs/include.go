package main

import (
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"strings"
)

var (
	includeLine = regexp.MustCompile(`^\s*<!--\s*include:\s*(.*?)\s*-->\s*$`)
	endLine     = regexp.MustCompile(`^\s*<!--\s*end\s*-->\s*$`)
	fenceLine   = regexp.MustCompile("^[\\s>]*(```+|~~~+)\\s*([^`\\s]*)[^`]*$")
	markerLine  = regexp.MustCompile(`^\s*(?://|#)\s*doc:(\S+)\s*$`)
)

// languages maps the extensions that are not themselves a block's language.
var languages = map[string]string{"mmd": "mermaid", "yml": "yaml", "tf": "hcl", "txt": "text", "golden": "text", "": "text"}

// line is one line of a page, with its place among the fenced blocks.
type line struct {
	text   string
	number int
	code   bool   // inside a fenced block, fences included
	opens  string // the language, on the opening fence of a block that has one
}

func scan(page string) []line {
	var lines []line
	var fence string
	for i, text := range strings.Split(page, "\n") {
		l := line{text: text, number: i + 1, code: fence != ""}
		switch m := fenceLine.FindStringSubmatch(text); {
		case m == nil:
		case fence == "":
			fence, l.code, l.opens = m[1], true, strings.ToLower(m[2])
		case strings.HasPrefix(m[1], fence) && m[2] == "":
			fence = ""
		}
		lines = append(lines, l)
	}
	return lines
}

func (l line) is(marker *regexp.Regexp) bool { return !l.code && marker.MatchString(l.text) }

// fill returns the page with the present content in each include block.
func fill(root fs.FS, page string) (string, error) {
	var out []string
	open := 0 // the line of the include whose old content is being dropped
	for _, l := range scan(page) {
		switch {
		case l.is(includeLine) && open != 0:
			return "", fmt.Errorf("line %d: include has no <!-- end --> before the next one", open)
		case l.is(includeLine):
			block, err := render(root, includeLine.FindStringSubmatch(l.text)[1])
			if err != nil {
				return "", fmt.Errorf("line %d: %w", l.number, err)
			}
			out, open = append(out, l.text), l.number
			for _, text := range block {
				if text != "" {
					text = indentOf(l.text) + text
				}
				out = append(out, text)
			}
		case l.is(endLine) && open == 0:
			return "", fmt.Errorf("line %d: <!-- end --> without an include", l.number)
		case l.is(endLine), open == 0:
			out, open = append(out, l.text), 0
		}
	}
	if open != 0 {
		return "", fmt.Errorf("line %d: include has no <!-- end -->", open)
	}
	return strings.Join(out, "\n"), nil
}

// render returns the lines that stand for "file" or "file#region".
func render(root fs.FS, target string) ([]string, error) {
	file, name, _ := strings.Cut(target, "#")
	data, err := fs.ReadFile(root, path.Clean(file))
	if err != nil {
		return nil, err
	}
	lines, err := region(clean(data), name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	language := strings.TrimPrefix(path.Ext(file), ".")
	if language == "md" {
		return lines, nil
	}
	if other, ok := languages[language]; ok {
		language = other
	}
	fence := "```"
	for body := strings.Join(lines, "\n"); strings.Contains(body, fence); {
		fence += "`"
	}
	return append(append([]string{fence + language}, lines...), fence), nil
}

// region returns the named region, dedented, or the whole source for an empty
// name. Marker lines and the blank lines at either end are left out.
func region(source, name string) ([]string, error) {
	var lines []string
	depth, found := 0, false
	for text := range strings.SplitSeq(source, "\n") {
		switch m := markerLine.FindStringSubmatch(text); {
		case m == nil:
			if name == "" || depth > 0 {
				lines = append(lines, text)
			}
		case m[1] == "end":
			depth = max(depth-1, 0)
		case m[1] == name && found:
			return nil, fmt.Errorf("region %q is marked twice", name)
		case m[1] == name || depth > 0:
			depth, found = depth+1, true
		}
	}
	for len(lines) > 0 && blank(lines[0]) {
		lines = lines[1:]
	}
	for len(lines) > 0 && blank(lines[len(lines)-1]) {
		lines = lines[:len(lines)-1]
	}
	switch {
	case name != "" && !found:
		return nil, fmt.Errorf("no region %q", name)
	case depth > 0:
		return nil, fmt.Errorf("region %q has no doc:end", name)
	case len(lines) == 0:
		return nil, fmt.Errorf("nothing to include")
	case name == "":
		return lines, nil
	}
	return dedent(lines), nil
}

func dedent(lines []string) []string {
	common := indentOf(lines[0])
	for _, text := range lines {
		for !blank(text) && !strings.HasPrefix(text, common) {
			common = common[:len(common)-1]
		}
	}
	for i, text := range lines {
		lines[i] = strings.TrimPrefix(text, common)
	}
	return lines
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func indentOf(text string) string { return text[:len(text)-len(strings.TrimLeft(text, " \t"))] }
