package jenkinsio_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine"
)

const noGetLatest = "{restore: {getLatestAction: null}}"

// on runs f in place of each command that starts with the prefix. A negative status lets the command run after all.
func (r *rig) on(prefix string, f func(cmd jenkinsio.Command) int) {
	r.sidecar.before = func(_ context.Context, line string, cmd jenkinsio.Command) (int, bool) {
		if !strings.HasPrefix(line, prefix) {
			return 0, false
		}
		status := f(cmd)
		return status, status >= 0
	}
}

// once runs f just before the next such command.
func (r *rig) once(prefix string, f func()) {
	r.on(prefix, func(jenkinsio.Command) int { r.sidecar.before = nil; f(); return -1 })
}

func exit1(jenkinsio.Command) int { return 1 }

func (r *rig) recoveryOnce() int64 {
	n, _, _ := unstructured.NestedInt64(r.object().Object, "spec", "restore", "recoveryOnce")
	return n
}

func TestRecoveringAnOldBackupOverwritesNoArchive(t *testing.T) {
	for name, spec := range map[string]string{"with get-latest": "{}", "without": noGetLatest} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.haveBackups(10)
			r.setSpec(spec)
			r.setSpec("{restore: {recoveryOnce: 3}}")
			r.settle()
			assert.Equal(t, [3]int{3, 11, 11}, r.counters())
			assert.Equal(t, "history 3", r.sidecar.archives[11])
			assert.Equal(t, "history 4", r.sidecar.archives[4])
			assert.Zero(t, r.recoveryOnce())
		})
	}
}

func TestRecoveryOnARecreatedResource(t *testing.T) {
	for spec, want := range map[string][]string{
		noGetLatest: {"restore.sh 7", "backup.sh 1772323200"}, // the rig's time
		"{}":        {"get-latest.sh", "restore.sh 7", "backup.sh 10"},
	} {
		t.Run(spec, func(t *testing.T) {
			r := start(t)
			r.sidecar.archives = map[int]string{1: "old", 7: "wanted", 9: "later"}
			r.setSpec(spec)
			r.setSpec("{restore: {recoveryOnce: 7}}")
			r.settle()
			assert.Equal(t, want, r.sidecar.take())
			r.wait(3 * time.Hour)
			assert.Equal(t, "later", r.sidecar.archives[9])
		})
	}
}

func TestARecoveryStandsUntilTheNextBackup(t *testing.T) {
	r := start(t)
	r.haveBackups(10)
	r.setSpec("{restore: {recoveryOnce: 3}}")
	r.on("backup.sh", exit1)
	r.settle()
	r.replacePod()
	r.settle()
	assert.Equal(t, "history 3", r.sidecar.home)
}

func TestRecoveryOnARestoredPodWaitsForTheBasePhase(t *testing.T) {
	r := start(t)
	r.haveBackups(5)
	r.settle()
	r.setSpec("{restore: {recoveryOnce: 2}}")
	r.settle()
	r.requireReason("RecoveryPending")
	assert.Equal(t, "history 5", r.sidecar.home)
	r.replacePod()
	r.settle()
	assert.Equal(t, [3]int{2, 7, 7}, r.counters())
}

func TestVanishedArchivesResetNoCounter(t *testing.T) {
	for name, tc := range map[string]struct {
		help func(*rig)
		want [3]int
	}{
		"they come back":           {func(r *rig) { r.sidecar.archives[42] = "back"; r.wait(5 * time.Minute) }, [3]int{42, 43, 43}},
		"lastBackup is zeroed":     {func(r *rig) { r.setStatus("{lastBackup: 0}") }, [3]int{43, 43, 43}},
		"both counters are zeroed": {func(r *rig) { r.setStatus("{lastBackup: 0, pendingBackup: 0}") }, [3]int{1, 1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.setStatus("{lastBackup: 42, pendingBackup: 42}")
			r.wait(10 * time.Minute)
			r.requireReason("BackupsMissing")
			assert.True(t, conditions.IsTrue(r.stored().Conditions, conditions.Stalled))
			assert.Equal(t, [3]int{0, 42, 42}, r.counters())
			assert.Subset(t, []string{"get-latest.sh"}, r.sidecar.take())
			tc.help(r)
			r.settle()
			assert.Equal(t, tc.want, r.counters())
		})
	}
}

// This follows the manual's steps for a backup that only the records know of.
func TestStartingEmptyAfterARestoreOverwritesNoOldArchive(t *testing.T) {
	r := start(t)
	r.sidecar.archives[5] = "history 5"
	r.on("backup.sh", func(jenkinsio.Command) int { return 1 })
	r.wait(time.Minute)
	require.Equal(t, "history 5", r.sidecar.home)

	clear(r.sidecar.archives)
	r.sidecar.before = nil
	r.replacePod()
	r.wait(10 * time.Minute)
	r.requireReason("BackupsMissing")
	require.Contains(t, r.ready().Message, "backup 5 was restored before")

	r.setStatus("{pendingBackup: 100}")
	r.ok(r.Patch(t.Context(), r.object(), r.merge("{metadata: {annotations: {"+statemachine.KeyPrefix+"userconfig: null}}}")))
	r.settle()
	assert.Equal(t, []int{101}, slices.Collect(maps.Keys(r.sidecar.archives)))
}

func TestWhatGetLatestMayPrint(t *testing.T) {
	for out, good := range map[string]bool{
		"2\r\n": true, " 2 ": true, "": false, "0\n": false, "-2\n": false, "2\n3\n": false, "2.tar": false,
		"9223372036854775807": false, strings.Repeat("x", 1<<20) + "2": false,
	} {
		t.Run(fmt.Sprintf("%.20q", out), func(t *testing.T) {
			r := start(t)
			r.haveBackups(2)
			r.on("get-latest.sh", func(cmd jenkinsio.Command) int { fmt.Fprint(cmd.Stdout, out); return 0 })
			r.settle()
			if good {
				assert.Equal(t, [3]int{2, 3, 3}, r.counters())
			} else {
				r.requireReason("BadLatestBackup")
				assert.Equal(t, []string{"get-latest.sh"}, r.sidecar.take())
			}
		})
	}
}

func TestANewPodStartsOverEvenIfTheStatusWasNotCleared(t *testing.T) {
	r := start(t)
	r.haveBackups(4)
	r.settle()
	r.makePod()
	r.sidecar.take()
	r.on("restore.sh", exit1)
	r.wait(2 * time.Hour)
	r.requireReason("CommandFailed")
	assert.Equal(t, [3]int{0, 5, 5}, r.counters())
	assert.Empty(t, r.status().Completed)
	assert.Subset(t, []string{"get-latest.sh", "restore.sh 5"}, r.sidecar.take())
	assert.Zero(t, r.jenkins.Started(seedJob))

	r.sidecar.before = nil
	r.wait(5 * time.Minute)
	assert.Equal(t, "history 4", r.sidecar.archives[6])
	assert.Len(t, r.texts(jenkinstest.Script), 2)
	assert.Equal(t, 1, r.jenkins.Started(seedJob))
}

func TestALateResetUndoesATakeoverOfTheWrongPod(t *testing.T) {
	r := start(t)
	r.haveBackups(4)
	r.setStatus("{restoredBackup: 4}")
	r.settle()
	require.Empty(t, r.sidecar.take())
	r.setStatus("{restoredBackup: null, appliedGroovyScripts: null, userConfigurationCompletedTime: null}")
	r.settle()
	assert.Equal(t, "history 4", r.sidecar.archives[5])
}

func TestABackupThatReachedTheNextPodIsNeverRestored(t *testing.T) {
	r := start(t)
	r.haveBackups(10)
	r.once("backup.sh 11", r.replacePod)
	r.settle()
	assert.Equal(t, []string{"get-latest.sh", "restore.sh 10", "backup.sh 11", "get-latest.sh", "restore.sh 10", "backup.sh 12"}, r.sidecar.take())
	require.Equal(t, "empty", r.sidecar.archives[11])

	r.setSpec("{restore: {recoveryOnce: 11}}")
	r.replacePod()
	r.settle()
	r.requireReason("BackupSpoiled")
	assert.Empty(t, r.sidecar.take())
}

func TestAFailedBackupAdvancesNothing(t *testing.T) {
	for name, tc := range map[string]struct {
		then func(*rig)
		want []string
	}{
		"and is repeated under its number": {func(r *rig) { r.wait(5 * time.Minute) }, []string{"backup.sh 3"}},
		"and is passed over by the next pod": {
			(*rig).replacePod, []string{"get-latest.sh", "restore.sh 2", "backup.sh 4"},
		},
		"unless the farewell backup made it good": {
			func(r *rig) { r.setStatus("{lastBackup: 3, backupDoneBeforePodDeletion: true}"); r.replacePod() },
			[]string{"get-latest.sh", "restore.sh 3", "backup.sh 4"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.haveBackups(2)
			r.on("backup.sh", func(jenkinsio.Command) int { r.sidecar.archives[3] = "partial"; return 1 })
			r.wait(time.Minute)
			r.requireReason("CommandFailed")
			assert.Equal(t, [3]int{2, 2, 4}, r.counters(), "the number above the unfinished one is kept for the farewell backup")
			r.sidecar.before, r.sidecar.ran = nil, nil
			tc.then(r)
			r.settle()
			assert.Equal(t, tc.want, r.sidecar.take())
		})
	}
}

func TestASlowReloadRepeatsOnlyTheReload(t *testing.T) {
	r := start(t)
	r.haveBackups(2)
	r.opts.Timeouts = console.Timeouts{Reload: 20 * time.Millisecond}
	r.jenkins.OnCall(func(c jenkinstest.Call) jenkinstest.Reply {
		return jenkinstest.Reply{Hang: c.Kind == jenkinstest.Reload}
	})
	r.wait(10 * time.Second)
	r.requireReason("JenkinsTimeout")
	assert.Equal(t, [3]int{0, 2, 2}, r.counters())
	r.opts.Timeouts = console.Timeouts{}
	r.jenkins.OnCall(nil)
	r.wait(time.Minute)
	assert.Equal(t, []string{"get-latest.sh", "restore.sh 2", "backup.sh 3"}, r.sidecar.take())
}

func TestACommandThatHangsTimesOut(t *testing.T) {
	r := start(t)
	r.opts.ExecTimeout = time.Millisecond
	r.sidecar.before = func(ctx context.Context, _ string, _ jenkinsio.Command) (int, bool) { <-ctx.Done(); return 0, true }
	r.settle()
	r.requireReason("ExecTimeout")
}

func TestTheScheduleIsKeptInStoredTime(t *testing.T) {
	r := start(t)
	r.setSpec("{backup: {interval: 86400}}")
	r.settle()
	r.sidecar.take()
	for hour := 1; hour < 24; hour++ {
		r.clock.Step(time.Hour)
		require.Equal(t, time.Duration(24-hour)*time.Hour, r.settle())
	}
	require.Empty(t, r.sidecar.take())

	r.clock.Step(10 * 24 * time.Hour)
	r.once("backup.sh", func() { r.setStatus("{operatorVersion: v2}") }) // The write after the command will conflict.
	assert.Equal(t, 24*time.Hour, r.settle())
	assert.Equal(t, []string{"backup.sh 2"}, r.sidecar.take())

	r.setSpec("{backup: {interval: 0}}")
	assert.Equal(t, 30*time.Second, r.settle())
	r.setSpec("{backup: {interval: 9223372036854775807}}")
	assert.Greater(t, r.settle(), 24*time.Hour)
}

func TestBackupsGoOnWhateverElseIsStuck(t *testing.T) {
	for name, stick := range map[string]func(*rig){
		"ScriptStalled": func(r *rig) {
			r.jenkins.OnCall(func(jenkinstest.Call) jenkinstest.Reply { return jenkinstest.Reply{Throw: "no"} })
			r.setFile("scripts", "a.groovy", "broken")
		},
		"InvalidSpec": func(r *rig) { r.setSpec("{groovyScripts: {configurations: [{name: gone}]}}") },
		"Pending": func(r *rig) {
			r.opts.Machine = userconfig.Options{Order: userconfig.Order2019(), PollInterval: 7 * time.Minute, SeedTimeout: 9 * time.Hour}
			r.jenkins.OnBuild(func(string, int) jenkinstest.BuildState { return jenkinstest.Running })
			r.setSpec("{seedJobs: [{id: slow, repositoryUrl: u, repositoryBranch: b, targets: t}]}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.settle()
			r.sidecar.take()
			stick(r)
			r.wait(2 * time.Hour)
			r.requireReason(name)
			assert.Equal(t, []string{"backup.sh 2", "backup.sh 3"}, r.sidecar.take())
		})
	}
}

func TestRecordsCopiedToANewResourceKeepTheCounter(t *testing.T) {
	r := start(t)
	r.haveBackups(4)
	r.setSpec(noGetLatest)
	r.settle()
	copied := r.object()
	r.ok(r.Delete(r.Context(), copied))
	delete(copied.Object, "status")
	copied.SetResourceVersion("")
	copied.SetUID("second")
	r.ok(r.Create(r.Context(), copied))
	r.makePod()
	r.setStatus("{" + baseDone + "}")
	r.settle()
	assert.Equal(t, [3]int{5, 6, 6}, r.counters())
}

func TestAGetLatestWithoutACommandOverwritesNoArchive(t *testing.T) {
	r := start(t)
	r.sidecar.archives[1] = "history" // The resource is new, and its counters are zero.
	r.setSpec("{restore: {getLatestAction: {exec: {command: null}}}}")
	r.settle()
	r.requireReason("InvalidSpec")
	assert.Contains(t, r.ready().Message, "restore.getLatestAction.exec.command is empty")
	assert.Empty(t, r.sidecar.take())

	r.setSpec("{restore: {getLatestAction: {exec: null}}}") // The original writes an unused action so.
	r.settle()
	r.requireReason("Complete")
}

func TestAPassHasADeadline(t *testing.T) {
	r := start(t)
	r.setSpec("{configurationAsCode: null, groovyScripts: null}")
	r.opts.PassTimeout = time.Second
	r.sidecar.before = func(ctx context.Context, _ string, _ jenkinsio.Command) (int, bool) {
		<-ctx.Done()
		return 0, true
	}
	_, _ = r.pass()
	r.requireReason("ExecTimeout")
	assert.Contains(t, r.ready().Message, "the deadline of the pass")
}

func TestByDefaultACommandHasItsWholeTimeout(t *testing.T) {
	r := start(t)
	r.opts.ExecTimeout = 48 * time.Hour
	var deadline time.Time
	r.sidecar.before = func(ctx context.Context, _ string, _ jenkinsio.Command) (int, bool) {
		deadline, _ = ctx.Deadline()
		return 0, false
	}
	r.settle()
	assert.Greater(t, time.Until(deadline), 47*time.Hour)
}
