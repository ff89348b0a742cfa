package adapter

import (
	"context"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/recording"
	"github.com/settle/settle/statemachine"
)

// recordingMu keeps lines whole when reconcilers share a writer.
var recordingMu sync.Mutex

// recorded returns a machine, for one pass, that writes down each of m's decisions.
func recorded[O, R any](ctx context.Context, m statemachine.Machine[O, R], env *Env, key client.ObjectKey) statemachine.Machine[O, R] {
	out := m
	var unstored int
	if m.Record != nil {
		out.Record = func(in statemachine.Input[O, R], outcomes []statemachine.Outcome) R {
			unstored = len(outcomes)
			return m.Record(in, outcomes)
		}
	}
	out.Decide = func(in statemachine.Input[O, R]) statemachine.Decision {
		d := m.Decide(in)
		line, err := recording.Encode(env.Name, key.String(), in, unstored, d)
		if err == nil {
			recordingMu.Lock()
			defer recordingMu.Unlock()
			_, err = env.Recording.Write(line)
		}
		if err != nil {
			log.FromContext(ctx).Error(err, "Could not record a decision")
		}
		return d
	}
	return out
}
