package children

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file deals with After, AfterReady and RollsWith.

// order holds the answers about groups, since each of a thousand children may come after the same thousand others.
type order struct {
	hurdles map[groupQuestion]hurdle
	digests map[digestQuestion]tree.ListState
	// chain lists, in the order to write them, the children that wait for nothing but other writes.
	chain []*node
}

// groupQuestion asks how far the members of a group have come.
type groupQuestion struct {
	firstMember *Child
	enough      progress
}

// digestQuestion asks what a digest becomes when a group or a list of inputs is added to it.
type digestQuestion struct {
	before      tree.ListState
	firstMember *Child
	firstInput  *PodInput
	withSecrets bool
}

// hurdle sums up the children that have not come far enough. The zero value means that there are none.
type hurdle struct {
	first *node
	// depth is the longest chain of writes among them.
	depth int
	// needsAnotherLook means that the plan must see one of them again before it goes on.
	needsAnotherLook bool
	hasSecret        bool
}

func (h hurdle) and(other hurdle) hurdle {
	return hurdle{
		first: cmp.Or(h.first, other.first), depth: max(h.depth, other.depth),
		needsAnotherLook: h.needsAnotherLook || other.needsAnotherLook, hasSecret: h.hasSecret || other.hasSecret,
	}
}

// place is where a child stands in the order.
type place struct {
	before hurdle
	// depth is its position in a chain of writes, from 1 on. It is 0 for a child that is in none.
	depth       int
	isWaitedFor bool
}

func (p *planner) judgeThoseBefore(n *node) error {
	notAsDesired, err := p.hurdleOfAll(n.after, failed)
	if err != nil {
		return err
	}
	notReady, err := p.hurdleOfAll(n.afterReady, ready)
	n.before = notAsDesired.and(notReady)
	return err
}

func (p *planner) hurdleOfAll(others []Child, enough progress) (all hurdle, _ error) {
	for i := range others {
		h, err := p.hurdleOf(&others[i], enough)
		if err != nil {
			return hurdle{}, err
		}
		all = all.and(h)
	}
	return all, nil
}

func (p *planner) hurdleOf(c *Child, enough progress) (hurdle, error) {
	if c.form == group {
		return p.hurdleOfGroup(c.members, enough)
	}
	other, err := p.nodeOf(c)
	switch {
	case err != nil:
		return hurdle{}, fmt.Errorf("it comes after a child that is not in the plan: %w", err)
	case other.progress == beingJudged:
		return hurdle{}, fmt.Errorf("it comes after %s, which closes a cycle of After", p.nameOf(other))
	}
	p.judge(other)
	if other.progress >= enough {
		return hurdle{}, nil
	}
	other.isWaitedFor = true
	return hurdle{first: other, depth: other.depth, needsAnotherLook: !p.canBeFollowedAtOnce(other, enough), hasSecret: isSecret(other.key)}, nil
}

// smallGroup is the size up to which it is cheaper to work an answer out again than to remember it.
const smallGroup = 4

func (p *planner) hurdleOfGroup(members []Child, enough progress) (hurdle, error) {
	if len(members) <= smallGroup {
		return p.hurdleOfAll(members, enough)
	}
	question := groupQuestion{&members[0], enough}
	if h, isKnown := p.order.hurdles[question]; isKnown {
		return h, nil
	}
	h, err := p.hurdleOfAll(members, enough)
	if err != nil {
		return h, err
	}
	if p.order.hurdles == nil {
		p.order.hurdles = map[groupQuestion]hurdle{}
	}
	p.order.hurdles[question] = h
	return h, nil
}

func (p *planner) nodeOf(c *Child) (*node, error) {
	if c.form == step {
		if n := p.steps[c.runStep().id()]; n != nil {
			return n, nil
		}
		return nil, errors.New("the step " + c.name)
	}
	key := family.RemoteKey(&p.Owner, c.name)
	var err error
	if c.form != outside {
		_, key, err = p.identify(c)
	}
	if err == nil && p.byKey[key] == nil {
		err = errors.New(p.title(key))
	}
	return p.byKey[key], err
}

// waitsForThoseBefore reports whether the child must wait, and says for what on the node.
func (p *planner) waitsForThoseBefore(n *node) bool {
	blocker := n.before.first
	if blocker == nil {
		return false
	}
	n.waitsForHelp = blocker.needsHelp()
	n.set(waiting, family.ReasonProgressing, "it waits for "+p.nameOf(blocker))
	// The blocker would not be named otherwise. One that only waits itself has nothing to add.
	if blocker.optional && blocker.before.first == nil {
		n.why += " (" + blocker.why + ")"
	}
	return true
}

// A plan usually writes a child only when it sees that those before it are as desired. A chain of n
// children then takes n plans, each of which looks at them all. So a long chain goes into one list of
// actions, which stops at the first that fails.

// longChain is the length from which that pays.
const longChain = 11

// canBeFollowedAtOnce reports whether a successful write is all that the child's followers wait for.
func (p *planner) canBeFollowedAtOnce(n *node, enough progress) bool {
	// The decision may have built the followers from what it has read of this child.
	wasRead := p.Reads == nil || p.Reads[n.key]
	return n.depth > 0 && enough != ready && n.form == applied && len(n.drawnKeys()) == 0 && !wasRead
}

// addToChain takes a child that is written now, or that would be if those before it were as desired.
func (p *planner) addToChain(n *node) {
	// The digest for RollsWith depends on the Secret that the server has stored.
	needsAnotherLook := n.before.needsAnotherLook || n.before.hasSecret && n.rollsWith != nil
	if n.form == scheduled || n.drift != nil || needsAnotherLook {
		return
	}
	n.depth = n.before.depth + 1
	p.order.chain = append(p.order.chain, n)
}

// chainOfWrites returns nil unless there is a long chain. Its first writes are also listed by themselves,
// so that one which fails holds back only its own followers. The pass runs each of them once.
func (p *planner) chainOfWrites() (writes statemachine.Try) {
	deepest := 0
	for _, n := range p.order.chain {
		deepest = max(deepest, n.depth)
	}
	if deepest < longChain {
		return nil
	}
	for _, n := range p.order.chain {
		switch {
		case n.write == nil:
			writes = append(writes, *p.writeOf(n))
		case n.isWaitedFor:
			writes = append(writes, *n.write)
		}
	}
	return writes
}

// addInputsDigest puts the digest for RollsWith on the pod template. The formula is a stored format.
func (p *planner) addInputsDigest(n *node) error {
	if n.inputsAt == nil {
		return nil
	}
	sum, err := p.digestOfInputs(n, true)
	if err != nil || sum == "" {
		return err
	}
	n.inputsAt.Set(n.content, sum)
	if isJob(n.key) {
		n.plainInputs, err = p.digestOfInputs(n, false)
	}
	return err
}

func (p *planner) digestOfInputs(n *node, withSecrets bool) (string, error) {
	digest := inputsDigest{tree.NewListDigest(), withSecrets}
	for _, inputs := range n.rollsWith {
		err := p.addOnce(digest, len(inputs), digestQuestion{firstInput: &inputs[0]}, func() error { return p.addInputs(digest, inputs) })
		if err != nil {
			return "", err
		}
	}
	return digest.End(), nil
}

// inputsDigest is a digest under way, which covers Secrets or passes over them.
type inputsDigest struct {
	*tree.ListDigest
	withSecrets bool
}

// addOnce calls add, unless it has added the same large group to an equal digest before.
func (p *planner) addOnce(digest inputsDigest, size int, question digestQuestion, add func() error) error {
	if size <= smallGroup {
		return add()
	}
	question.before = digest.State()
	question.withSecrets = digest.withSecrets
	if after, isKnown := p.order.digests[question]; isKnown {
		digest.Restore(after)
		return nil
	}
	if err := add(); err != nil {
		return err
	}
	if p.order.digests == nil {
		p.order.digests = map[digestQuestion]tree.ListState{}
	}
	p.order.digests[question] = digest.State()
	return nil
}

func (p *planner) addInputs(digest inputsDigest, inputs []PodInput) error {
	for _, input := range inputs {
		switch input := input.(type) {
		case Secret:
			if input.Remote != "" {
				return errors.New("RollsWith cannot take the values of a remote: give it the CopyOf that the pods read")
			}
			if input.Name != "" && digest.withSecrets {
				digest.Add(input.Digest)
			}
		case value:
			content, err := tree.Value(input.content)
			if err != nil {
				return fmt.Errorf("a Value of RollsWith: %w", err)
			}
			digest.Add(content)
		case Child:
			p.addPayloads(digest, &input)
		}
	}
	return nil
}

func (p *planner) addPayloads(digest inputsDigest, c *Child) {
	if c.form != group {
		other, _ := p.nodeOf(c) // It is among those before.
		if digest.withSecrets || !isSecret(other.key) {
			digest.Add(other.payload())
		}
	}
	if len(c.members) == 0 {
		return
	}
	_ = p.addOnce(digest, len(c.members), digestQuestion{firstMember: &c.members[0]}, func() error {
		for i := range c.members {
			p.addPayloads(digest, &c.members[i])
		}
		return nil
	})
}

// payload is what pods read of the child.
func (n *node) payload() any {
	content := n.content
	switch {
	case n.live != nil && isSecret(n.key):
		return n.live.Secret().Digest
	case n.live != nil && n.form == once:
		content = n.live.Content
	}
	return []any{content["data"], content["binaryData"], content["spec"]}
}
