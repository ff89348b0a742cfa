package faulttest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Scenario describes one run. A sweep asks for a new one for each run, so
// whatever the run changes (cluster, clock, mock servers) must be made afresh.
// Client, Reconciler and one of For and Keys are required.
type Scenario struct {
	// Client reaches the cluster without a cache: a new fake client, or a
	// client of a real server. It must be allowed to read what it writes.
	//
	// The sweep does for the fake client what that leaves out: it sets uid,
	// creationTimestamp and any generation, and honours a UID precondition on delete.
	Client client.Client
	// Namespace limits For and Kinds, and may differ from run to run. On a real
	// server, give each run its own. Empty means all namespaces.
	Namespace string

	// Reconciler builds the code under test, at the start and again after a
	// crash. cached stands for the manager's client, and live for its API
	// reader. Faults reach only the requests made through these two.
	Reconciler func(cached client.Client, live client.Reader) reconcile.Reconciler
	// For is an empty object of the kind to reconcile. Each object of that kind
	// is a key, and stays one after it is deleted.
	For client.Object
	// Keys are reconciled as well, whether or not an object has that name.
	Keys []client.ObjectKey
	// Indexes are the cache's field indexes. As in a real cache, a list may
	// select only on these fields, and only for equality.
	Indexes []Index
	// Uncached holds an empty object of each kind that the manager's client reads
	// from the server, as Client.Cache.DisableFor does. Such a read never lags,
	// and may use any field selector that the server knows.
	Uncached []client.Object
	// Clock is the clock that the reconciler reads. Only Step.Wait moves it.
	// With nil, timers still fire during a Wait, but the reconciler sees no
	// time pass.
	Clock Clock

	// Steps are what the outside world does. The reconciler runs until it is
	// quiet before the first, and after each.
	Steps []Step

	// Kinds holds an empty object of each further kind to compare at the end.
	// Objects of the kind For are always compared, and so is every object,
	// other than an Event, that a step or the reconciler changed through the
	// client it was given.
	Kinds []client.Object
	// Normalize, if set, edits each object before the comparison, to remove
	// what may rightly differ. If it renames the object, the old name is
	// replaced wherever it appears. The built-in rules follow: they even out
	// UIDs, resource versions, generations, managed fields, RFC 3339 times,
	// Namespace, and the random end of generated names.
	Normalize func(*unstructured.Unstructured)
	// Outside, if set, returns state beyond the cluster to compare at the end,
	// such as the calls that a mock server got. It is compared as JSON, under
	// the same built-in rules.
	Outside func() any

	// Skip, if set, names the faults that are not to be tried. Only that of the
	// first Scenario is asked.
	Skip func(Fault) bool
	// MaxPasses is how often a key may be reconciled at one instant before the
	// run counts as never going quiet. Zero means 100.
	MaxPasses int
	// MaxObjects is how many objects the reconciler may create in one run before
	// that counts as growth without end. Zero means 300.
	MaxObjects int
}

// Clock is a clock that can be set, such as the fake ones in
// k8s.io/utils/clock/testing.
type Clock interface {
	Now() time.Time
	SetTime(time.Time)
}

// Index holds the arguments of one call of client.FieldIndexer's IndexField.
// All three are required.
type Index struct {
	Object  client.Object
	Field   string
	Extract client.IndexerFunc
}

// Step is something that the outside world does. It has a Do, a Wait or both.
type Step struct {
	// Name appears in reports. Empty means the step's number.
	Name string
	// Do acts as a user or another controller. Writes through c never fail by
	// injection, but the cache may lag behind them. An error ends the run and is
	// reported, so Do can also check what must hold at this point.
	Do func(ctx context.Context, c client.Client) error
	// Wait is the virtual time that passes once the reconciler is quiet after
	// Do. The clock stops at each RequeueAfter on the way, at most 10,000 times,
	// and that key is reconciled.
	Wait time.Duration
	// MayFail lets the clean run end this step with a pass that fails,
	// as while something is missing that a later step creates.
	MayFail bool
}

// Create returns a step that creates copies of the objects, in order.
func Create(objects ...client.Object) Step {
	return Step{Name: "create", Do: func(ctx context.Context, c client.Client) error {
		for _, object := range objects {
			if err := c.Create(ctx, clone(object)); err != nil {
				return err
			}
		}
		return nil
	}}
}

func (s Scenario) validate() error {
	switch {
	case s.Client == nil:
		return errors.New("the Scenario has no Client")
	case s.Reconciler == nil:
		return errors.New("the Scenario has no Reconciler")
	case s.For == nil && len(s.Keys) == 0:
		return errors.New("the Scenario has neither For nor Keys")
	case s.MaxPasses < 0 || s.MaxObjects < 0:
		return errors.New("the Scenario has a negative MaxPasses or MaxObjects")
	case slices.Contains(s.Kinds, nil) || slices.Contains(s.Uncached, nil):
		return errors.New("the Scenario has a nil among its Kinds or Uncached")
	}
	for i, index := range s.Indexes {
		if index.Object == nil || index.Field == "" || index.Extract == nil {
			return fmt.Errorf("the Scenario's Indexes[%d] needs an Object, a Field and an Extract", i)
		}
	}
	for i, step := range s.Steps {
		if step.Wait < 0 || step.Do == nil && step.Wait == 0 {
			return fmt.Errorf("the Scenario's Steps[%d] needs a Do or a positive Wait, and no negative one", i)
		}
	}
	return nil
}
