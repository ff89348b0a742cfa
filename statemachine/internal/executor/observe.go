package executor

import (
	"context"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/kube"
)

// Observe returns the owner's children. The records are the stored ones, and may be nil.
//
// It reads the cache even if the observation is live, since every write of a child is locked on what was
// read. It asks the server only about a child whose state is in doubt.
func (e *Executor) Observe(ctx context.Context, isLive bool, owner client.Object, records family.Records) (children.Observed, error) {
	o := observation{Executor: e, ctx: ctx, isLive: isLive, set: e.kinds.Load(), owner: e.memory.of(owner), now: e.Now()}
	now := o.now.Truncate(time.Second).UTC()
	o.observed = children.Observed{Records: records, Now: now}
	o.observed.Observation = family.Observation{
		Controller: e.Name, FormerNames: e.FormerNames, Kinds: o.set.declared, Salt: e.salt, SeenAt: now,
		Owner: family.OwnerOf(e.Name, e.FormerNames, e.ownerKind, owner),
	}
	o.owner.round = round{}
	for _, step := range []func() error{o.listCached, o.listLive, o.addChildren, o.addDroppedKinds} {
		if err := step(); err != nil {
			return children.Observed{}, err
		}
	}
	e.memory.wakeAt(o.owner.key, o.wakeAt, o.now)
	return o.observed, nil
}

// observation is one call of Observe.
type observation struct {
	*Executor
	ctx      context.Context
	isLive   bool
	set      *kindSet
	owner    *ownerMemory
	now      time.Time
	observed children.Observed
	// wakeAt is the time of the next poll, or zero.
	wakeAt time.Time
}

func (o *observation) listCached() error {
	for _, c := range o.owner.children {
		c.isIndexed = false
	}
	owner := o.owner.key.String()
	for _, k := range o.set.owned() {
		if k.Absent {
			continue
		}
		// Nothing changes these objects: the plan copies what it hands out.
		isOwners := client.MatchingFieldsSelector{Selector: fields.OneTermEqualSelector(k.index, owner)}
		options := []client.ListOption{isOwners, client.UnsafeDisableDeepCopy}
		err := k.each(o.ctx, o.mgr.GetCache(), options, func(key family.Key, obj client.Object) {
			c := o.owner.child(k, key)
			c.isIndexed = true
			c.takeCached(c.toRemember(obj))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// toRemember returns an item of a list in a form that does not hold on to the others.
func (c *child) toRemember(item client.Object) client.Object {
	if c.inCache != nil && c.inCache.GetResourceVersion() == item.GetResourceVersion() {
		return c.inCache
	}
	return kube.ShallowCopy(item)
}

// listLive asks the server for children that the cache may lack. It does so before the finalizer goes, which
// a child elsewhere would outlive, and once in each process for the kinds that the cache has hidden before.
// The children beside a leaving owner count too, since they show whether it is deleted without its children.
func (o *observation) listLive() error {
	isLeaving := o.isLive && o.observed.Owner.Deleting && o.observed.Owner.HasFinalizer
	if !isLeaving && o.owner.hasListedHidden {
		return nil
	}
	for _, k := range o.set.owned() {
		entry, _ := family.Find(o.observed.Records, family.ID{Type: family.TypeKind, Kind: k.GroupKind().String()})
		isNeeded := isLeaving || entry.Hidden && !o.owner.hasListedHidden
		if k.Absent || !isNeeded {
			continue
		}
		err := k.each(o.ctx, o.Live, o.byOwnerLabel(k), func(key family.Key, obj client.Object) {
			c := o.owner.child(k, key)
			if !c.isIndexed {
				c.takeCached(nil)
			}
			c.takeReply(c.toRemember(obj))
			if entry.Hidden && !c.isIndexed {
				c.state = hidden
			}
		})
		if err != nil {
			return err
		}
	}
	o.owner.hasListedHidden = true
	return nil
}

func (o *observation) byOwnerLabel(k *kind) []client.ListOption {
	options := []client.ListOption{client.MatchingLabels{family.OwnerLabel: string(o.owner.uid)}}
	if !k.Elsewhere {
		options = append(options, client.InNamespace(o.owner.key.Namespace))
	}
	return options
}

// expected returns the children whose absence would count as a loss. They are looked up by name, since one
// that a person has restored has no marks. So are the pods of a StatefulSet that the plan may have to roll.
func (o *observation) expected() (keys map[family.Key]bool) {
	if o.observed.Owner.Deleting {
		return nil
	}
	expect := func(key family.Key) {
		if k := o.set.ownedKind(key.GroupKind()); k != nil && !k.Absent {
			keys = with(keys, key)
			o.owner.child(k, key)
		}
	}
	for _, entry := range o.observed.Records {
		isWorkThatMayGo := entry.Outcome != "" || entry.Applied && entry.Job != ""
		if entry.Type != family.TypeChild || isWorkThatMayGo {
			continue
		}
		if key, isServed := o.observed.Owner.KeyOf(entry.ID, o.set.declared); isServed {
			expect(key)
		}
	}
	var used []family.Key
	for key, c := range o.owner.children {
		if obj := c.present(); obj != nil && family.MayHaveVolumes(key) {
			used = append(used, family.UsedSecrets(key.Namespace, obj.GetAnnotations()[family.SecretsAnnotation])...)
			used = append(used, o.podsOf(key, c)...)
		}
	}
	for _, key := range used {
		expect(key)
	}
	return keys
}

// podsOf returns the pods of a child that is a StatefulSet with the strategy OnDelete, if the controller owns pods.
func (o *observation) podsOf(key family.Key, c *child) []family.Key {
	if !key.Is("apps", "StatefulSet") || o.set.ownedKind(schema.GroupKind{Kind: "Pod"}) == nil {
		return nil
	}
	if c.view.Version != c.present().GetResourceVersion() {
		_ = c.see(c.present()) // After an error the view has no version, so addObject tries again and reports it.
	}
	return family.PodsOf(&c.view)
}

func (o *observation) addChildren() error {
	expected := o.expected()
	o.startLooking()
	o.observed.Objects = make([]family.Object, 0, len(o.owner.children))
	keys := slices.AppendSeq(make([]family.Key, 0, len(o.owner.children)), maps.Keys(o.owner.children))
	slices.SortFunc(keys, family.Key.Compare)
	for _, key := range keys {
		c := o.owner.children[key]
		if err := o.refresh(key, c, expected[key]); err != nil {
			return err
		}
		o.wakeAt = earlier(o.wakeAt, c.askAt)
		hasSetbacks := o.addSetbacks(c)
		if c.present() == nil {
			o.forgetInTime(key, c, expected[key] || hasSetbacks)
			continue
		}
		if err := o.addObject(key, c, expected[key]); err != nil {
			return err
		}
	}
	return nil
}

// startLooking makes events wake the owner for each name that it knows and the cache does not list as its own.
// That comes before the names are read, so that no change can fall in between.
func (o *observation) startLooking() {
	var unindexed map[family.Key]bool
	for key, c := range o.owner.children {
		if !c.isIndexed {
			unindexed = with(unindexed, key)
		}
	}
	for key := range o.memory.lookFor(o.owner, unindexed) {
		if c := o.owner.children[key]; c != nil && c.believesReply() {
			c.enter(inDoubt)
		}
	}
}

// refresh brings what is known about one name up to date.
func (o *observation) refresh(key family.Key, c *child, isExpected bool) error {
	mustAsk := false
	if !c.isIndexed {
		// A cache that is limited to some namespaces refuses to look in others. The server then answers.
		obj, err := c.kind.get(o.ctx, o.mgr.GetCache(), key)
		c.takeCached(obj)
		mustAsk = err != nil && !c.believesReply()
	}
	seemsLost := isExpected && c.present() == nil
	return c.update(o.now, isExpected, mustAsk || seemsLost && o.isLive, func() (client.Object, error) {
		return c.kind.get(o.ctx, o.Live, key)
	})
}

func (o *observation) addSetbacks(c *child) (found bool) {
	for _, a := range []*attempts{&c.writes, &c.marks} {
		if s := a.current(c.present(), o.now); s != nil {
			o.observed.Setbacks = append(o.observed.Setbacks, s.Setback)
			found = true
		}
	}
	return found
}

// forgetInTime forgets a name that has no object. Its history stays for a while: the object may only have left
// the cache because it has lost a label, or someone may keep deleting it.
func (o *observation) forgetInTime(key family.Key, c *child, isNeeded bool) {
	c.view = family.Object{}
	if c.forgetAt.IsZero() {
		c.forgetAt = o.now.Add(calmAfter)
	}
	hasHistory := c.ourUID != "" && o.now.Before(c.forgetAt)
	if !isNeeded && !hasHistory && c.inCache == nil {
		delete(o.owner.children, key)
	}
}

var secretKind = schema.GroupKind{Kind: "Secret"}

func (o *observation) addObject(key family.Key, c *child, isExpected bool) error {
	obj := c.present()
	c.forgetAt = time.Time{}
	if c.view.Version != obj.GetResourceVersion() {
		if err := c.see(obj); err != nil {
			return err
		}
		if err := o.seeStrippedSecret(key, c, isExpected); err != nil {
			return err
		}
	}
	view := c.view
	isLabelled := view.Label(family.OwnerLabel) == string(o.owner.uid) && view.Label(family.ControllerLabel) == o.Name
	if isLabelled && c.state != deleted {
		c.ourUID = obj.GetUID()
	}
	view.WasOurs = !isLabelled && c.ourUID == obj.GetUID()
	view.Applied = c.applied
	view.Hidden = c.state == hidden
	view.Terminating = view.Terminating || c.state == deleted
	o.observed.Objects = append(o.observed.Objects, view)
	return nil
}

// see prepares a new version of the child for the plan.
func (c *child) see(obj client.Object) (err error) {
	c.view, err = family.See(c.kind.Kind, obj)
	if c.applied != "" && c.appliedStamp != stampOf(obj) {
		c.applied = ""
	}
	return err
}

// seeStrippedSecret asks the server before the plan takes a Secret's values for lost. A cache may strip them.
func (o *observation) seeStrippedSecret(key family.Key, c *child, isExpected bool) error {
	shouldHaveValues := isExpected || c.view.Annotation(family.GeneratedAnnotation) != ""
	if key.GroupKind() != secretKind || !shouldHaveValues || c.believesReply() || c.view.Content["data"] != nil {
		return nil
	}
	whole, err := c.kind.get(o.ctx, o.Live, key)
	if err != nil {
		c.view = family.Object{}
		return err
	}
	if whole == nil {
		return nil // The cache will soon show that.
	}
	c.takeReply(whole)
	return c.see(whole)
}
