package burrito_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/terraform/burrito"
)

// failingCreate answers the first create with an error, and keeps its run for the test to land.
type failingCreate struct {
	client.Client
	err error
	run client.Object
}

func (c *failingCreate) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	if c.run != nil {
		return c.Client.Create(ctx, obj, opts...)
	}
	c.run = obj
	return c.err
}

// failCreate makes a pass whose create fails with the error. It returns the run that was sent.
func (f *fixture) failCreate(err error) client.Object {
	c := &failingCreate{Client: f.server.Client, err: err}
	f.reconciler = must(burrito.New(burrito.Options{Env: adapter.Env{Client: c, Live: f.server.Client, Clock: f.clock}}))
	f.pass()
	require.NotNil(f, c.run)
	return c.run
}

var errTimeout = apierrors.NewTimeoutError("the request may still be under way", 0)

func TestNoOtherRunStartsWhileACreateMayStillLand(t *testing.T) {
	t.Parallel()
	for name, callForAnother := range map[string]func(f *fixture){
		"a new commit": func(f *fixture) { f.annotate(notes{branchCommit: "c2", relevantCommit: "c2"}) },
		"a move":       func(f *fixture) { f.patchSpec(notes{"path": "envs/db"}) },
		"another layer": func(f *fixture) {
			f.create(layerYAML("copy", ""))
			f.name = "copy"
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app", autoApply, "")
			f.pass()
			f.finish("plan", harmless)
			late := f.failCreate(errTimeout)
			callForAnother(f)
			f.clock.Step(time.Minute)
			f.pass()
			require.NoError(t, f.server.Client.Create(t.Context(), late))
			f.finish("apply", "")
			f.pass()
			f.running("plan")
		})
	}
}

func TestWhatEndsTheWaitForAFailedCreate(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		err   error
		after time.Duration
		next  string
	}{
		"the same run is sent again": {errTimeout, 0, "app"},
		"it can no longer land":      {errTimeout, 90 * time.Second, "copy"},
		"the server has refused it":  {apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("quota")), 0, "copy"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "app", "", "")
			f.create(layerYAML("copy", ""))
			f.failCreate(c.err)
			f.clock.Step(c.after)
			f.name = c.next
			f.pass()
			require.Equal(t, c.next, field(f.running("plan"), "spec", "layer", "name"))
		})
	}
}
