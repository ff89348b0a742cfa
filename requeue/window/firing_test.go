package window_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/requeue/window"
)

func TestFiring(t *testing.T) {
	parse := func(text string) (at time.Time) {
		if text != "" {
			at, _ = time.Parse(time.DateTime, text)
			require.False(t, at.IsZero(), text)
		}
		return at
	}
	for name, c := range map[string]struct{ cron, since, now, due, next string }{
		"not yet":                 {"@hourly", "2030-01-01 10:00:00", "2030-01-01 10:59:59", "", "2030-01-01 11:00:00"},
		"at the instant":          {"@hourly", "2030-01-01 10:00:00", "2030-01-01 11:00:00", "2030-01-01 11:00:00", "2030-01-01 12:00:00"},
		"millions are missed":     {"* * * * *", "", "2030-01-01 11:07:30", "2030-01-01 11:07:00", "2030-01-01 11:08:00"},
		"the clock has gone back": {"@hourly", "2030-01-01 12:00:00", "2030-01-01 10:30:00", "", "2030-01-01 13:00:00"},
		"as pasted, with a zone":  {"\uFEFF CRON_TZ=Asia/Tokyo 0 9 * * *\r\n", "2030-01-01 00:00:00", "2030-01-03 05:00:00", "2030-01-03 00:00:00", "2030-01-04 00:00:00"},
		"never":                   {"0 0 30 2 *", "", "2030-01-01 00:00:00", "", ""},
	} {
		due, next, err := window.Firing(c.cron, parse(c.since), parse(c.now))
		require.NoError(t, err, name)
		assert.Equal(t, []time.Time{parse(c.due), parse(c.next)}, []time.Time{due, next}, name)
	}
	for cron, cause := range map[string]string{"": "five cron fields", "@every 1h": "no fixed start", strings.Repeat("*", 2000): "limit"} {
		_, _, err := window.Firing(cron, time.Time{}, time.Time{})
		assert.ErrorContains(t, err, cause)
	}
}
