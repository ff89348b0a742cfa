package window_test

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/requeue/window"
)

func invalidWindows() []struct{ schedule, duration, field, cause string } {
	return []struct{ schedule, duration, field, cause string }{
		{"@daily", "2d", "duration", "the largest unit is h"},
		{"@daily", "", "duration", "such as 90m"},
		{"@daily", "0s", "duration", "above zero"},
		{"@daily", "-1h", "duration", "above zero"},
		{"@daily", "9999999h", "duration", "292 years"},
		{"@daily", strings.Repeat("1s", 513), "duration", "1026 bytes exceed the limit of 1024"},
		{"", "1h", "schedule", "five cron fields"},
		{"0 0 * *", "1h", "schedule", "5 fields, found 4"},
		{"0 0 0 * * *", "1h", "schedule", "5 fields, found 6"},
		{"0 0 * * 7", "1h", "schedule", "above maximum (6)"},
		{"*/0 * * * *", "1h", "schedule", "step"},
		{", * * * *", "1h", "schedule", "lists no value"},
		{"0 9\u201317 * * *", "1h", "schedule", "U+2013"},
		{"0 \xff * * *", "1h", "schedule", "U+FFFD"},
		{"@every 1h", "1h", "schedule", "no fixed start"},
		{"@sometimes", "1h", "schedule", "unrecognized descriptor"},
		{"TZ=UTC", "1h", "schedule", "five cron fields"},
		{"TZ=UTC CRON_TZ=UTC", "1h", "schedule", "more than one time zone"},
		{"TZ= Europe/Paris @daily", "1h", "schedule", "must follow the = sign"},
		{"TZ=Local @daily", "1h", "schedule", "differs between machines"},
		{"TZ=localtime @daily", "1h", "schedule", "differs between machines"},
		{"CRON_TZ=Mars/Olympus @daily", "1h", "schedule", "time/tzdata"},
		{"CRON_TZ=Europe @daily", "1h", "schedule", `unknown time zone "Europe"`},
		{strings.Repeat("0,", 512) + "0 * * * *", "1h", "schedule", "limit of 1024"},
	}
}

func TestInvalidWindowFailsClosedAndNamesItsFault(t *testing.T) {
	now := utc(t, "2026-06-01 00:30")
	for _, c := range invalidWindows() {
		t.Run(c.field+" "+c.cause, func(t *testing.T) {
			for _, w := range []window.Window{deny(c.schedule, c.duration), allow(c.schedule, c.duration)} {
				v := check(now, window.Window{}, w)
				require.Len(t, v.Faults, 1)
				cause := v.Faults[0].Cause
				assert.Contains(t, cause, c.cause)
				want := window.Verdict{BlockedBy: w.Kind, Window: 1, Faults: []window.Fault{{Window: 1, Field: c.field, Cause: cause}}}
				assert.Equal(t, want, v)
			}
		})
	}
}

func TestUnknownKindActsAsAnOpenDeny(t *testing.T) {
	v := check(utc(t, "2026-06-01 12:00"), window.Window{Kind: "Allow", Schedule: "* * * * *", Duration: "1h"})
	assert.Equal(t, window.Deny, v.BlockedBy)
	require.Len(t, v.Faults, 1)
	assert.EqualError(t, v.Faults[0], `kind: "Allow": must be "allow" or "deny"`)
}

func TestEveryFaultIsListedEvenIfNothingBlocks(t *testing.T) {
	v := check(utc(t, "2026-06-01 12:00"), allow("", ""), allow("0 9 * * *", "8h"), allow("@daily", "0"))
	assert.False(t, v.Blocked())
	for i := range v.Faults {
		v.Faults[i].Cause = ""
	}
	assert.Equal(t, []window.Fault{{Window: 0, Field: "schedule"}, {Window: 0, Field: "duration"}, {Window: 2, Field: "duration"}}, v.Faults)
}

func TestStrayWhiteSpaceIsHarmless(t *testing.T) {
	now := utc(t, "2026-06-01 22:30")
	want := window.Verdict{BlockedBy: window.Deny, Next: utc(t, "2026-06-01 23:00")}
	for _, w := range []window.Window{
		{Kind: " deny\n", Schedule: "  TZ=Europe/Paris  0  0 * * * \n", Duration: " 1h\n"},
		{Kind: "\uFEFFdeny", Schedule: "\uFEFFCRON_TZ=Europe/Paris\t@daily\r\n", Duration: "\uFEFF1h\r\n"},
		deny("TZ=Europe/Paris 0\u00a00 * * *", "1h"),
	} {
		assert.Equal(t, want, check(now, w), "%q", w)
	}
}

func TestSizeLimits(t *testing.T) {
	now := utc(t, "2026-06-01 12:00")
	full := allow("* * * * *"+strings.Repeat(" ", 1024-9), "1m")
	assert.Equal(t, window.Verdict{Window: -1}, check(now, slices.Repeat([]window.Window{full}, 1000)...))

	want := window.Verdict{BlockedBy: window.Deny, Window: 1000, Faults: []window.Fault{
		{Window: 1000, Field: "windows", Cause: "1001 windows exceed the limit of 1000"},
	}}
	assert.Equal(t, want, check(now, slices.Repeat([]window.Window{full}, 1001)...))

	full.Schedule += " "
	assert.True(t, check(now, full).Blocked())
}

func FuzzCheck(f *testing.F) {
	for _, c := range invalidWindows() {
		f.Add("deny", c.schedule, c.duration, uint32(0))
	}
	f.Add("allow", "CRON_TZ=Europe/Paris 30 2 * * *", "1h", uint32(1774748700))
	f.Add("deny", "TZ=Pacific/Apia */7 1-5 1,30 dec fri", "8000h1ns", uint32(1325239200))
	f.Add("deny", "0 0 29 2 *", "35064h", uint32(4000000000))
	f.Add("block", "@hourly", "1h", uint32(1))

	f.Fuzz(func(t *testing.T, kind, schedule, duration string, seconds uint32) {
		// Offsets with odd seconds were gone by 1973.
		now := time.Unix(int64(seconds), 0).AddDate(3, 0, 0)
		w := window.Window{Kind: window.Kind(kind), Schedule: schedule, Duration: duration}
		v := check(now, w)
		for _, fault := range v.Faults {
			require.True(t, v.Blocked())
			require.True(t, utf8.ValidString(fault.Cause))
			require.NotContains(t, fault.Cause, "\n")
		}
		if v.Next.IsZero() {
			require.Equal(t, v, check(now.Add(12345*time.Hour), w))
			return
		}
		require.True(t, v.Next.After(now))
		require.Equal(t, v, check(now.Add(v.Next.Sub(now)/2), w))
		require.Equal(t, v, check(v.Next.Add(-time.Nanosecond), w))
	})
}
