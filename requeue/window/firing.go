package window

import (
	"fmt"
	"time"
)

// Firing says which firing of a cron schedule is due, and when the next one is. The schedule is written
// as in a [Window].
//
// Due is the last firing after since and not after now, so firings that were missed become one. It is
// zero if there is none. Next is the first firing after both, or zero if there will be none. Both are in UTC.
func Firing(cron string, since, now time.Time) (due, next time.Time, err error) {
	if len(cron) > maxFieldBytes {
		return due, next, fmt.Errorf("%d bytes exceed the limit of %d", len(cron), maxFieldBytes)
	}
	s, err := parseSchedule(trim(cron))
	if err != nil {
		return due, next, fmt.Errorf("%q: %w", trim(cron), err)
	}
	end := now.Unix() + 1
	if last, found := s.last(max(since.Unix()+1, end-longestWait), end); found {
		due = time.Unix(last, 0).UTC()
	}
	from := max(since.Unix()+1, end)
	if coming, found := s.first(from, from+longestWait); found {
		next = time.Unix(coming.at, 0).UTC()
	}
	return due, next, nil
}

// last returns the last firing in [from, to). It halves the span, as there may be millions.
func (s schedule) last(from, to int64) (int64, bool) {
	latest, found := s.first(from, to)
	for found && latest.at+1 < to {
		middle := latest.at + 1 + (to-latest.at-1)/2
		if later, ok := s.first(middle, to); ok {
			latest = later
		} else {
			to = middle
		}
	}
	return latest.at, found
}
