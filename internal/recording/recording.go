// Package recording is the stored format of recorded decisions: one JSON object a line.
package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/statemachine"
)

const (
	version = 1
	// maxLine is the limit of one line, in bytes.
	maxLine = 16 << 20
)

// Line is one decision and its input.
type Line struct {
	Version    int             `json:"v"`
	Controller string          `json:"controller"`
	Object     string          `json:"object"`
	Input      json.RawMessage `json:"input"`
	Outcomes   []outcome       `json:"outcomes,omitempty"`
	// Unstored is how many of the last outcomes Record was given.
	Unstored int      `json:"unstored,omitempty"`
	Decision Decision `json:"decision"`
}

// Decision is a decision with its actions in stored form.
type Decision struct {
	statemachine.Decision
	Actions []*Value `json:"actions,omitempty"`
}

type outcome struct {
	Action *Value       `json:"action"`
	Value  *Value       `json:"value,omitempty"`
	Error  *storedError `json:"error,omitempty"`
	At     time.Time    `json:"at"`
}

// Encode returns one line, with its newline.
func Encode[O, R any](controller, object string, in statemachine.Input[O, R], unstored int, d statemachine.Decision) ([]byte, error) {
	line := Line{Version: version, Controller: controller, Object: object, Unstored: unstored}
	var err error
	in.Observed = withoutSecret(in.Observed)
	if line.Input, err = json.Marshal(in); err != nil {
		return nil, err
	}
	for _, o := range in.Outcomes {
		action, errAction := encode(o.Action)
		value, errValue := encode(o.Value)
		if err := errors.Join(errAction, errValue); err != nil {
			return nil, err
		}
		line.Outcomes = append(line.Outcomes, outcome{action, value, storeError(o.Err), o.At})
	}
	if line.Decision, err = EncodeDecision(d); err != nil {
		return nil, err
	}
	raw, err := json.Marshal(line)
	if err == nil && len(raw) >= maxLine {
		return nil, fmt.Errorf("the line would take %d bytes, and the limit is %d", len(raw), maxLine)
	}
	return append(raw, '\n'), err
}

// EncodeDecision returns the decision in stored form.
func EncodeDecision(d statemachine.Decision) (Decision, error) {
	out := Decision{Decision: d}
	for _, a := range d.Actions {
		v, err := encode(a)
		if err != nil {
			return out, err
		}
		out.Actions = append(out.Actions, v)
	}
	return out, nil
}

// Read calls each for every line, numbered from 1, and stops at the first error, which it returns
// with the line's number.
func Read(r io.Reader, each func(number int, line *Line) error) error {
	lines := bufio.NewScanner(r)
	lines.Buffer(nil, maxLine+len("\r"))
	number := 1
	for ; lines.Scan(); number++ {
		raw := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\uFEFF")))
		if len(raw) == 0 {
			continue
		}
		line, err := parse(raw)
		if err == nil {
			err = each(number, line)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", number, err)
		}
	}
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return fmt.Errorf("line %d: longer than the limit of %d MiB", number, maxLine>>20)
	} else if err != nil {
		return fmt.Errorf("line %d: %w", number, err)
	}
	return nil
}

func parse(raw []byte) (*Line, error) {
	var line Line
	err := json.Unmarshal(raw, &line)
	var syntax *json.SyntaxError
	switch {
	case errors.As(err, &syntax):
		return nil, fmt.Errorf("truncated, or not JSON: %w", err)
	case line.Version != version:
		return nil, fmt.Errorf("unknown version %d: this release reads version %d", line.Version, version)
	case err != nil:
		return nil, err
	case line.Input == nil:
		return nil, errors.New("input is missing")
	case line.Unstored < 0 || line.Unstored > len(line.Outcomes):
		return nil, fmt.Errorf("unstored is %d, but there are %d outcomes", line.Unstored, len(line.Outcomes))
	}
	return &line, nil
}

// Input decodes a line's input, and checks that the types of its decision's actions are known.
func Input[O, R any](line *Line, types Types) (in statemachine.Input[O, R], err error) {
	if err := kjson.Unmarshal(line.Input, &in); err != nil {
		return in, fmt.Errorf("input: %w", err)
	}
	for _, o := range line.Outcomes {
		out := statemachine.Outcome{At: o.At}
		if out.Action, err = types.action(o.Action); err != nil {
			return in, err
		}
		if out.Value, err = types.decode(o.Value); err != nil {
			return in, fmt.Errorf("value of %s: %w", o.Action.Type, err)
		}
		if o.Error != nil {
			out.Err = o.Error
		}
		in.Outcomes = append(in.Outcomes, out)
	}
	for _, a := range line.Decision.Actions {
		if _, err := types.action(a); err != nil {
			return in, err
		}
	}
	return in, nil
}
