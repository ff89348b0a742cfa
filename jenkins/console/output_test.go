package console_test

import (
	"encoding/base64"
	"html"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/console"
)

func TestRedact(t *testing.T) {
	for _, tc := range []struct {
		name, output, want string
		secrets            []string
	}{
		{"nothing to hide", "a\r\n\tb", "a\n\tb", []string{"", " \n\n"}},
		{"short", "pin 42.", "pin [redacted].", []string{"42"}},
		{"saved with a newline", "<hunter2>", "<[redacted]>", []string{"hunter2\n"}},
		{"overlapping", "<abcdef>", "<[redacted]>", []string{"abcd", "cdef"}},
		{"upper case", "HUNTER2", "[redacted]", []string{"hunter2"}},
		{"lines", "1: one\r\n2: two {}", "1: [redacted]\n2: [redacted] {}", []string{"{\n one\n two\n}"}},
		{"HTML", html.EscapeString("<a&b>"), "[redacted]", []string{"<a&b>"}},
		{"control characters and bad UTF-8", "\x1b[0m\xff", "\uFFFD[0m\uFFFD", nil},
	} {
		assert.Equal(t, tc.want, console.Redact(tc.output, tc.secrets...), tc.name)
	}
}

func TestRedactInsideBase64(t *testing.T) {
	for _, user := range []string{"a:", "ab:", "abc:"} {
		got := console.Redact(base64.StdEncoding.EncodeToString([]byte(user+"correct horse!")), "correct horse")
		assert.Regexp(t, `^\w{3,6}\[redacted\][\w=]{1,5}$`, got)
	}
}

func TestRedactASecretThatTheBoundCuts(t *testing.T) {
	const secret = "0123456789012345"
	for padding := 8<<10 - 40; padding < 8<<10+2; padding++ {
		got := console.Redact(strings.Repeat("ż", 99)+secret+strings.Repeat("-", padding), secret)
		require.False(t, strings.ContainsAny(got, secret), "padding %d: %.40s", padding, got)
		require.True(t, strings.HasPrefix(got, "[cut]") && utf8.ValidString(got) && len(got) <= 8<<10)
	}
	// Output shrinks here, so the first bytes that are kept stay in view.
	got := console.Redact(secret+"-"+strings.Repeat("x", 8<<10-4), secret, "xxxxxxxx")
	assert.Equal(t, "[cut][redacted]-[redacted]", got)
}

func FuzzRedact(f *testing.F) {
	f.Add("before", "hunter2", "after", uint16(0))
	f.Add("\xff", "two\r\nlines", "日", uint16(2729))
	f.Add("", "z", "z", uint16(9000))
	f.Fuzz(func(t *testing.T, before, secret, after string, repeat uint16) {
		if len(after)*int(repeat) > 1<<20 {
			return
		}
		got := console.Redact(before+secret+strings.Repeat(after, int(repeat)), secret)
		require.True(t, utf8.ValidString(got))
		require.LessOrEqual(t, len(got), 8<<10)
		if secret != "" && utf8.ValidString(secret) && !strings.ContainsAny(secret, "[]\n\uFFFD") && !strings.Contains("redacted cut", secret) {
			require.NotContains(t, got, secret)
		}
	})
}

var markerLine = regexp.MustCompile(`def marker = '(\w+)' \+ '(\w+)'`)

// FuzzConsoleAnswer answers a script with any text, in which @ stands for the request's marker.
func FuzzConsoleAnswer(f *testing.F) {
	for _, body := range []string{
		"", "@", "out\n\n@\n", "\r\n@\r\n\r\n", "x@", "@x", " @", "@\nResult: 1", "@\n\tat Script1.run", "<html>@</html>",
		"\na.B 3\n@ failed\n", "\nhunter2 1\n@ failed", "\xff\n@ failed", "@ unmounted", "@ other", "hunter2\n\n@",
	} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		var marker string
		output, err := answering(t, func(w http.ResponseWriter, r *http.Request) {
			m := markerLine.FindStringSubmatch(r.FormValue("script"))
			marker = m[1] + m[2]
			_, _ = io.WriteString(w, strings.ReplaceAll(body, "@", marker))
		}).RunScript(t.Context(), "1", console.Secret{Path: "/mnt", Data: data("pw", "hunter2")})
		require.Equal(t, strings.HasSuffix("\n"+strings.TrimRight(body, " \t\r\n"), "\n@"), err == nil)
		require.True(t, utf8.ValidString(output) && len(output) <= 8<<10)
		require.NotContains(t, output, "hunter2")
		if err != nil {
			require.NotEmpty(t, console.ReasonOf(err))
			require.NotContains(t, err.Error(), "hunter2")
			require.Less(t, len(err.Error()), 1000)
		}
	})
}

func BenchmarkRedact(b *testing.B) {
	output := strings.Repeat("some output\n", 1000)
	for name, size := range map[string]int{"64KiB": 64 << 10, "1MiB": 1 << 20} {
		secret := strings.Repeat("line of a secret", size/16)
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				console.Redact(output, secret)
			}
		})
	}
}
