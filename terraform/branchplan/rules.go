package branchplan

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/text"
	sm "github.com/settle/settle/statemachine"
)

// rule is a row of the table, together with what it does to the copies.
type rule struct {
	name  string
	when  sm.Guard
	state sm.State
	// then supplies the part of the decision that is not about copies, which is mostly Ready.
	then handler
	// copiesFor returns the pull requests that may have copies. The copies of all others are removed.
	// Nil leaves every copy as it is.
	copiesFor func(*Input) PullRequests
}

type handler = func(Input, sm.Facts) sm.Decision

// rules returns the rules in order. The first whose guard holds decides.
func rules() []rule {
	wantsNoCopies := sm.Any(sm.False(factListed), sm.False(factPrimary))
	return []rule{
		{name: "report a skipped primary", when: sm.All(sm.False(factAllowed), sm.True(factListed), sm.True(factPrimary)), then: warnOfSkip},
		{name: "namespace not allowed", when: sm.False(factAllowed)},
		{name: "configuration unreadable", when: sm.Unknown(factListed)},
		{
			name: "remove all copies", when: sm.All(wantsNoCopies, sm.True(factHasCopies)),
			state: stateRemoving, then: dropReady, copiesFor: noPullRequests,
		},
		{name: "nothing to do", when: wantsNoCopies, state: stateIdle, then: dropReady},
		{
			name: "source is not git", when: sm.False(factGit),
			state: stateBlocked, then: notReadyBecause(factGit), copiesFor: noPullRequests,
		},
		{
			name: "state is in the cloud", when: sm.True(factCloud),
			state: stateBlocked, then: notReadyBecause(factCloud), copiesFor: noPullRequests,
		},
		{name: "source unusable", when: sm.False(factUsable), state: stateBlocked, then: notReadyBecause(factUsable)},
		{name: "ask the host", when: sm.Unknown(factAnswered), then: askForPullRequests},
		{name: "host failed", when: sm.False(factAnswered), state: stateBlocked, then: reportHostFailure},
		{
			name: "follow a partial listing", when: sm.False(factComplete),
			state: statePlanning, then: notReadyBecause(factComplete), copiesFor: listedPullRequests,
		},
		{
			name: "follow, and post less often", when: sm.True(factRefused),
			state: statePlanning, then: reportRefusal, copiesFor: listedPullRequests,
		},
		{name: "follow the pull requests", state: statePlanning, then: markReady, copiesFor: listedPullRequests},
	}
}

// ruleNamed returns the zero rule for a name that none has.
func (p *planner) ruleNamed(name string) rule {
	for _, r := range p.rules {
		if r.name == name {
			return r
		}
	}
	return rule{}
}

func (p *planner) tableRules() []sm.Rule[Observed, Records] {
	var rows []sm.Rule[Observed, Records]
	for _, r := range p.rules {
		row := sm.Rule[Observed, Records]{Name: r.name, When: r.when, State: r.state, Then: r.then}
		if r.copiesFor != nil {
			row.Then = p.withWorkOnCopies(r)
		}
		rows = append(rows, row)
	}
	return rows
}

// withWorkOnCopies returns the rule's handler, with the actions and events for the copies added.
func (p *planner) withWorkOnCopies(r rule) handler {
	return func(in Input, facts sm.Facts) sm.Decision {
		d := r.then(in, facts)
		w := p.survey(&in, r.copiesFor(&in))
		d.Actions = w.actions()
		d.Events = append(d.Events, w.events()...)
		return d
	}
}

func noPullRequests(*Input) PullRequests { return PullRequests{} }

func listedPullRequests(in *Input) PullRequests {
	list, _, _ := listing(in)
	return list
}

func askForPullRequests(in Input, _ sm.Facts) sm.Decision {
	if listingPostponed(&in) {
		return sm.Decision{} // A follow-up wakes the primary soon, to ask again.
	}
	return sm.Decision{Actions: []sm.Action{listingQuery(&in)}}
}

// warnOfSkip stores nothing, because the planner must not write in that namespace, and another planner may.
func warnOfSkip(in Input, _ sm.Facts) sm.Decision {
	message := "the planner's configuration lists this object, but its pull requests are not planned: " +
		refOf(in.Observed.Primary).Namespace + " is not among the allowed namespaces"
	return sm.Decision{Actions: []sm.Action{Warn{Warning: true, Reason: "NamespaceNotAllowed", Message: message}}}
}

func markReady(Input, sm.Facts) sm.Decision {
	return sm.Decision{Conditions: []metav1.Condition{conditions.True(conditions.Ready, "Polling", "")}}
}

func dropReady(Input, sm.Facts) sm.Decision {
	return sm.Decision{Conditions: []metav1.Condition{conditions.Absent(conditions.Ready)}}
}

// notReadyBecause returns a handler that sets Ready to False, with the reason and message of a fact.
func notReadyBecause(fact string) handler {
	return func(in Input, facts sm.Facts) sm.Decision {
		return setAndWarn(in, notReady(facts.Get(fact)))
	}
}

// reportHostFailure keeps the stored message for as long as the failure is the same one. An error's text
// often holds a port, a request ID or a time, and storing each variant would cost a write and an event at
// every poll.
func reportHostFailure(in Input, facts sm.Facts) sm.Decision {
	ready := notReady(facts.Get(factAnswered))
	stored, _ := conditions.Get(in.Conditions, conditions.Ready)
	if stored.Reason == ready.Reason && slices.Equal(wordsWithoutDigits(stored.Message), wordsWithoutDigits(ready.Message)) {
		ready.Message = stored.Message
	}
	return setAndWarn(in, ready)
}

func wordsWithoutDigits(message string) []string {
	hasDigit := func(word string) bool { return strings.ContainsAny(word, "0123456789") }
	return slices.DeleteFunc(strings.Fields(message), hasDigit)
}

func notReady(cause metav1.Condition) metav1.Condition {
	const maxEventMessage = 1024
	return conditions.False(conditions.Ready, cause.Reason, text.Cut(cause.Message, maxEventMessage))
}

// setAndWarn sets the condition, and also sends it as a warning if it differs from the stored one.
func setAndWarn(in Input, c metav1.Condition) sm.Decision {
	d := sm.Decision{Conditions: []metav1.Condition{c}}
	if in.Changes(c) {
		d.Events = []sm.Event{{Warning: true, Reason: c.Reason, Message: c.Message}}
	}
	return d
}
