package children

import (
	"errors"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/requeue"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// Plan compares the desired children with the observed ones. Any other child that this controller has made
// for the owner is pruned, so list all of them in one call. A decision that returns before it plans
// changes no child.
//
// A child that is listed wrongly stalls the owner and stops all pruning; the other children go on. For an
// owner that is being deleted, the plan only lets go of the children that are retained, and removes those
// that the garbage collector would miss.
func Plan(observed Observed, desired ...Child) Planned {
	p := &planner{Observed: observed}
	p.Records = family.Sorted(p.Records)
	switch {
	case p.Controller == "" || p.Owner.UID == "":
		p.invalid = []string{"the children were not observed: Observed has no controller or no owner"}
	case p.Owner.Deleting:
		p.listRemotes()
		p.pairWithObserved()
		p.planDeletion()
	default:
		p.listRemotes()
		p.list(desired)
		p.addReadRemotes()
		p.pairWithObserved()
		p.shareOutRoom()
		p.forgetRemakes()
		for _, n := range p.nodes {
			p.judge(n)
		}
		p.rollMembers()
		p.forget()
		p.prune()
		p.pruneRemotes()
		p.finishRemotes()
		p.mendMarks()
		p.reportLeftovers()
		p.reportSchedules()
		p.recordKinds()
	}
	return p.conclude()
}

// planner is a plan under way.
type planner struct {
	Observed
	// nodes holds the desired children. Those that are objects are also in byKey, and the others in steps.
	nodes []*node
	byKey map[family.Key]*node
	steps map[family.ID]*node
	// objects holds the observed objects, and live finds them.
	objects  []seen
	live     map[family.Key]*seen
	setbacks map[setbackKey]*family.Setback
	// remotes has one for each driver, in the order of their declaration.
	remotes []*remote

	order order
	data  dataSurvey
	// runs holds the runs of each schedule, and failedSchedules explains those whose last run has failed.
	runs            map[family.Key][]run
	failedSchedules []string

	keepsRecords bool
	// room is how many more bytes the records may take. searched counts the entries that takeRoom has looked at.
	room, searched int

	// invalid says what is wrong with the list of children, and asides what else has no say in Ready.
	invalid, asides []string
	// changes holds the actions, each of which may fail by itself.
	changes         []statemachine.Action
	note, quietNote family.Note
	needsFinalizer  bool
	conditions      []metav1.Condition
	events          []statemachine.Event
	wake            requeue.Result
}

// seen is one observed object.
type seen struct {
	*family.Object
	standing standing
	// node is nil if the object is not listed by its name.
	node *node
	// isInHistory means that it is a run that its schedule keeps. hasEndedByItsOptions means that it has
	// ended by the rules of that schedule, which may have ReadyWhen or ReadyAtOnce.
	isInHistory, hasEndedByItsOptions bool
	// hasAction means that the plan writes, marks or deletes it already.
	hasAction bool
	// patch is to go into its next mark, and warning to be sent with that.
	patch   tree.Map
	warning string
}

func (o *seen) removal() family.Remove {
	return family.Remove{Key: o.Key(), Version: o.Version, UID: o.UID}
}

// node is one child that the decision lists, or one that holds up the deletion of its owner.
type node struct {
	*Child
	desired
	// key is zero for a step.
	key family.Key
	// live is nil if no object has the name.
	live   *seen
	digest string
	// recordedKeys are the generated keys that the records hold for a Secret of Apply.
	recordedKeys []string
	// plainInputs is a Job's digest for RollsWith, without the Secrets.
	plainInputs string
	// hasRoom means that the child may get a new entry in the records.
	hasRoom bool
	// isBeingRecorded means that a schedule's entry is about to change. Its runs stay until it has.
	isBeingRecorded bool
	// waitsToShrink means that a RollingSet is planned with more replicas than the decision has described.
	waitsToShrink bool

	progress progress
	// reason and why explain a child that is not ready.
	reason, why string
	// waitsForHelp means that a child that it waits for needs a person's help.
	waitsForHelp bool
	place

	// drift, newKeys and isRemade say why the child is written, and write is that action.
	drift    tree.Path
	newKeys  []string
	isRemade bool
	write    *family.Write
}

// progress says how far a child has come.
type progress uint8

const (
	unjudged progress = iota
	beingJudged
	// stuck needs a person's help, and waiting needs only time.
	stuck
	waiting
	// pending cannot be judged until a remote has answered.
	pending
	// changing has an action in this plan.
	changing
	// The rest are as desired.
	failed
	notReady
	ready
)

func (n *node) isAsDesired() bool { return n.progress >= failed }

func (n *node) needsHelp() bool { return n.progress == stuck || n.progress == failed || n.waitsForHelp }

func (n *node) set(to progress, reason, why string) {
	n.progress = to
	n.reason = reason
	n.why = why
}

// list makes a node for each desired child.
func (p *planner) list(desired []Child) {
	p.byKey = make(map[family.Key]*node, len(p.Objects))
	for i := range desired {
		desired[i].each(p.add)
	}
}

// pairWithObserved gives each node the object of its name.
func (p *planner) pairWithObserved() {
	p.objects = make([]seen, len(p.Objects))
	p.live = make(map[family.Key]*seen, len(p.Objects))
	for i := range p.Objects {
		o := &p.objects[i]
		o.Object = &p.Objects[i]
		if n := p.byKey[o.Key()]; n != nil && n.form != scheduled {
			o.node = n
			n.live = o
		}
		o.standing = p.standingOf(o.Object, o.node != nil)
		p.live[o.Key()] = o
	}
	p.setbacks = make(map[setbackKey]*family.Setback, len(p.Setbacks))
	for i := range p.Setbacks {
		setback := &p.Setbacks[i]
		p.setbacks[setbackKey{setback.Key, setback.ID}] = setback
	}
}

func (p *planner) add(c *Child) {
	switch c.form {
	case step:
		p.addStep(c)
	case outside:
		p.addRemote(c)
	default:
		p.addObject(c)
	}
}

func (p *planner) addObject(c *Child) {
	kind, key, err := p.identify(c)
	if err != nil {
		p.invalid = append(p.invalid, err.Error())
		return
	}
	if twin := p.byKey[key]; twin != nil {
		p.reject(twin, errListedTwice)
		return
	}
	n := &node{Child: c, desired: desired{kind: kind}, key: key}
	p.nodes = append(p.nodes, n)
	p.byKey[key] = n
	if isSecret(key) && c.form == applied {
		n.recordedKeys = p.generatedKeysInRecords(key)
	}
	if c.form == scheduled && c.cron == "" {
		return // There is nothing to write.
	}
	if err := n.prepare(&p.Owner); err != nil {
		p.reject(n, err)
		return
	}
	p.takeValuesOfRemotes(n)
}

var errListedTwice = errors.New("it is listed twice")

func (p *planner) addStep(c *Child) {
	id := c.runStep().id()
	switch {
	case c.name == "":
		p.invalid = append(p.invalid, "a step has no name")
	case p.steps[id] != nil:
		p.reject(p.steps[id], errListedTwice)
	default:
		if p.steps == nil {
			p.steps = map[family.ID]*node{}
		}
		p.steps[id] = &node{Child: c}
		p.nodes = append(p.nodes, p.steps[id])
	}
}

// nameOf names a child for people.
func (p *planner) nameOf(n *node) string {
	if n.form == step {
		return "the step " + n.name
	}
	return p.title(n.key)
}

func (p *planner) reject(n *node, err error) {
	n.set(stuck, family.ReasonInvalid, err.Error())
	p.invalid = append(p.invalid, p.nameOf(n)+": "+err.Error())
}

func (p *planner) change(n *node, action statemachine.Action, why string) {
	p.changes = append(p.changes, action)
	n.set(changing, family.ReasonProgressing, why)
	if n.live != nil {
		n.live.hasAction = true
	}
}

func (p *planner) warn(reason, message string) {
	p.events = append(p.events, statemachine.Event{Warning: true, Reason: reason, Message: message})
}
