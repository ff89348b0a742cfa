package jenkinsio_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestStoredFormats(t *testing.T) {
	t.Run("a configured pod needs nothing", func(t *testing.T) {
		r := start(t)
		r.setStatus("{restoredBackup: 1, lastBackup: 1, pendingBackup: 1}")
		r.setAnnotation(`{"v":1,"records":` + r.file("testdata/stored/complete.json") + "}")
		assert.Equal(t, time.Hour, r.settle())
		assert.Equal(t, allApplied, r.applied())
		assert.Empty(t, r.jenkins.Requests())
		assert.Empty(t, r.sidecar.take())
	})
	t.Run("the status's copy of the spoiled numbers is read", func(t *testing.T) {
		r := start(t)
		r.setStatus("{appliedGroovyScripts: [{configurationType: settle-spoiled, source: backups, name: spoiled, hash: '[3,5]'}]}")
		r.settle()
		assert.Equal(t, []int64{3, 5}, r.stored().Records.Ledger.Spoiled)
	})
	t.Run("every field is read", func(t *testing.T) {
		r := start(t)
		text := r.file("testdata/stored/troubled.json")
		r.setAnnotation(text)
		records := r.stored().Records
		assert.Equal(t, "{Last:10 Shown:true Highest:12 Head:3 Pinned:true Spoiled:[11] Rebuilt:false Skipped:{After:0 Before:0}}", fmt.Sprintf("%+v", records.Ledger))
		again, err := json.Marshal(map[string]any{"v": 1, "state": "Seeding", "records": records})
		r.ok(err)
		assert.JSONEq(t, text, string(again))
	})
	// These have the fields of the agent, the queue and a retry; of escapes, a fallback and a farewell; and of numbers
	// that are in doubt.
	for _, file := range []string{"agent.json", "farewell.json", "doubts.json"} {
		t.Run("so is every field of "+file, func(t *testing.T) {
			r := start(t)
			text := r.file("testdata/stored/" + file)
			r.setAnnotation(text)
			again, err := json.Marshal(map[string]any{"v": 1, "state": r.stored().State, "records": r.stored().Records})
			r.ok(err)
			assert.JSONEq(t, text, string(again))
		})
	}
}
