package children

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file replaces the pods of a replicated application, such as a database, one at a time. A pod's revision label is all the
// state.

// Rolling keeps a Pod for each name, as build describes it, and replaces those that were made from another description.
//
// A missing member does not wait for the others. Nor does one that has ended, or is outdated and not ready: a bad image could
// not be mended otherwise. Both still obey [After], and a new pod waits while a claim that it mounts is being deleted. A healthy
// one goes only while all members are ready and each listed [Remote] is as wanted, one at a time and from the last name on.
// [Hold] stops only the replacement of healthy pods.
//
// The leader may be "". While it is ready, it is replaced only if it is the sole member. Once it is the only outdated member,
// its name is returned as inTheWay, and the decision should want another leader.
func Rolling(o Observed, names []string, build func(name string) *corev1.Pod, leader string, options ...Option) (all Child, inTheWay string) {
	member := Apply(nil, options...)
	member.roll = &roll{leader: leader}
	for _, name := range names {
		member.object = named(build, name)
		all.members = append(all.members, member)
	}

	// The revision covers the inputs of RollsWith, so it takes a planner that knows those too.
	p := &planner{Observed: o}
	p.listRemotes()
	p.list([]Child{all})
	p.listInputs(member.rollsWith)
	if p.invalid != nil {
		return all, "" // The plan reports the mistake.
	}
	p.pairWithObserved()
	var members []podMember
	for _, n := range p.nodes {
		if n.roll == member.roll && n.progress == unjudged && p.addInputsDigest(n) == nil {
			n.digest = n.digestOfContent()
			members = append(members, n.asMember())
		}
	}
	if len(members) < len(names) {
		return all, ""
	}
	_, inTheWay = member.roll.next(members)
	return all, inTheWay
}

// named returns the member's description, with the name even if build has left that out.
func named(build func(string) *corev1.Pod, name string) *corev1.Pod {
	if build == nil {
		return nil
	}
	pod := build(name)
	if pod == nil {
		return nil
	}
	copied := *pod
	copied.Name = name
	return &copied
}

// listInputs adds the children among the inputs of RollsWith.
func (p *planner) listInputs(lists [][]PodInput) {
	for _, input := range slices.Concat(lists...) {
		child, _ := input.(Child)
		child.each(func(c *Child) {
			if _, err := p.nodeOf(c); err != nil {
				p.add(c)
			}
		})
	}
}

// roll is shared by the members of one call of Rolling, or belongs to one StatefulSet.
type roll struct{ leader string }

// podMember is one place in a roll.
type podMember struct {
	name string
	// pod is nil unless the member exists, and is not being deleted.
	pod        *seen
	isOutdated bool
}

func (m podMember) isReady() bool {
	return m.pod != nil && statusOf(m.pod.Object).isTrue(conditions.Ready)
}

// isBroken reports whether the pod should be replaced without waiting for its turn.
func (m podMember) isBroken() bool {
	if m.pod == nil {
		return false
	}
	phase := statusOf(m.pod.Object).fields["phase"]
	hasEnded := phase == "Failed" || phase == "Succeeded"
	return hasEnded || m.isOutdated && !m.isReady()
}

// next returns the healthy member whose turn it is, or else the leader's name if only that is left.
func (r *roll) next(members []podMember) (turn *podMember, inTheWay string) {
	if slices.ContainsFunc(members, func(m podMember) bool { return !m.isReady() }) {
		return nil, ""
	}
	for i, m := range slices.Backward(members) {
		switch {
		case !m.isOutdated:
		case m.name == r.leader && len(members) > 1:
			inTheWay = m.name
		default:
			return &members[i], ""
		}
	}
	return nil, inTheWay
}

func (n *node) isMember() bool { return n.roll != nil && isPod(n.key) }

func (n *node) asMember() podMember {
	m := podMember{name: n.key.Name}
	if n.live != nil && !n.live.Terminating && (n.live.standing == ours || n.adopt) {
		m.pod = n.live
		m.isOutdated = n.live.Label(family.RevisionLabel) != n.digest
	}
	return m
}

// judgeMember judges a pod that exists. One that only waits for its turn counts as desired, but not as ready.
func (p *planner) judgeMember(n *node) {
	m := n.asMember()
	switch {
	case m.isBroken() && p.waitsForThoseBefore(n):
	case m.isBroken():
		p.change(n, n.live.removal(), "it is being replaced")
	case m.isOutdated:
		n.set(notReady, family.ReasonProgressing, "it waits for its turn to be replaced")
	default:
		n.judgeHealth()
	}
}

// waitsForItsClaims reports whether a member mounts a claim that is about to go. A pod that started on it would
// keep it from going, and lose its data at the next restart.
func (p *planner) waitsForItsClaims(n *node) bool {
	for _, item := range tree.At[[]any](n.content, "spec", "volumes") {
		volume, _ := item.(tree.Map)
		name := tree.At[string](volume, "persistentVolumeClaim", "claimName")
		claim := p.live[family.Key{Kind: "PersistentVolumeClaim", Namespace: n.key.Namespace, Name: name}]
		if claim != nil && (claim.Terminating || claim.standing == returning) {
			n.set(waiting, family.ReasonProgressing, "it waits for "+p.title(claim.Key()))
			return true
		}
	}
	return false
}

// rollMembers replaces at most one healthy pod of each roll. It comes after all children have been judged.
func (p *planner) rollMembers() {
	var rolls []*roll
	members := map[*roll][]podMember{}
	for _, n := range p.nodes {
		if n.isRollingSet() && n.progress == notReady {
			p.rollSet(n)
		}
		if !n.isMember() {
			continue
		}
		if members[n.roll] == nil {
			rolls = append(rolls, n.roll)
		}
		members[n.roll] = append(members[n.roll], n.asMember())
	}
	for _, r := range rolls {
		turn, inTheWay := r.next(members[r])
		for _, m := range members[r] {
			if m.name == inTheWay && m.pod.node.progress == notReady {
				m.pod.node.why = waitsForAnotherLeader
			}
		}
		if turn != nil && turn.pod.node.progress == notReady {
			p.replace(turn.pod.node, turn, members[r])
		}
	}
}

const waitsForAnotherLeader = "it waits for the lead to pass to another member"

// replace deletes a healthy pod, unless something speaks against that. The node is the pod's, or its StatefulSet's.
func (p *planner) replace(n *node, turn *podMember, all []podMember) {
	if p.invalid != nil || p.mustWait(n) {
		return
	}
	if name := p.unsettledRemote(); name != "" {
		n.why = fmt.Sprintf("its replacement waits for remote %s", name)
		return
	}
	// Before the delete, the executor gets each other pod from the API server, and checks that it is as observed.
	removal := turn.pod.removal()
	for _, m := range all {
		if m.name != turn.name {
			removal.Peers = append(removal.Peers, family.Peer{Name: m.name, Version: m.pod.Version})
		}
	}
	p.change(n, removal, "it is being replaced")
}

// isRolling reports whether some member is not ready. The remotes are then polled often, since the roll may wait for them.
func (p *planner) isRolling() bool {
	return slices.ContainsFunc(p.nodes, func(n *node) bool { return n.roll != nil && n.progress != ready })
}
