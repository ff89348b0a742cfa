package children

import (
	"errors"
	"fmt"
	"slices"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
)

// Plan compares the desired children with the observed ones. Any other child that this controller has made
// for the owner is pruned, so list all of them in one call. A decision that returns before it plans
// changes no child.
//
// A child that is listed wrongly stalls the owner and stops all pruning; the other children go on. For an
// owner that is being deleted, the plan only removes the children that the garbage collector would miss.
func Plan(observed Observed, desired ...Child) Planned {
	p := &planner{Observed: observed}
	if !slices.IsSorted(p.Records) {
		p.Records = slices.Sorted(slices.Values(p.Records))
	}
	switch {
	case p.Controller == "" || p.Owner.UID == "":
		p.invalid = []string{"the children were not observed: Observed has no controller or no owner"}
	case p.Owner.Deleting:
		p.removeThoseElsewhere()
	default:
		p.list(desired)
		for _, n := range p.nodes {
			p.judge(n)
		}
		p.forget()
		p.prune()
	}
	return p.conclude()
}

// planner is a plan under way.
type planner struct {
	Observed
	nodes    []*node
	byKey    map[Key]*node
	live     map[Key]*Object
	setbacks map[Key]*Setback
	// answers holds the first member of a group that is behind, or nil.
	answers map[groupQuestion]*node

	// invalid says what is wrong with the list of children.
	invalid []string
	// changes holds the actions, each of which may fail by itself.
	changes        []statemachine.Action
	note           Note
	needsFinalizer bool
	events         []statemachine.Event
	wake           requeue.Result
}

// node is one desired child.
type node struct {
	*Child
	desired
	key Key
	// live is nil if no object has the name.
	live *Object

	progress progress
	// reason and why explain a child that is not ready.
	reason, why string
	// blocker is the child that it waits for, or nil.
	blocker *node
}

// progress says how far a child has come.
type progress uint8

const (
	unjudged progress = iota
	beingJudged
	// stuck needs a person's help, and waiting needs only time.
	stuck
	waiting
	// changing has an action in this plan.
	changing
	// The rest are as desired.
	failed
	notReady
	ready
)

func (n *node) isAsDesired() bool { return n.progress >= failed }

func (n *node) needsHelp() bool {
	return n.progress == stuck || n.progress == failed || n.blocker != nil && n.blocker.needsHelp()
}

func (n *node) set(to progress, reason, why string) { n.progress, n.reason, n.why = to, reason, why }

// list makes a node for each desired child.
func (p *planner) list(desired []Child) {
	p.live, p.byKey = make(map[Key]*Object, len(p.Objects)), make(map[Key]*node, len(p.Objects))
	for i := range p.Objects {
		p.live[p.Objects[i].key] = &p.Objects[i]
	}
	p.answers = map[groupQuestion]*node{}
	p.setbacks = make(map[Key]*Setback, len(p.Setbacks))
	for i := range p.Setbacks {
		p.setbacks[p.Setbacks[i].Key] = &p.Setbacks[i]
	}
	for i := range desired {
		desired[i].each(p.add)
	}
	p.checkRecordsFit()
}

func (p *planner) add(c *Child) {
	kind, key, err := p.identify(c)
	if err != nil {
		p.invalid = append(p.invalid, err.Error())
		return
	}
	if twin := p.byKey[key]; twin != nil {
		p.reject(twin, errors.New("it is listed twice"))
		return
	}
	n := &node{Child: c, desired: desired{kind: kind}, key: key, live: p.live[key]}
	p.nodes, p.byKey[key] = append(p.nodes, n), n
	if c.form == step || c.form == scheduled && c.cron == "" {
		return // There is nothing to write.
	}
	if err := n.prepare(&p.Owner); err != nil {
		p.reject(n, err)
	}
}

func (p *planner) reject(n *node, err error) {
	n.set(stuck, ReasonInvalid, err.Error())
	p.invalid = append(p.invalid, p.title(n.key)+": "+err.Error())
}

// checkRecordsFit refuses to make what could not be recorded afterwards.
func (p *planner) checkRecordsFit() {
	const perEntry, perFiring = len(`"",`), len(everyPrefix + "@2030-01-01T00:00:00Z")
	size := 0
	for _, entry := range p.Records {
		size += len(entry) + perEntry
	}
	for _, n := range p.nodes {
		if n.form == applied || p.Records.has(p.entryOf(n.key)) {
			continue
		}
		size += len(p.entryOf(n.key)) + perEntry
		if n.form == scheduled {
			size += perFiring
		}
		if size > maxRecordBytes {
			p.reject(n, fmt.Errorf("the records of Once, Step and Every would pass their limit of %d bytes", maxRecordBytes))
		}
	}
}

func (p *planner) change(n *node, action statemachine.Action, why string) {
	p.changes = append(p.changes, action)
	n.set(changing, ReasonProgressing, why)
}
