package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	batchv1 "k8s.io/api/batch/v1"

	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/apptest"
)

type constructor = func(any, ...children.Option) children.Child

// migration has a Job with the time to live, unless that is negative, and settings that come after it.
func migration(form constructor, ttl int32) func(input) list {
	return func(in input) list {
		job := in.Object.Job("")
		if ttl >= 0 {
			job.Spec.TTLSecondsAfterFinished = &ttl
		}
		migrate := form(job)
		return list{migrate, children.Apply(in.Object.ConfigMap(), children.AfterReady(migrate))}
	}
}

func forBothForms(story func(t *testing.T, form constructor, isOnce bool)) func(*testing.T) {
	return func(t *testing.T) {
		t.Parallel()
		t.Run("Once", func(t *testing.T) { story(t, children.Once, true) })
		t.Run("Apply", func(t *testing.T) { story(t, children.Apply, false) })
	}
}

var jobStories = stories{
	"a Job that removes itself runs once for each description": forBothForms(func(t *testing.T, form constructor, isOnce bool) {
		f := newFixture(t, migration(form, 0)).start(jobs, configMaps)
		f.halt()
		f.end(f.app.Job(""), batchv1.JobComplete)
		f.restart()
		f.awaitGone(f.app.Job(""))
		f.settle()
		f.await("ChildrenReady")
		f.assertQuietAfterARestart()
		assert.False(t, f.exists(f.app.Job("")))
		assert.True(t, f.exists(f.app.ConfigMap()))

		f.edit(func(s *apptest.Spec) { s.Image = "web:2" })
		assert.Equal(t, !isOnce, f.exists(f.app.Job("")), "only Apply follows the description")
	}),

	"a failed Job runs again when a person deletes it": forBothForms(func(t *testing.T, form constructor, _ bool) {
		f := newFixture(t, migration(form, 3600)).start(jobs, configMaps)
		first := f.app.Job("")
		f.end(first, batchv1.JobFailed)
		f.await("ChildFailed")
		f.remove(first)
		f.await("Progressing")
		f.settle()
		second := live(f, f.app.Job(""))
		assert.NotEqual(t, first.UID, second.UID)
		f.end(second, batchv1.JobComplete)
		f.await("ChildrenReady")
	}),

	"a failed Job that removes itself is no request to retry": forBothForms(func(t *testing.T, form constructor, _ bool) {
		f := newFixture(t, migration(form, 0)).start(jobs, configMaps)
		f.end(f.app.Job(""), batchv1.JobFailed)
		f.awaitGone(f.app.Job(""))
		f.settle()
		assert.Contains(t, f.await("ChildFailed"), remakeAnnotation+"=Job/web")
		f.assertQuietAfterARestart()

		f.annotate(f.app, remakeAnnotation, "Job/web")
		f.settle()
		f.end(f.app.Job(""), batchv1.JobComplete)
		f.awaitGone(f.app.Job(""))
		f.await("ChildrenReady")
	}),

	"a Job of Once that goes before it has ended is lost": func(t *testing.T) {
		f := newFixture(t, migration(children.Once, -1)).start(jobs, configMaps)
		f.remove(f.app.Job(""))
		f.await("ChildLost")
		assert.False(t, f.exists(f.app.ConfigMap()))
	},

	"an empty plan does not repeat a Job of Once": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			return list{children.If(in.Object.Spec.Config != "off", migration(children.Once, 0)(in)...)}
		}).start(jobs, configMaps)
		f.end(f.app.Job(""), batchv1.JobComplete)
		f.awaitGone(f.app.Job(""))
		f.setConfig("off")
		f.setConfig("on")
		f.await("ChildrenReady")
		assert.False(t, f.exists(f.app.Job("")))
	},
}
