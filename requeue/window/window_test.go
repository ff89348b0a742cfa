package window_test

import (
	"math"
	"slices"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/requeue/window"
)

const never = ""

// utc reads a UTC time given to the minute, or to the second and beyond.
func utc(t testing.TB, text string) time.Time {
	t.Helper()
	if text == never {
		return time.Time{}
	}
	layout := time.DateTime[:min(len(text), len(time.DateTime))]
	at, err := time.Parse(layout, text)
	require.NoError(t, err)
	return at
}

func allow(schedule, duration string) window.Window {
	return window.Window{Kind: window.Allow, Schedule: schedule, Duration: duration}
}

func deny(schedule, duration string) window.Window {
	return window.Window{Kind: window.Deny, Schedule: schedule, Duration: duration}
}

func check(now time.Time, windows ...window.Window) window.Verdict { return window.Check(windows, now) }

type phaseCase struct {
	name, schedule, duration, now string
	open                          bool
	next                          string
}

// runPhases tries each case as a deny and as an allow.
func runPhases(t *testing.T, cases []phaseCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			now, next := utc(t, c.now), utc(t, c.next)
			asDeny, asAllow := window.Verdict{Window: -1, Next: next}, window.Verdict{BlockedBy: window.Allow, Next: next}
			if c.open {
				asDeny, asAllow = window.Verdict{BlockedBy: window.Deny, Next: next}, asDeny
			}
			assert.Equal(t, asDeny, check(now, deny(c.schedule, c.duration)))
			assert.Equal(t, asAllow, check(now, allow(c.schedule, c.duration)))
		})
	}
}

func TestStartIsIncludedAndEndExcluded(t *testing.T) {
	runPhases(t, []phaseCase{
		{"just before", "0 22 * * *", "4h", "2026-06-01 21:59:59.999", false, "2026-06-01 22:00"},
		{"first instant", "0 22 * * *", "4h", "2026-06-01 22:00", true, "2026-06-02 02:00"},
		{"last instant", "0 22 * * *", "4h", "2026-06-02 01:59:59.999", true, "2026-06-02 02:00"},
		{"end", "0 22 * * *", "4h", "2026-06-02 02:00", false, "2026-06-02 22:00"},
		{"whole days at midnight", "0 0 * * *", "24h", "2026-06-01 00:00", true, never},
		{"under a second", "* * * * *", "500ms", "2026-06-01 00:00", true, "2026-06-01 00:00:00.5"},
		{"just short of merging", "* * * * *", "59.9s", "2026-06-01 00:00:59.9", false, "2026-06-01 00:01"},
		{"before 1970", "0 22 * * *", "4h", "1960-06-01 23:00", true, "1960-06-02 02:00"},
	})
}

func TestCronSyntax(t *testing.T) {
	const monday = "2026-06-01 00:30"
	runPhases(t, []phaseCase{
		{"list, range and step", "10,20 8-16/4 * * *", "1m", monday, false, "2026-06-01 08:10"},
		{"names", "0 0 * JUL sun", "1m", monday, false, "2026-07-05 00:00"},
		{"question mark", "0 0 ? * 0", "1m", monday, false, "2026-06-07 00:00"},
		{"either day: weekday first", "0 0 13 * fri", "1m", monday, false, "2026-06-05 00:00"},
		{"either day: date first", "0 0 3 * fri", "1m", monday, false, "2026-06-03 00:00"},
		{"descriptor", "@weekly", "1m", monday, false, "2026-06-07 00:00"},
		{"descriptor in a zone", "TZ=Asia/Kathmandu @daily", "1m", monday, false, "2026-06-01 18:15"},
	})
}

func TestDaylightSaving(t *testing.T) {
	const (
		paris    = "CRON_TZ=Europe/Paris 30 2 * * *"
		lordHowe = "CRON_TZ=Australia/Lord_Howe "
	)
	runPhases(t, []phaseCase{
		{"skipped start is awaited", paris, "1h", "2026-03-29 00:00", false, "2026-03-29 01:00"},
		{"skipped start opens when the gap ends", paris, "1h", "2026-03-29 01:45", true, "2026-03-29 02:00"},
		{"repeated start, first time", paris, "10m", "2026-10-25 00:30", true, "2026-10-25 00:40"},
		{"repeated start, between", paris, "10m", "2026-10-25 00:40", false, "2026-10-25 01:30"},
		{"repeated start, second time", paris, "10m", "2026-10-25 01:30", true, "2026-10-25 01:40"},
		{"repeated starts merge", paris, "1h", "2026-10-25 00:30", true, "2026-10-25 02:30"},
		{"24h leaves an hour of the long day", "TZ=Europe/Paris @daily", "24h", "2026-01-10 00:00", true, "2026-10-25 22:00"},
		{"half an hour skipped", lordHowe + "15 2 * * *", "10m", "2026-10-03 15:00", false, "2026-10-03 15:30"},
		{"half an hour repeated", lordHowe + "45 1 * * *", "10m", "2026-04-04 14:55", false, "2026-04-04 15:15"},
		{"midnight skipped", "TZ=America/Sao_Paulo @daily", "1h", "2018-11-04 03:00", true, "2018-11-04 04:00"},
		{"whole day skipped", "TZ=Pacific/Apia 0 12 30 12 *", "1h", "2011-12-01 00:00", false, "2011-12-30 10:00"},
		{"last day of a far leap year", paris, "1h", "2040-12-31 12:00", false, "2041-01-01 01:30"},
	})
}

func TestRareAndEndlessSchedules(t *testing.T) {
	const now = "2026-06-01 12:00"
	runPhases(t, []phaseCase{
		{"30 February", "0 0 30 2 *", "87600h", now, false, never},
		{"30 February in a zone", "TZ=Europe/Paris 0 0 30 2 *", "1h", now, false, never},
		{"every four years", "0 0 29 2 *", "1h", now, false, "2028-02-29 00:00"},
		{"eight years around 2100", "0 0 29 2 *", "1s", "2096-02-29 00:00:01", false, "2104-02-29 00:00"},
		{"opened years ago", "0 0 29 2 *", "26280h", now, true, "2027-02-28 00:00"},
		{"every minute for a minute", "* * * * *", "1m", now, true, never},
		{"every minute in a zone", "TZ=Europe/Paris * * * * *", "1m", now, true, never},
		{"every minute for ten years", "* * * * *", "87600h", now, true, never},
		{"longest duration", "@yearly", time.Duration(math.MaxInt64).String(), now, true, never},
		{"weekdays that span the weekend", "0 9 * * 1-5", "72h", now, true, never},
		{"weekdays that almost do", "0 9 * * 1-5", "71h", now, true, "2026-06-08 08:00"},
		{"minutes merge into months", "* * * 1-11 *", "1m", now, true, "2026-12-01 00:00"},
		{"a freeze across New Year", "0 0 20 12 *", "336h", "2026-12-25 00:00", true, "2027-01-03 00:00"},
		{"an end out of sight is sought again on 1 January", "@monthly", "744h", now, true, "2027-01-01 00:00"},
		{"and then a year later", "@monthly", "744h", "2027-01-01 00:00", true, "2028-01-01 00:00"},
	})
}

func TestUTCUnlessAZoneIsNamed(t *testing.T) {
	defer func(local *time.Location) { time.Local = local }(time.Local)
	time.Local = time.FixedZone("process", -7*3600)
	now := utc(t, "2026-06-01 09:30")
	want := window.Verdict{BlockedBy: window.Deny, Next: utc(t, "2026-06-01 10:00")}
	for _, zone := range []*time.Location{time.UTC, time.Local, time.FixedZone("caller", 9*3600)} {
		assert.Equal(t, want, check(now.In(zone), deny("0 9 * * *", "1h")), zone)
	}
}

func TestSeveralWindows(t *testing.T) {
	type list = []window.Window
	office, lunch, flicker := allow("0 9 * * *", "8h"), deny("0 12 * * *", "1h"), allow("* * * * *", "30s")
	for _, c := range []struct {
		name    string
		windows list
		now     string
		by      window.Kind
		index   int
		next    string
	}{
		{"none", nil, "12:00", "", -1, never},
		{"no kind, no effect", list{{}, {Schedule: "* * * * *", Duration: "1h"}, {Kind: " ", Schedule: "?"}}, "12:00", "", -1, never},
		{"deny beats allow", list{office, lunch}, "12:00", window.Deny, 1, "2026-06-01 13:00"},
		{"free until a deny opens", list{office, lunch}, "10:00", "", -1, "2026-06-01 12:00"},
		{"one open allow is enough", list{allow("0 22 * * *", "1h"), office}, "10:00", "", -1, "2026-06-01 17:00"},
		{"the soonest allow is named", list{allow("0 0 30 2 *", "1h"), office, allow("0 22 * * *", "1h")}, "18:00", window.Allow, 2, "2026-06-01 22:00"},
		{"the first open deny is named", list{deny("0 1 * * *", "1h"), lunch, deny("0 11 * * *", "90m")}, "12:00", window.Deny, 1, "2026-06-01 13:00"},
		{"allows do not wake a denied action", list{flicker, lunch}, "12:00", window.Deny, 1, "2026-06-01 13:00"},
		{"an endless allow silences the others", list{flicker, allow("@daily", "24h")}, "12:00", "", -1, never},
	} {
		t.Run(c.name, func(t *testing.T) {
			before := slices.Clone(c.windows)
			want := window.Verdict{BlockedBy: c.by, Window: c.index, Next: utc(t, c.next)}
			assert.Equal(t, want, window.Check(c.windows, utc(t, "2026-06-01 "+c.now)))
			assert.Equal(t, before, c.windows)
		})
	}
}
