package explore

import (
	"encoding/json"
	"fmt"

	"github.com/settle/settle/statemachine"
)

// Packed is a status in comparable form, for a field of a world. The zero value is the zero status.
// It is JSON, as in a cluster, so records lose their unexported fields.
type Packed[R any] string

// Pack returns the status in comparable form. It panics if JSON cannot hold the records, which a
// search reports with the way there.
func Pack[R any](status statemachine.Status[R]) Packed[R] {
	raw, err := json.Marshal(status)
	if err != nil {
		panic(fmt.Errorf("explore.Pack: %w", err))
	}
	if zero, _ := json.Marshal(statemachine.Status[R]{}); string(raw) == string(zero) {
		return ""
	}
	return Packed[R](raw)
}

// Unpack returns a fresh copy of the status. It panics on a value that Pack did not make.
func (p Packed[R]) Unpack() (status statemachine.Status[R]) {
	if p != "" {
		if err := json.Unmarshal([]byte(p), &status); err != nil {
			panic(fmt.Errorf("explore.Packed: %w", err))
		}
	}
	return status
}
