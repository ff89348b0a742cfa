package statemachine_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/settle/settle/requeue"
	sm "github.com/settle/settle/statemachine"
)

// doc:records
type attempts struct {
	Failures int       `json:"failures,omitempty"`
	Last     time.Time `json:"last,omitzero"`
}

var renewal = sm.Machine[certificate, attempts]{
	Record: func(in sm.Input[certificate, attempts], outcomes []sm.Outcome) attempts {
		r := in.Stored
		for _, o := range outcomes {
			if o.Err == nil {
				r = attempts{}
			} else {
				r = attempts{Failures: r.Failures + 1, Last: o.At}
			}
		}
		return r
	},
	Decide: func(in sm.Input[certificate, attempts]) sm.Decision {
		if in.Now.Before(in.Observed.Expires) {
			return sm.Decision{State: "Valid", Result: requeue.At(in.Observed.Expires, "expiry")}
		}
		backoff := requeue.Backoff{Base: time.Minute, Max: time.Hour}
		if next := backoff.Next(in.Records.Failures, in.Records.Last); in.Now.Before(next) {
			return sm.Decision{State: "Failing", Result: requeue.At(next, "retry")}
		}
		return sm.Decision{Actions: []sm.Action{renew{}}}
	},
}

// doc:end

func ExampleMachine_records() {
	in := sm.Input[certificate, attempts]{Now: time.Date(2030, 3, 1, 0, 0, 0, 0, time.UTC), Stored: attempts{Failures: 2}}
	in.Records = renewal.Record(in, []sm.Outcome{{Action: renew{}, Err: errors.New("busy"), At: in.Now}})
	fmt.Println(in.Records.Failures, renewal.Decide(in).Result)
	// Output: 3 2030-03-01T00:04:00Z (retry)
}
