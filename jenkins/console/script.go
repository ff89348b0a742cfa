package console

import (
	"context"
	"crypto/rand"
	"embed"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
)

const (
	// maxInput bounds the values of one script together. It is four times what a ConfigMap holds.
	maxInput = 4 << 20
	// pieceLength stays below the 65,535 bytes that a JVM string constant holds.
	pieceLength = 60_000
	// smallFormLimit is Jetty's default, which it enforces with a bare 400 or 500.
	smallFormLimit = 200_000
)

//go:embed groovy
var sources embed.FS

// script is one console request: groovy/frame.groovy around the file that kind names.
type script struct {
	op, kind string
	timeout  time.Duration
	fields   map[string]string
	secret   Secret
	check    bool // compare the mount even with a Secret that has no data
}

func (s script) source(left, right string) (string, error) {
	fields := map[string]string{"secretsPath": s.secret.Path}
	maps.Copy(fields, s.fields)
	if s.check || len(s.secret.Data) > 0 {
		if s.secret.Path == "" {
			return "", fail(s.op, Invalid, "the Secret's Path is empty")
		}
		fields["key"], fields["digest"] = s.secret.Key, Digest(s.secret.Key, s.secret.Data)
	}
	var b strings.Builder
	fmt.Fprintf(&b, "// settle: %s\ndef marker = '%s' + '%s'\ndef fields = [\n", s.kind, left, right)
	size := 0
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		size += len(fields[name])
		if size > maxInput {
			return "", fail(s.op, Invalid, "the input is larger than %d MiB", maxInput>>20)
		}
		fmt.Fprintf(&b, "  %s: [", name)
		// The URL alphabet passes through form encoding without growing.
		for piece := range slices.Chunk(base64.RawURLEncoding.AppendEncode(nil, []byte(fields[name])), pieceLength) {
			fmt.Fprintf(&b, "'%s',", piece)
		}
		b.WriteString("],\n")
	}
	b.WriteString("]\n")
	b.WriteString(strings.Replace(groovy("frame"), "WORK", groovy(s.kind), 1))
	return b.String(), nil
}

func groovy(name string) string {
	text, _ := sources.ReadFile("groovy/" + name + ".groovy") // embedded, and named only by constants
	return string(text)
}

// report is a script's answer: its output, a line with a value, and a line with the marker and the verdict.
type report struct{ output, value, verdict string }

func parseReport(body, marker string) (report, bool) {
	rest, last := cutLastLine(strings.TrimRight(body, " \t\r\n"))
	verdict, marked := strings.CutPrefix(last, marker)
	if !marked || verdict != "" && verdict != " failed" && verdict != " unmounted" {
		return report{}, false
	}
	output, value := cutLastLine(rest)
	return report{output, value, strings.TrimSpace(verdict)}, true
}

func cutLastLine(text string) (rest, last string) {
	i := strings.LastIndexByte(text, '\n')
	return text[:max(i, 0)], text[i+1:]
}

func (c *Client) run(ctx context.Context, s script) (report, error) {
	// The marker's halves meet only at run time, so an answer that quotes the source cannot hold it.
	left, right := rand.Text(), rand.Text()
	source, err := s.source(left, right)
	if err != nil {
		return report{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	a, err := c.post(ctx, s.op, "/scriptText", url.Values{"script": {source}})
	if err != nil {
		return report{}, err
	}
	if a.status != http.StatusOK {
		e := c.statusError(s.op, a.status)
		if e.Reason == Refused && len(source) > smallFormLimit {
			e.text += "; some Jenkins releases refuse a form of more than 200,000 bytes, as this one is"
		}
		return report{}, e
	}
	r, ok := parseReport(string(a.body), left+right)
	if !ok {
		return report{}, notJenkins(s.op, a.status)
	}
	hidden := slices.Clone(c.credentials)
	for _, value := range s.secret.Data {
		hidden = append(hidden, string(value))
	}
	r.output = Redact(r.output, hidden...)
	switch r.verdict {
	case "unmounted":
		return report{}, fail(s.op, SecretNotMounted, "the files in %s do not match the Secret yet", s.secret.Path)
	case "failed":
		e := fail(s.op, ScriptFailed, "%s", describe(r.value, hidden))
		e.Output = r.output
		return r, e
	}
	return r, nil
}

var thrown = regexp.MustCompile(`^(?:[\w$]+\.)*([\w$]{1,100}) (\d{1,9})$`)

// describe words a failed script's value, which is the exception's class and the user's line, or 0 for no line.
func describe(value string, hidden []string) string {
	m := thrown.FindStringSubmatch(value)
	if m == nil {
		return "it threw an exception"
	}
	text := "it threw " + Redact(m[1], hidden...)
	switch m[1] {
	case "MultipleCompilationErrorsException":
		text = "it does not compile"
	case "ClassNotFoundException":
		text = "it needs a class that no installed plugin has"
	}
	if m[2] != "0" {
		text += " (line " + m[2] + ")"
	}
	return text
}
