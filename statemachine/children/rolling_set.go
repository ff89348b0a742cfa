package children

import (
	"cmp"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// RollingSet is [Rolling] for the pods of a StatefulSet, which it applies with the update strategy OnDelete. The
// controller must own both kinds. The set is not scaled down while a listed [Remote] is unread or not as wanted.
func RollingSet(o Observed, set *appsv1.StatefulSet, leader string, options ...Option) (child Child, inTheWay string) {
	child = Apply(set, options...)
	child.roll = &roll{leader: leader}
	if set == nil {
		return child, ""
	}
	copied := *set
	copied.Spec.UpdateStrategy = appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType}
	child.object = &copied

	p := &planner{Observed: o}
	p.pairWithObserved()
	live := p.live[family.Key{Group: "apps", Kind: "StatefulSet", Namespace: cmp.Or(set.Namespace, o.Owner.Namespace), Name: set.Name}]
	if live != nil {
		_, inTheWay = child.roll.next(p.podsOf(live))
	}
	return child, inTheWay
}

func (n *node) isRollingSet() bool { return n.roll != nil && isStatefulSet(n.key) }

// podsOf returns the members of a StatefulSet, or nil while its controller has yet to say which revision is the latest.
func (p *planner) podsOf(set *seen) (members []podMember) {
	s := statusOf(set.Object)
	revision := tree.At[string](s.fields, "updateRevision")
	if revision == "" || s.count("observedGeneration") != s.generation {
		return nil
	}
	for _, key := range family.PodsOf(set.Object) {
		m := podMember{name: key.Name}
		pod := p.live[key]
		if pod != nil && !pod.Terminating && pod.Controller()["uid"] == string(set.UID) {
			m.pod = pod
			m.isOutdated = pod.Label(appsv1.StatefulSetRevisionLabel) != revision
		}
		members = append(members, m)
	}
	return members
}

// prepareRollingSet leaves the number of replicas as it is while a remote may still depend on the last of them.
func (p *planner) prepareRollingSet(n *node) error {
	if !slices.ContainsFunc(p.Kinds, func(kind family.Kind) bool { return isPod(kind.Key("", "")) }) {
		return errors.New("RollingSet needs the kind Pod: add it to Owns")
	}
	wanted, isSet := setReplicas.Get(n.content).(int64)
	if !isSet || n.live == nil || p.unsettledRemote() == "" {
		return nil
	}
	if present := statusOf(n.live.Object).wantedReplicas(); wanted < present {
		setReplicas.Set(n.content, present)
		n.waitsToShrink = true
	}
	return nil
}

var setReplicas = tree.Path{"spec", "replicas"}

// judgePodsOfSet keeps a StatefulSet that is as desired from counting as ready while it has outdated pods.
func (p *planner) judgePodsOfSet(n *node) {
	isBehind := slices.ContainsFunc(p.podsOf(n.live), func(m podMember) bool { return m.isOutdated || m.pod == nil })
	switch {
	case n.progress != ready:
	case n.waitsToShrink:
		n.set(notReady, family.ReasonProgressing, "it waits for remote "+p.unsettledRemote()+" before it shrinks")
	case isBehind:
		n.set(notReady, family.ReasonProgressing, "its pods are being replaced")
	}
}

// rollSet replaces the outdated pods of such a set.
func (p *planner) rollSet(n *node) {
	members := p.podsOf(n.live)
	for _, m := range members {
		if m.isOutdated && m.isBroken() && !p.waitsForThoseBefore(n) {
			p.change(n, m.pod.removal(), "its pod "+m.name+" is being replaced")
		}
	}
	turn, inTheWay := n.roll.next(members)
	if inTheWay != "" {
		n.why = waitsForAnotherLeader
	}
	if turn != nil {
		p.replace(n, turn, members)
	}
}
