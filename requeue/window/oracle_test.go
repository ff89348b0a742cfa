package window_test

import (
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/settle/settle/requeue/window"
)

// field lists the values of a cron field; nil is a star.
type field []int

func (f field) has(v int) bool { return f == nil || slices.Contains(f, v) }

func (f field) String() string {
	if f == nil {
		return "*"
	}
	var values []string
	for _, v := range f {
		values = append(values, strconv.Itoa(v))
	}
	return strings.Join(values, ",")
}

func drawField(t *rapid.T, name string, values ...int) field {
	if rapid.Bool().Draw(t, name+" is a star") {
		return nil
	}
	return rapid.SliceOfN(rapid.SampledFrom(values), 1, len(values)).Draw(t, name)
}

// model is a window that is evaluated by brute force, without the cron parser.
type model struct {
	kind                               window.Kind
	zone                               *time.Location
	minute, hour, date, month, weekday field
	length                             time.Duration
}

func (m model) window() window.Window {
	schedule := fmt.Sprintf("TZ=%s %s %s %s %s %s", m.zone, m.minute, m.hour, m.date, m.month, m.weekday)
	return window.Window{Kind: m.kind, Schedule: schedule, Duration: m.length.String()}
}

func (m model) matches(wall time.Time) bool {
	date, weekday := m.date.has(wall.Day()), m.weekday.has(int(wall.Weekday()))
	onDay := date && weekday || m.date != nil && m.weekday != nil && (date || weekday)
	return onDay && m.minute.has(wall.Minute()) && m.hour.has(wall.Hour()) && m.month.has(int(wall.Month()))
}

func (m model) wall(at time.Time) time.Time {
	_, offset := at.In(m.zone).Zone()
	return at.Add(time.Duration(offset) * time.Second)
}

// timeline says for each of n ticks from start whether the window is open. It
// fires for the wall time of a tick and for all that were jumped over to reach it.
func (m model) timeline(start time.Time, tick time.Duration, n int) []bool {
	open := make([]bool, n)
	var end time.Time
	first := -int(m.length/tick) - 1
	previous := m.wall(start.Add(time.Duration(first-1) * tick))
	for i := first; i < n; i++ {
		at := start.Add(time.Duration(i) * tick)
		wall := m.wall(at)
		fires := m.matches(wall)
		for skipped := previous.Add(tick); skipped.Before(wall); skipped = skipped.Add(tick) {
			fires = fires || m.matches(skipped)
		}
		previous = wall
		if fires {
			end = at.Add(m.length)
		}
		if i >= 0 {
			open[i] = at.Before(end)
		}
	}
	return open
}

// agree compares Check with the models at some of n ticks from start.
func agree(t *rapid.T, models []model, start time.Time, tick time.Duration, n int) {
	var windows []window.Window
	var open [][]bool
	for _, m := range models {
		windows, open = append(windows, m.window()), append(open, m.timeline(start, tick, n))
	}
	t.Logf("windows: %q", windows)

	type answer struct {
		by   window.Kind
		deny int
	}
	answerAt := func(i int) answer {
		var anyAllow, allowed bool
		for w, m := range models {
			if m.kind == window.Deny && open[w][i] {
				return answer{window.Deny, w}
			}
			anyAllow = anyAllow || m.kind == window.Allow
			allowed = allowed || open[w][i]
		}
		if anyAllow && !allowed {
			return answer{by: window.Allow}
		}
		return answer{}
	}

	for part := range 8 {
		i := part*n/8 + rapid.IntRange(0, n/8-1).Draw(t, "tick")
		now := start.Add(time.Duration(i)*tick + time.Duration(rapid.Int64Range(0, int64(tick)-1).Draw(t, "within")))
		v, want := window.Check(windows, now), answerAt(i)
		require.Empty(t, v.Faults)
		require.Equal(t, want.by, v.BlockedBy, "at %s", now)
		if want.by == window.Deny {
			require.Equal(t, want.deny, v.Window)
		}

		for i < n && answerAt(i) == want {
			i++
		}
		holdsUntil := start.Add(time.Duration(i) * tick)
		if v.Next.IsZero() {
			require.Equal(t, n, i, "at %s: no wake for the change at %s", now, holdsUntil)
			continue
		}
		require.True(t, v.Next.After(now))
		require.False(t, i < n && v.Next.After(holdsUntil), "at %s: %s is late for %s", now, v.Next, holdsUntil)
		if len(models) == 1 && holdsUntil.Year() <= now.Year()+1 {
			require.False(t, i < n && v.Next.Before(holdsUntil), "at %s: %s is early for %s", now, v.Next, holdsUntil)
		}
		require.Equal(t, v, window.Check(windows, now.Add(v.Next.Sub(now)/2)))
		require.Equal(t, v, window.Check(windows, v.Next.Add(-time.Nanosecond)))
	}
}

func drawModel(t *rapid.T, zone string) model {
	location, err := time.LoadLocation(zone)
	require.NoError(t, err)
	return model{kind: rapid.SampledFrom([]window.Kind{window.Deny, window.Allow}).Draw(t, "kind"), zone: location}
}

// seed makes rapid repeatable, unless -rapid.seed asks for another run.
func seed(t *testing.T) {
	t.Helper()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		require.NoError(t, flag.Set("rapid.seed", "1"))
	}
}

func TestAgreesWithBruteForceAroundClockChanges(t *testing.T) {
	seed(t)
	for _, c := range []struct{ zone, change string }{
		{"Europe/Paris", "2026-03-29 01:00"},
		{"Europe/Paris", "2026-10-25 01:00"},
		{"Europe/Paris", "2040-12-31 00:00"},
		{"Australia/Lord_Howe", "2026-04-04 15:00"},
		{"Australia/Lord_Howe", "2026-10-03 15:30"},
		{"America/Sao_Paulo", "2018-02-18 02:00"},
		{"America/Sao_Paulo", "2018-11-04 03:00"},
		{"Antarctica/Troll", "2026-10-25 01:00"},
		{"Pacific/Apia", "2011-12-30 10:00"},
		{"UTC", "2028-02-29 00:00"},
	} {
		change := utc(t, c.change)
		t.Run(c.zone+" "+c.change, rapid.MakeCheck(func(t *rapid.T) {
			models := make([]model, rapid.IntRange(1, 3).Draw(t, "windows"))
			for i := range models {
				m := drawModel(t, c.zone)
				m.minute = drawField(t, "minute", 0, 30, 15, 45, 59, 1)
				m.hour = drawField(t, "hour", 2, 0, 1, 23, 3, 12)
				m.date = drawField(t, "date", change.Day(), change.AddDate(0, 0, 1).Day(), change.AddDate(0, 0, -1).Day())
				m.weekday = drawField(t, "weekday", 0, 1, 2, 3, 4, 5, 6)
				unit := rapid.SampledFrom([]time.Duration{time.Minute, 15 * time.Minute, time.Hour}).Draw(t, "unit")
				m.length = unit * time.Duration(rapid.OneOf(rapid.IntRange(1, 50), rapid.IntRange(22, 25)).Draw(t, "length"))
				models[i] = m
			}
			agree(t, models, change.Add(-36*time.Hour), time.Minute, 72*60)
		}))
	}
}

func TestAgreesWithBruteForceOverYears(t *testing.T) {
	seed(t)
	start := utc(t, "2027-01-01 00:00")
	rapid.Check(t, func(t *rapid.T) {
		m := drawModel(t, rapid.SampledFrom([]string{"UTC", "America/New_York"}).Draw(t, "zone"))
		m.minute = field{0}
		m.hour = drawField(t, "hour", 0, 2, 1, 23)
		m.date = drawField(t, "date", 1, 31, 29, 30, 15)
		m.month = drawField(t, "month", 2, 1, 3, 4, 7, 11, 12)
		m.weekday = drawField(t, "weekday", 0, 1, 3, 6)
		days := rapid.SampledFrom([]int{1, 3, 7, 16, 30, 31, 61, 200, 365, 366, 800}).Draw(t, "days")
		m.length = time.Duration(24*days+rapid.IntRange(-1, 1).Draw(t, "hours")) * time.Hour
		agree(t, []model{m}, start, time.Hour, 3*365*24)
	})
}
