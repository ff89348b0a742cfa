package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine/children"
)

// recheck is how long a reply stands in for a cache that does not catch up.
var recheck = requeue.Backoff{Base: 10 * time.Second, Max: 5 * time.Minute}

// Observe returns the owner's children, for children.Plan. The records are the stored ones, and may be nil.
//
// It reads the cache even when from is live, since every write of a child is locked on what was read. It
// asks the server only about a child whose state is in doubt.
func (c *Children) Observe(ctx context.Context, from Reader, owner client.Object, records children.Records) (children.Observed, error) {
	if c.env == nil {
		return children.Observed{}, errors.New("adapter: Children must be in a Reconciler whose Builder has been called")
	}
	o := observation{Children: c, ctx: ctx, live: from.Live, owner: c.memory.of(owner), now: c.env.Now()}
	o.observed = children.Observed{
		Controller: c.env.Name, Kinds: c.declared, Records: records, Salt: c.salt, Now: o.now.Truncate(time.Second).UTC(),
		Owner: children.OwnerOf(c.env.Name, c.ownerKind, owner),
	}
	if err := o.make(); err != nil {
		return children.Observed{}, err
	}
	return o.observed, nil
}

// observation is one call of Observe.
type observation struct {
	*Children
	ctx      context.Context
	live     bool
	owner    *ownerMemory
	now      time.Time
	observed children.Observed
	// recorded holds the children that were made once, and that the cache does not list.
	recorded map[children.Key]bool
}

func (o *observation) make() error {
	if err := o.listCached(); err != nil {
		return err
	}
	if o.live && o.observed.Owner.Deleting && o.observed.Owner.HasFinalizer {
		if err := o.listElsewhere(); err != nil {
			return err
		}
	}
	o.startLooking()
	keys := make([]children.Key, 0, len(o.owner.known))
	for key := range o.owner.known {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b children.Key) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Group, b.Group))
	})
	o.observed.Objects = make([]children.Object, 0, len(keys))
	var checkAt time.Time
	for _, key := range keys {
		child := o.owner.known[key]
		if err := o.refresh(key, child); err != nil {
			return err
		}
		if err := o.add(key, child); err != nil {
			return err
		}
		if child.ahead != nil && (checkAt.IsZero() || child.checkAt.Before(checkAt)) {
			checkAt = child.checkAt
		}
	}
	if !checkAt.IsZero() {
		o.memory.wake(o.owner.key, checkAt.Sub(o.now))
	}
	return nil
}

func (o *observation) listCached() error {
	for _, child := range o.owner.known {
		child.cached, child.listed = nil, false
	}
	for i := range o.kinds {
		kind := &o.kinds[i]
		// Nothing changes these objects: the plan copies what it hands out.
		options := []client.ListOption{client.MatchingFields{kind.index: string(o.owner.uid)}, client.UnsafeDisableDeepCopy}
		err := o.list(o.cache, kind, options, func(child *knownChild, obj client.Object) { child.cached, child.listed = obj, true })
		if err != nil {
			return err
		}
	}
	return nil
}

// listElsewhere asks the server, because a child that the cache has yet to show would outlive the finalizer.
func (o *observation) listElsewhere() error {
	for i := range o.kinds {
		kind := &o.kinds[i]
		if !kind.Elsewhere {
			continue
		}
		options := []client.ListOption{client.MatchingLabels{children.OwnerLabel: string(o.owner.uid)}}
		err := o.list(o.env.Live, kind, options, func(child *knownChild, obj client.Object) { child.takeReply(obj, o.now) })
		if err != nil {
			return err
		}
	}
	return nil
}

func (o *observation) list(from client.Reader, kind *childKind, options []client.ListOption, found func(*knownChild, client.Object)) error {
	list := kind.list.DeepCopyObject().(client.ObjectList)
	if err := from.List(o.ctx, list, options...); err != nil {
		return fmt.Errorf("list the kind %s: %w", kind.Kind.Kind, err)
	}
	// Each item is copied, or a child that is remembered would hold on to its whole list.
	return meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		obj := item.(client.Object)
		found(o.owner.child(kind, kind.Key(obj.GetNamespace(), obj.GetName())), obj)
		return nil
	})
}

// startLooking has the owner woken for each name that it knows and the cache does not list as its own. That
// comes before the names are read, so that no change can fall in between.
func (o *observation) startLooking() {
	var unlisted map[children.Key]bool
	if !o.observed.Owner.Deleting {
		for _, key := range o.observed.Recorded() {
			if !o.owner.child(o.kindOf(key), key).listed {
				o.recorded = with(o.recorded, key)
			}
		}
	}
	for key, child := range o.owner.known {
		if !child.listed {
			unlisted = with(unlisted, key)
		}
	}
	deleted := o.memory.lookFor(o.owner, unlisted)
	for key := range deleted {
		if child := o.owner.known[key]; child != nil && child.ahead != nil {
			child.unsure = true
		}
	}
}

func with(set map[children.Key]bool, key children.Key) map[children.Key]bool {
	if set == nil {
		set = map[children.Key]bool{}
	}
	set[key] = true
	return set
}

// refresh brings what is known about one name up to date.
func (o *observation) refresh(key children.Key, child *knownChild) (err error) {
	if !child.listed {
		// A cache that is limited to some namespaces refuses to look in others. The server then answers.
		child.cached, err = child.kind.get(o.ctx, o.cache, key)
		child.unsure = child.unsure || err != nil && child.ahead == nil
	}
	if child.ahead != nil && child.cached != nil && !isOlder(child.cached, child.ahead) {
		child.ahead = nil
	}
	isOverdue := child.ahead != nil && !o.now.Before(child.checkAt)
	seemsLost := o.live && o.recorded[key] && child.present() == nil
	if !child.unsure && !isOverdue && !seemsLost {
		return nil
	}
	obj, err := child.kind.get(o.ctx, o.env.Live, key)
	if err != nil {
		return err
	}
	checks := child.checks
	child.takeReply(obj, o.now)
	if isOverdue {
		child.checks = checks + 1
		child.checkAt = o.now.Add(recheck.Delay(child.checks))
	}
	return nil
}

// takeReply notes what the server has said of the child. Nil means that it is absent.
func (k *knownChild) takeReply(obj client.Object, now time.Time) {
	k.unsure, k.ahead = false, nil
	switch {
	case obj == nil && k.cached != nil:
		k.gone = k.cached.GetUID()
	case obj != nil && (k.cached == nil || isOlder(k.cached, obj)):
		k.ahead, k.checks, k.checkAt = obj, 1, now.Add(recheck.Delay(1))
	}
}

// add hands one name's object and setback to the plan, and forgets a name of which nothing is left.
func (o *observation) add(key children.Key, child *knownChild) (err error) {
	obj := child.present()
	if s := child.setback; s != nil && (s.stamp != stampOf(obj) || o.now.Sub(s.RetryAt) > retryRefused.Max) {
		child.setback = nil
	}
	if child.setback != nil {
		o.observed.Setbacks = append(o.observed.Setbacks, child.setback.Setback)
	}
	if obj == nil {
		if child.cached == nil && child.setback == nil {
			delete(o.owner.known, key)
		}
		return nil
	}
	if child.seenFrom == nil || child.seenFrom.GetResourceVersion() != obj.GetResourceVersion() {
		child.seen, err = children.See(child.kind.Kind, obj)
		if err != nil {
			return err
		}
		child.seenFrom = obj
		if child.applied != "" && child.appliedStamp != stampOf(obj) {
			child.applied = ""
		}
	}
	seen := child.seen
	seen.Applied = child.applied
	seen.Terminating = seen.Terminating || obj.GetUID() == child.removed
	o.observed.Objects = append(o.observed.Objects, seen)
	return nil
}
