package automation

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	ledgerVersion = 1
	// maxNumber leaves a count room to grow, and keeps it exact for any reader of JSON.
	maxNumber = 1 << 52
)

// ledger counts the committed launches of each kind. It is a stored format.
type ledger struct {
	Version    int   `json:"v"`
	Once       count `json:"once,omitzero"`
	EveryEvent count `json:"everyEvent,omitzero"`
	Manual     count `json:"manual,omitzero"`
}

type count struct {
	N  int64     `json:"n"`
	At time.Time `json:"at,omitzero"`
	// Generation is the one at which a once launch was spent without changing the mode. It is valid
	// for UID only, since a copy of the object starts its generations afresh.
	Generation int64     `json:"generation,omitempty"`
	UID        types.UID `json:"uid,omitempty"`
}

// ledger returns the automation's ledger, or an empty one and the reason why it is unreadable.
func (a *Automation) ledger() (ledger, error) {
	l := ledger{Version: ledgerVersion}
	text := strings.TrimSpace(a.Ledger)
	if text == "" {
		return l, nil
	}
	dec := json.NewDecoder(strings.NewReader(text))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&l); err != nil {
		return ledger{}, err
	}
	if dec.InputOffset() != int64(len(text)) {
		return ledger{}, errors.New("text follows the JSON object")
	}
	if l.Version != ledgerVersion {
		return ledger{}, fmt.Errorf("it has version %d, and this release reads version %d", l.Version, ledgerVersion)
	}
	for _, kind := range kinds() {
		c := l.of(kind)
		if c.N < 0 || c.N > maxNumber {
			return ledger{}, fmt.Errorf("%s.n is out of range", kind)
		}
		if _, err := c.At.MarshalJSON(); err != nil {
			return ledger{}, fmt.Errorf("%s.at is out of range", kind)
		}
	}
	return l, nil
}

func (l *ledger) of(kind Kind) *count {
	switch kind {
	case KindOnce:
		return &l.Once
	case KindEveryEvent:
		return &l.EveryEvent
	}
	return &l.Manual
}

func (l ledger) String() string {
	l.Version = ledgerVersion
	text, _ := json.Marshal(l) // its times came from a clock, or were checked when read
	return string(text)
}

// armed reports whether the mode is once and that has not been spent at this generation.
func (a *Automation) armed() bool {
	if a.Mode != ModeOnce {
		return false
	}
	l, _ := a.ledger()
	return l.Once.Generation == 0 || l.Once.Generation != a.Generation || l.Once.UID != a.UID
}

// Slots returns the names that the automation's next job of each kind will have.
func (a Automation) Slots() []string {
	l, _ := a.ledger()
	var names []string
	for _, kind := range kinds() {
		names = append(names, a.jobName(kind, l.of(kind).N+1))
	}
	return names
}
