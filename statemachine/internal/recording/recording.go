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
	// Secret means that the object is a Secret, so that patches of it were left out.
	Secret bool `json:"secret,omitempty"`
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

// About is what a line says beside the input and the decision. See [Line].
type About struct {
	Controller, Object string
	Unstored           int
	Secret             bool
}

// Encode returns one line, with its newline.
func Encode[O, R any](about About, in statemachine.Input[O, R], d statemachine.Decision) ([]byte, error) {
	line := Line{Version: version, Controller: about.Controller, Object: about.Object, Unstored: about.Unstored, Secret: about.Secret}
	e := encoder{secretPrimary: about.Secret}
	safe, _ := withoutSecrets(in)
	var err error
	line.Input, err = json.Marshal(safe)
	if err != nil {
		return nil, err
	}
	for _, o := range in.Outcomes {
		action, errAction := e.encode(o.Action)
		value, errValue := e.encode(o.Value)
		if err := errors.Join(errAction, errValue); err != nil {
			return nil, err
		}
		line.Outcomes = append(line.Outcomes, outcome{action, value, storeError(o.Err), o.At})
	}
	line.Decision.Decision = d
	line.Decision.Actions, err = e.encodeAll(d.Actions)
	if err != nil {
		return nil, err
	}
	raw, err := json.Marshal(line)
	if err == nil && len(raw) >= maxLine {
		return nil, fmt.Errorf("the line would take %d bytes, and the limit is %d", len(raw), maxLine)
	}
	return append(raw, '\n'), err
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
