package userconfig_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/jenkins/console"
	uc "github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
)

// note stores what the machine makes of one outcome.
func note(m uc.Machine, in *uc.Input, action statemachine.Action, value any) {
	in.Stored = m.Record(*in, outcomes{{Action: action, Value: value, At: in.Now}})
}

// queued has one seed, whose first build was queued just now.
func queued(m uc.Machine) uc.Input {
	in := fresh(func(in *uc.Input) { in.Now, in.Observed.Seeds = machinetest.Now(), []uc.Seed{seed("a")} })
	note(m, &in, uc.DefineSeed{Pod: "p", ID: "a", Digest: "v1"}, nil)
	note(m, &in, uc.StartBuild{Pod: "p", ID: "a"}, int64(7))
	return in
}

func TestAWaitInTheQueue(t *testing.T) {
	m, follow := machine(t, uc.Options{}), uc.FollowBuild{Pod: "p", ID: "a", Queue: 7}
	t.Run("is no attempt, even if the host gives no cause", func(t *testing.T) {
		in := queued(m)
		in.Now = in.Now.Add(3 * time.Hour)
		note(m, &in, follow, uc.Build{})
		note(m, &in, follow, uc.Build{Number: 1})
		run := in.Stored.Pod.Builds["a"]
		assert.Equal(t, uc.SeedRun{Digest: run.Digest, Phase: "building", Attempts: 1, Queue: 7, Number: 1, Since: in.Now}, run)
	})
	t.Run("is stored again only for new words", func(t *testing.T) {
		in := queued(m)
		note(m, &in, follow, uc.Build{Why: "Expires in 4.9 sec"})
		before := in.Stored
		note(m, &in, follow, uc.Build{Why: "Expires in 3.12 sec"})
		assert.Equal(t, before, in.Stored)
		note(m, &in, follow, uc.Build{Why: "it is offline"})
		assert.Equal(t, "it is offline", in.Stored.Pod.Builds["a"].Waiting)
	})
}

func TestWhichFailedStartsUseUpABuild(t *testing.T) {
	m := machine(t, uc.Options{})
	fromConsole := func(reason console.Reason) uc.Cause { return uc.Cause{Reason: string(reason), FromConsole: true} }
	for cause, attempts := range map[uc.Cause]int{
		{Reason: "PodChanged", NoEffect: true}: 0,
		fromConsole(console.Unauthorized):      0,
		fromConsole(console.NotJenkins):        0,
		fromConsole(console.NotFound):          0,
		fromConsole(console.Refused):           0,
		fromConsole(console.Invalid):           0,
		fromConsole(console.Busy):              0,
		fromConsole(console.Unreachable):       1,
		fromConsole(console.Timeout):           1,
		fromConsole(console.Canceled):          1,
		{Reason: string(console.NotFound)}:     1,
		{}:                                     1,

		{Reason: string(console.Refused), FromConsole: true, MaybeQueued: true}: 1,
	} {
		t.Run(fmt.Sprintf("%+v", cause), func(t *testing.T) {
			in := fresh(func(in *uc.Input) { in.Now, in.Observed.Seeds = machinetest.Now(), []uc.Seed{seed("a")} })
			note(m, &in, uc.DefineSeed{Pod: "p", ID: "a", Digest: "v1"}, nil)
			records := m.Record(in, outcomes{{Action: uc.StartBuild{Pod: "p", ID: "a"}, Value: cause, Err: errors.New("no"), At: in.Now}})
			assert.Equal(t, attempts, records.Pod.Builds["a"].Attempts)
		})
	}
}

func TestAStoredPhaseThatIsNotUnderstoodStartsNothing(t *testing.T) {
	m := machine(t, uc.Options{})
	restore := fresh(func(in *uc.Input) {
		in.Observed.Backup = backupOn()
		in.Observed.Backup.HasGetLatest, in.Stored.Pod.Restore = true, "Done"
	})
	build := queued(m)
	build.Now = build.Now.Add(time.Hour)
	build.Stored.Pod.Builds["a"] = uc.SeedRun{Digest: build.Stored.Pod.Builds["a"].Digest, Phase: "Building"}
	for _, in := range []uc.Input{restore, build} {
		in.Records = m.Record(in, nil)
		d := m.Decide(in)
		assert.Empty(t, d.Actions)
		stalled, ok := conditions.Get(d.Conditions, conditions.Stalled)
		require.True(t, ok)
		assert.Equal(t, "InvalidRecords", stalled.Reason)
	}
}
