package adapter

import (
	"context"
	"reflect"
	"sync"

	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/recording"
)

// A replay knows this package's actions, and the built-in kinds inside them, without Machine.Types.
func init() {
	recording.RegisterActions(Create{}, Patch{}, Delete{}, AddFinalizer{}, RemoveFinalizer{})
	recording.RegisterActions(children.RunStep{})
	recording.RegisterActionsAs("children", family.Write{}, family.Mark{}, family.Remove{}, family.Note{}, family.SetFinalizer{}, family.EndRemake{})
	recording.RegisterActionsAs("children", family.CallRemote{}, family.NoteRemote{}, family.SetAnchor{})
	recording.RegisterActionsAs("controller", family.CleanUp{})
	recording.RegisterObjects(func() (types []reflect.Type) {
		for _, t := range clientgoscheme.Scheme.AllKnownTypes() {
			types = append(types, reflect.PointerTo(t))
		}
		return types
	})
}

// recordingMu keeps lines whole when reconcilers share a writer.
var recordingMu sync.Mutex

// recordedMachine returns a machine, for one pass, that writes down each decision.
func (h *objectHost[T, O, R]) recordedMachine(ctx context.Context) *statemachine.Machine[O, R] {
	m := &h.r.Machine
	out := h.r.Machine
	about := recording.About{Controller: h.r.Name, Object: h.key.String(), Secret: recording.IsSecret(h.blank())}
	if m.Record != nil {
		out.Record = func(in statemachine.Input[O, R], outcomes []statemachine.Outcome) R {
			about.Unstored = len(outcomes)
			return m.Record(in, outcomes)
		}
	}
	out.Decide = func(in statemachine.Input[O, R]) statemachine.Decision {
		d := m.Decide(in)
		line, err := recording.Encode(about, in, d)
		if err == nil {
			recordingMu.Lock()
			defer recordingMu.Unlock()
			_, err = h.r.Recording.Write(line)
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Could not record a decision")
		}
		return d
	}
	return &out
}
