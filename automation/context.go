package automation

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

const defaultViolationsLimit = 1000

// Evidence is what must be read, beyond the root policy, to describe a violation.
type Evidence struct {
	// Hub is the hub cluster's base domain, or empty if it has none.
	Hub string `json:"hub,omitempty"`
	// HubForbidden means that permission to read the domain is lacking. The launch goes ahead with a
	// warning. Any other failure to read must fail the query.
	HubForbidden bool `json:"hubForbidden,omitempty"`
	// Copies holds the status of each target's copy of the policy, by cluster name. A target may lack one.
	// They must be read after the root policy and past every cache, or they may not show the violation yet.
	Copies map[string]Copy `json:"copies,omitempty"`
}

// Copy is the status of a replicated policy. Make one by decoding the JSON of that policy's field "status".
type Copy struct{ copyStatus }

// copyStatus is the part of that status which a job is told of.
type copyStatus struct {
	Compliant string   `json:"compliant,omitempty"`
	Details   []detail `json:"details,omitempty"`
}

// detail is the compliance of one of a policy's templates.
type detail struct {
	Compliant string `json:"compliant"`
	// History has the newest item first.
	History []historyItem `json:"history"`
}

// historyItem is one report on a template. The managed cluster writes its text.
type historyItem struct {
	// LastTimestamp is nil if the report has none.
	LastTimestamp *string `json:"lastTimestamp"`
	Message       string  `json:"message,omitempty"`
}

// Context is the violation context: the six variables that every job gets. Make one with [NewContext].
type Context struct{ variables variables }

// variables is a Context as a playbook sees it.
type variables struct {
	TargetClusters  []string `json:"target_clusters"`
	PolicyName      string   `json:"policy_name"`
	PolicyNamespace string   `json:"policy_namespace"`
	HubCluster      string   `json:"hub_cluster"`
	PolicySets      []string `json:"policy_sets"`
	// PolicyViolations is by cluster name, and nil when it has no members.
	PolicyViolations map[string]violation `json:"policy_violations"`
}

// violation is the record of one cluster.
type violation struct {
	Compliant string `json:"compliant"`
	// Message is the newest of the first violated template that has any history, or else the newest
	// of the first template.
	Message string   `json:"violation_message"`
	Details []detail `json:"details"`
}

// NewContext describes the targets' violations of the automation's policy. The targets come out
// sorted and unique, and are never cut. The first of them that have a copy get a record, up to the
// automation's ViolationsLimit. A copy that has recovered in the meantime is described as it was at
// its last violation. The result shares no memory with the arguments.
func NewContext(a Automation, policy Policy, targets []string, evidence Evidence) Context {
	c := variables{
		TargetClusters:  append([]string{}, targets...),
		PolicyName:      a.PolicyRef,
		PolicyNamespace: a.Namespace,
		HubCluster:      evidence.Hub,
		PolicySets:      []string{},
	}
	slices.Sort(c.TargetClusters)
	c.TargetClusters = slices.Compact(c.TargetClusters)

	seen := map[string]bool{"": true}
	for _, set := range policy.Sets {
		if !seen[set] {
			seen[set] = true
			c.PolicySets = append(c.PolicySets, set)
		}
	}

	limit := a.violationsLimit()
	for _, cluster := range c.TargetClusters {
		status, ok := evidence.Copies[cluster]
		if ok {
			status, ok = status.asViolated()
		}
		if !ok {
			continue
		}
		if c.PolicyViolations == nil {
			c.PolicyViolations = map[string]violation{}
		}
		c.PolicyViolations[cluster] = status.violation()
		if int64(len(c.PolicyViolations)) == limit {
			break
		}
	}
	return Context{c}
}

func (a *Automation) violationsLimit() int64 {
	return ptr.Deref(a.ViolationsLimit, defaultViolationsLimit)
}

// asViolated returns the copy as it was at its last violation, and false if it no longer tells of one.
//
// The root policy follows its copies with a delay, so a target's copy may already say Compliant. The
// template that was violated last is then wound back to that report, whose text starts with its verdict.
func (c Copy) asViolated() (Copy, bool) {
	if c.Compliant == nonCompliant || c.Compliant == "" {
		return c, true
	}
	isViolation := func(item historyItem) bool { return strings.HasPrefix(item.Message, nonCompliant) }
	template := -1
	newest := ""
	var history []historyItem
	for i, d := range c.Details {
		start := slices.IndexFunc(d.History, isViolation)
		if start < 0 {
			continue
		}
		// Kubernetes writes these times in UTC, so they sort as text.
		at := ptr.Deref(d.History[start].LastTimestamp, "")
		if template < 0 || at > newest {
			template = i
			newest = at
			history = d.History[start:]
		}
	}
	if template < 0 {
		return Copy{}, false
	}
	violated := Copy{copyStatus{Compliant: nonCompliant, Details: slices.Clone(c.Details)}}
	violated.Details[template] = detail{Compliant: nonCompliant, History: history}
	return violated, true
}

// violation returns the cluster's record, which shares no memory with the copy.
func (c Copy) violation() violation {
	v := violation{Compliant: c.Compliant}
	for _, d := range c.Details {
		copied := detail{Compliant: d.Compliant, History: slices.Grow([]historyItem(nil), len(d.History))}
		for _, item := range d.History {
			if item.LastTimestamp != nil {
				item.LastTimestamp = ptr.To(*item.LastTimestamp)
			}
			copied.History = append(copied.History, item)
		}
		v.Details = append(v.Details, copied)
	}
	v.Message = c.message()
	return v
}

// message returns the text that violation.Message describes, or "" if there is none.
func (c Copy) message() string {
	for _, template := range c.Details {
		if template.Compliant == nonCompliant && len(template.History) > 0 {
			return template.History[0].Message
		}
	}
	if len(c.Details) > 0 && len(c.Details[0].History) > 0 {
		return c.Details[0].History[0].Message
	}
	return ""
}
