package jenkinsio_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/jenkinsio"
)

func (r *rig) removeRecords() {
	r.ok(r.Patch(r.Context(), r.object(), r.merge("{metadata: {annotations: {"+annotation+": null}}}")))
}

// cutOffBackups lets so many backup commands write their archive, and loses their exit status.
func (r *rig) cutOffBackups(times int) {
	r.opts.Exec = func(ctx context.Context, cmd jenkinsio.Command) (int, error) {
		status, err := r.sidecar.exec(ctx, cmd)
		if cmd.Argv[0] == "backup.sh" && times > 0 {
			times--
			return 0, errors.New("the connection was cut")
		}
		return status, err
	}
}

func TestADamagedArchiveAfterSkippedNumbersNamesOneThatExists(t *testing.T) {
	r := start(t)
	r.sidecar.archives[7] = "wanted"
	r.setSpec("{restore: {getLatestAction: null, recoveryOnce: 7}}")
	r.settle()
	r.damage(r.status().Last)
	r.replacePod()
	r.settle()
	assert.Contains(t, r.ready().Message, "set spec.restore.recoveryOnce to 7 ")
}

func TestSpoiledNumbersOutliveTheAnnotation(t *testing.T) {
	for name, tc := range map[string]struct {
		before func(*rig)
		want   string
	}{
		"a backup was counted": {func(r *rig) { r.haveBackups(2) }, "history 2"},
		"none was counted":     {func(r *rig) { r.sidecar.archives[2] = "found" }, "found"},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			tc.before(r)
			r.on("backup.sh", func(jenkinsio.Command) int { r.sidecar.archives[3] = "partial"; return 1 })
			r.settle()
			r.replacePod()
			r.on("get-latest.sh", exit1)
			r.settle()

			r.removeRecords()
			r.sidecar.before = nil
			r.settle()
			assert.Equal(t, tc.want, r.sidecar.home)
			assert.Equal(t, [3]int{2, 4, 4}, r.counters())

			r.removeRecords()
			r.settle()
			r.setSpec("{restore: {recoveryOnce: 3}}")
			r.replacePod()
			r.settle()
			r.requireReason("BackupSpoiled")
		})
	}
}

func TestAnUnfinishedBackupOutlivesTheAnnotation(t *testing.T) {
	r := start(t)
	r.haveBackups(2)
	r.on("backup.sh", func(jenkinsio.Command) int { r.sidecar.archives[3] = "partial"; return 1 })
	r.settle()
	r.removeRecords()
	r.settle()
	r.replacePod()
	r.settle()
	assert.Equal(t, "history 2", r.sidecar.home)
}

func TestATakeoverBelievesOnlyAStatusThatIsYoungerThanThePod(t *testing.T) {
	for name, tc := range map[string]struct {
		created   string
		completed string
		want      []string
	}{
		"the pod has completed":        {"2025-12-31", "'2026-01-02T00:00:00Z'", nil},
		"it has not completed yet":     {"2025-12-31", "null", nil},
		"it has completed in a retry":  {"2026-01-02", "'2026-01-03T00:00:00Z'", nil},
		"an earlier pod has completed": {"2026-02-01", "'2026-01-02T00:00:00Z'", []string{"get-latest.sh", "restore.sh 4", "backup.sh 5"}},
		"an earlier pod was restored":  {"2026-02-01", "null", []string{"get-latest.sh", "restore.sh 4", "backup.sh 5"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			var err error
			r.podsCreated, err = time.Parse(time.DateOnly, tc.created)
			r.ok(err)
			r.makePod()
			r.haveBackups(4)
			r.setStatus(fmt.Sprintf("{restoredBackup: 4, userConfigurationCompletedTime: %s}", tc.completed))
			r.settle()
			assert.Equal(t, tc.want, r.sidecar.take())
		})
	}
}

func TestATakeoverBelievesAStatusWhoseTimeItCannotRead(t *testing.T) {
	r := start(t)
	r.podsCreated = time.Date(2026, time.February, 1, 0, 0, 0, 0, time.UTC)
	r.makePod()
	r.haveBackups(4)
	r.setStatus("{restoredBackup: 4, baseConfigurationCompletedTime: '2026-02-02t00:00:00z'}")
	r.settle()
	assert.Empty(t, r.sidecar.take())
}

func TestAnArchiveThatAnEarlierCommandMayStillWriteIsNeverCounted(t *testing.T) {
	r := start(t)
	r.haveBackups(2)
	r.cutOffBackups(1)
	r.wait(time.Minute)
	assert.Equal(t, []string{"get-latest.sh", "restore.sh 2", "backup.sh 3", "backup.sh 3", "backup.sh 4"}, r.sidecar.take())
	assert.Equal(t, [3]int{2, 4, 4}, r.counters())

	r.sidecar.archives[3] = "partial" // The first command was still at work.
	r.replacePod()
	r.settle()
	assert.Equal(t, "history 2", r.sidecar.home)
}

func TestAFarewellBackupThatWasCutOffEndsUnderANewNumber(t *testing.T) {
	r := start(t)
	r.haveBackups(1)
	r.endBuildsWith(jenkinstest.Failure)
	r.wait(time.Minute)
	r.sidecar.take()
	r.cutOffBackups(1)
	r.terminate()
	r.wait(30 * time.Second)
	assert.Equal(t, []string{"backup.sh 3", "backup.sh 3", "backup.sh 4"}, r.sidecar.take())
	assert.Equal(t, [3]int{1, 4, 4}, r.counters())
	assert.True(t, r.status().FarewellDone)
}

// The backup container prunes the lowest numbers, so many archives that do not count would push out the good ones.
func TestBackupsThatKeepBeingCutOffMakeOneArchive(t *testing.T) {
	r := start(t)
	r.haveBackups(2)
	r.cutOffBackups(1000)
	r.wait(10 * time.Minute)
	require.Greater(t, len(r.sidecar.take()), 8)
	assert.Equal(t, []int{1, 2, 3}, slices.Sorted(maps.Keys(r.sidecar.archives)))
}
