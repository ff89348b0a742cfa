package burrito

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

// A create that has timed out can still land. Sending it again is safe, since the two have one name. But a run
// of any other name could end up beside it. So its run counts as a rival until it is seen, or can no longer land.

// landsWithin is the minute after which an API server gives a request up, and some time to spare.
const landsWithin = 90 * time.Second

// unsureCreate is a create that got no clear answer.
type unsureCreate struct {
	run   layer.Rival
	lock  client.ObjectKey
	until time.Time
}

// unsureCreates holds such creates by the key of their run. The zero value is ready.
type unsureCreates struct {
	mu    sync.Mutex
	byRun map[client.ObjectKey]unsureCreate
}

func (u *unsureCreates) add(run client.ObjectKey, create unsureCreate) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.byRun == nil {
		u.byRun = map[client.ObjectKey]unsureCreate{}
	}
	u.byRun[run] = create
}

func (u *unsureCreates) forget(run client.ObjectKey) {
	u.mu.Lock()
	defer u.mu.Unlock()
	delete(u.byRun, run)
}

// pending forgets the creates that can no longer land, and returns a copy of the others.
func (u *unsureCreates) pending(now time.Time) map[client.ObjectKey]unsureCreate {
	u.mu.Lock()
	defer u.mu.Unlock()
	maps.DeleteFunc(u.byRun, func(_ client.ObjectKey, create unsureCreate) bool { return !now.Before(create.until) })
	return maps.Clone(u.byRun)
}

// noteCreate remembers a create of the layer's run if it may still land.
func (c *controller) noteCreate(obj, run object, err error) {
	key := client.ObjectKeyFromObject(run)
	if err == nil {
		c.unsure.forget(key) // The name is taken, so an earlier attempt can no longer land.
		return
	}
	if !isRefusal(err) {
		rival := layer.Rival{Layer: obj.GetName(), Run: run.GetName()}
		c.unsure.add(key, unsureCreate{run: rival, lock: c.lockOf(obj), until: c.Now().Add(landsWithin)})
	}
}

// isRefusal reports whether the server has answered that it will not carry the request out.
func isRefusal(err error) bool {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return false
	}
	code := answer.Status().Code
	return code >= http.StatusBadRequest && code < http.StatusInternalServerError && code != http.StatusRequestTimeout
}

// unsureRival returns a run that could come to stand beside the layer's run of that name, or the zero value. The
// layer's own creates count even under another lock, since it may have moved.
func (c *controller) unsureRival(ctx context.Context, live client.Reader, obj object, name string) (layer.Rival, error) {
	lock := c.lockOf(obj)
	for key, create := range c.unsure.pending(c.Now()) {
		isOwn := key.Namespace == obj.GetNamespace() && create.run.Layer == obj.GetName()
		if key.Name == name || !isOwn && create.lock != lock {
			continue
		}
		run, err := untyped.Find(ctx, live, runKind, key.Namespace, key.Name)
		if err != nil {
			return layer.Rival{}, err
		}
		if run == nil || !readRun(obj, run).Finished() {
			return create.run, nil
		}
		c.unsure.forget(key)
	}
	return layer.Rival{}, nil
}
