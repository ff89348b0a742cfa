package window

import "time"

// cycle is a valid window: open for length after each firing.
type cycle struct {
	schedule
	length time.Duration
}

// at says whether the window is open at now, and until when that holds at
// least; zero means for good.
func (c cycle) at(now time.Time) (open bool, until time.Time) {
	// The first firing that has not run out is either under way or the next.
	from := now.Add(-c.length).Unix() + 1
	f, ok := c.first(from, from+longestWait)
	switch {
	case !ok:
		return false, time.Time{}
	case f.at > now.Unix():
		return false, time.Unix(f.at, 0).UTC()
	case c.gapBound() <= c.seconds():
		return true, time.Time{}
	}

	// The search needs a limit, as openings may merge for ever. Tying it to the
	// calendar rather than to now keeps the answer the same from pass to pass.
	newYear := time.Date(now.UTC().Year()+1, time.January, 1, 0, 0, 0, 0, time.UTC)
	if end, ok := c.closes(f, newYear.AddDate(1, 0, 0)); ok {
		return true, end
	}
	return true, newYear
}

// closes returns the end of the merged opening that f is part of, if that comes
// before limit.
func (c cycle) closes(f firing, limit time.Time) (time.Time, bool) {
	daysMerge := c.widestGapInDay() <= c.seconds()
	for {
		last := f.at
		if daysMerge {
			last = f.lastOfDay
		}
		end := time.Unix(last, 0).Add(c.length).UTC()
		if !end.Before(limit) {
			return time.Time{}, false
		}

		// Any firing up to and including end prolongs the opening. Trying the
		// later half first crosses a long window in a few leaps.
		half := last + 1 + c.seconds()/2
		var ok bool
		f, ok = c.first(half, end.Unix()+1)
		if ok {
			continue
		}
		f, ok = c.first(last+1, half)
		if !ok {
			return end, true
		}
	}
}

func (c cycle) seconds() int64 { return int64(c.length / time.Second) }
