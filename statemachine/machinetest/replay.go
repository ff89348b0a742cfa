package machinetest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"testing"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/recording"
)

// Difference is a recorded decision that today's machine makes differently.
type Difference struct {
	// Line counts from 1. Object is "namespace/name".
	Line   int
	Object string
	// Diff is for people; its form may change.
	Diff string
}

// String is for people; its form may change.
func (d Difference) String() string {
	return fmt.Sprintf("line %d, %s (-recorded +today):\n%s", d.Line, d.Object, d.Diff)
}

// CheckReplay replays the file and fails the test with each difference.
func CheckReplay[O, R any](t testing.TB, m statemachine.Machine[O, R], file, controller string) {
	t.Helper()
	f, err := os.Open(file)
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	differences, err := Replay(m, f, controller)
	for _, d := range differences {
		t.Errorf("%s: %s", file, d)
	}
	if err != nil {
		t.Fatalf("%s: %v", file, err)
	}
}

// Replay gives the machine each input that the adapter recorded for the named controller, or for any
// if the name is empty, and returns the decisions that differ in state, conditions, actions, events,
// wake time or records. The machine's Types must cover its own actions and their values.
//
// A truncated line, one over 16 MiB, an unknown version or an unknown type ends the replay with an
// error that gives the line's number, beside the differences so far. So does a recording with
// nothing to replay.
func Replay[O, R any](m statemachine.Machine[O, R], recorded io.Reader, controller string) ([]Difference, error) {
	if m.Decide == nil {
		return nil, errors.New("Machine.Decide is nil")
	}
	replayer, replayed := recording.NewReplayer(m.Types), false
	var differences []Difference
	err := recording.Read(recorded, func(number int, line *recording.Line) error {
		if controller != "" && line.Controller != controller {
			return nil
		}
		replayed = true
		text, err := replayLine(m, line, replayer)
		if text != "" {
			differences = append(differences, Difference{Line: number, Object: line.Object, Diff: text})
		}
		return err
	})
	if err == nil && !replayed {
		err = errors.New("the recording is empty")
		if controller != "" {
			err = fmt.Errorf("the recording has no decision of controller %q", controller)
		}
	}
	return differences, err
}

func replayLine[O, R any](m statemachine.Machine[O, R], line *recording.Line, replayer *recording.Replayer) (string, error) {
	then, err := recording.Input[O, R](replayer, line)
	if err != nil {
		return "", err
	}
	in, d := decide(m, then, then.Outcomes[len(then.Outcomes)-line.Unstored:])
	recorded, today, err := replayer.Pair(line, d)
	if err != nil {
		return "", err
	}
	want, errWant := asJSON(recorded, then.Records)
	got, errGot := asJSON(today, in.Records)
	text := diff(want, got)
	if text != "" && m.Table != nil {
		text += "\n" + m.Table.Explain(in).String()
	}
	return text, errors.Join(errWant, errGot)
}

// replayed is a decision as JSON values, in which form both sides have lost the same things.
type replayed struct {
	State                       string
	Conditions, Actions, Events []any
	Wake                        string
	Records, Report             any
}

func asJSON[R any](d recording.Decision, records R) (out replayed, err error) {
	d.Result.Reason = ""
	raw, err := json.Marshal(map[string]any{
		"State": d.State, "Conditions": d.Conditions, "Actions": d.Actions, "Events": d.Events,
		"Wake": d.Result.String(), "Records": records, "Report": d.Report,
	})
	if err == nil {
		err = kjson.Unmarshal(raw, &out)
	}
	return out, err
}
