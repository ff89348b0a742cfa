package family

import "cmp"

// Streak counts the equal tries in a row, and keeps the text of the first one's error. Later texts often differ
// in a port or a request id. Each new text in the status would cost a write, and wake the controller again.
//
// The zero value is a streak that has not begun.
type Streak struct {
	Tries   int    `json:"tries"`
	Trouble string `json:"trouble,omitempty"`
}

// After returns the streak after one more try. The trouble is empty for a success.
func (s Streak) After(trouble string) Streak {
	return Streak{Tries: s.Tries + 1, Trouble: cmp.Or(s.Trouble, trouble)}
}
