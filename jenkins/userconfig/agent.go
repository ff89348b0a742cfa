package userconfig

import (
	"fmt"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/children"
)

// Agent runs the builds of the seeds. It is a node in Jenkins, a Secret with that node's login, and a Deployment.
// The machine makes it when a seed needs a build, and removes it with the last seed.
type Agent struct {
	// Label and Executors are the node's. The host must pin each seed's job to the label.
	Label     string `json:"label"`
	Executors int    `json:"executors"`
	// Secret is a keyed digest of the Secret that [DefineAgent] writes. It is empty unless that exists and is the
	// resource's own.
	Secret string `json:"secret,omitempty"`
	// Deployment is the desired one. It may be nil while there is no seed, or beside Invalid.
	Deployment *appsv1.Deployment `json:"deployment,omitempty"`
	// Invalid, if not empty, says why the spec gives no Deployment.
	Invalid string `json:"invalid,omitempty"`
	// Children is from adapter.Children, which also performs the actions on the Deployment.
	Children children.Observed `json:"children"`
}

// AgentNode is the record of a [DefineAgent] that has succeeded. The zero value means none.
type AgentNode struct {
	Basis string `json:"basis"`
	// Secret is Agent.Secret as it was afterwards.
	Secret string `json:"secret"`
}

// agentKey is the key of the agent's failures.
const agentKey = "Agent"

// agentBasis covers all after which the node must be defined again. Configuration as code can replace Jenkins' nodes,
// so that includes the YAML files, and whether they have been applied yet.
func (v *view) agentBasis() string {
	o := &v.Observed
	parts := []string{o.Agent.Label, strconv.Itoa(o.Agent.Executors), strconv.FormatBool(v.nextFile(StepCasC) == nil)}
	for _, f := range o.CasC.files(StepCasC, "") {
		parts = append(parts, f.item().input())
	}
	return digest(parts...)
}

// agentInput is what a failure to define or remove the agent depends on.
func (v *view) agentInput() string {
	return digest(v.agentBasis(), strconv.FormatBool(len(v.Observed.Seeds) > 0))
}

func (v *view) noteAgent(o statemachine.Outcome) {
	if v.Observed.Agent == nil || !v.attempted(agentKey, v.agentInput(), o) {
		return
	}
	v.Records.Pod.Agent = AgentNode{}
	if a, ok := o.Action.(DefineAgent); ok {
		v.Records.Pod.Agent = AgentNode{Basis: a.Basis, Secret: v.Observed.Agent.Secret}
	}
}

// agentStage is done when builds may start, or when there is no seed and nothing is left of the agent.
func (v *view) agentStage() stage {
	agent, pod := v.Observed.Agent, &v.Records.Pod
	switch {
	case agent == nil:
		return finished("NoAgent", "")
	case len(v.Observed.Seeds) == 0:
		return v.removeAgent()
	case pod.Agent == AgentNode{} && v.allSeeded():
		// They were built some other way, as under an earlier release, so this pod needs no agent yet.
		return finished("NoAgent", "")
	case agent.Secret == "" || pod.Agent != AgentNode{Basis: v.agentBasis(), Secret: agent.Secret}:
		return v.attempt(agentKey, DefineAgent{pod.UID, agent.Label, agent.Executors, v.agentBasis()})
	}
	// The agent reads its login only when it starts, and a new pod of Jenkins has another.
	return stageOf(children.Plan(agent.Children, children.Apply(agent.Deployment, children.RollsWith(children.Value(agent.Secret)))))
}

func (v *view) allSeeded() bool {
	current := v.Records.Pod.current()
	return !slices.ContainsFunc(v.Observed.Seeds, func(seed Seed) bool { return !current[seed.item()] })
}

func (v *view) removeAgent() stage {
	agent, pod := v.Observed.Agent, &v.Records.Pod
	s := stageOf(children.Plan(agent.Children))
	switch {
	case len(s.aside) > 0:
		s.Finding = statemachine.No(reasonPending, "the seeds' agent is being removed")
	case agent.Secret != "" || pod.Agent != AgentNode{}:
		s = v.attempt(agentKey, RemoveAgent{pod.UID})
	}
	return s
}

func stageOf(plan children.Planned) stage {
	d := plan.Decision(nil)
	s := stage{Finding: statemachine.Yes("AgentReady", ""), aside: d.Actions, events: d.Events, wake: d.Result}
	ready, _ := conditions.Get(d.Conditions, conditions.Ready)
	message := text.Cut("the seeds' agent: "+ready.Message, 1024)
	switch d.State {
	case children.StateReady:
	case children.StateStalled:
		s.Finding = statemachine.No(reasonAgentFailed, fmt.Sprintf("%s (%s)", message, ready.Reason))
	default:
		s.Finding = statemachine.No(reasonAgentNotReady, message)
	}
	return s
}
