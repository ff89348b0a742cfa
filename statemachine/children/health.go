package children

import (
	"fmt"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// This file says whether a child is ready. It follows the rules of kstatus (kubernetes-sigs/cli-utils),
// but a Job is ready only once it is complete.

// health is ready, notReady or failed, and the reason for people.
type health struct {
	progress progress
	why      string
}

func notYet(format string, args ...any) health { return health{notReady, fmt.Sprintf(format, args...)} }

func (n *node) judgeHealth() {
	h := health{progress: ready}
	if !n.readyAtOnce {
		h = healthOf(n.kind, n.live.Object, n.readyWhen)
	}
	if h.progress == ready && !n.readyAtOnce && n.isStillGrowing() {
		h = notYet("its volume has yet to grow")
	}
	reason := family.ReasonProgressing
	if h.progress == failed {
		reason = family.ReasonChildFailed
	}
	n.set(h.progress, reason, h.why)
}

// isStillGrowing reports whether the child is a claim whose volume is smaller than we have asked for.
func (n *node) isStillGrowing() bool {
	if !isClaim(n.key) || n.form != applied {
		return false
	}
	return isSmaller(tree.At[any](n.live.Content, "status", "capacity", "storage"), claimSize.Get(n.content))
}

// status is an object's status, beside its spec and generation.
type status struct {
	fields, spec tree.Map
	generation   int64
}

func statusOf(o *family.Object) status {
	return status{
		fields:     tree.At[tree.Map](o.Content, "status"),
		spec:       tree.At[tree.Map](o.Content, "spec"),
		generation: tree.At[int64](o.Content, "metadata", "generation"),
	}
}

func (s status) count(field string) int64 { return tree.At[int64](s.fields, field) }

// condition returns nil for one that is absent.
func (s status) condition(conditionType string) tree.Map {
	for _, item := range tree.At[[]any](s.fields, "conditions") {
		if c, _ := item.(tree.Map); c["type"] == conditionType {
			return c
		}
	}
	return nil
}

func (s status) isTrue(conditionType string) bool {
	return s.condition(conditionType)["status"] == "True"
}

func (s status) explain(conditionType string) string {
	c := s.condition(conditionType)
	if c == nil {
		return "it has no condition " + conditionType + " yet"
	}
	why := fmt.Sprint(conditionType, " is ", c["status"])
	for _, field := range []string{"reason", "message"} {
		if detail := tree.At[string](c, field); detail != "" {
			why += ": " + text.Cut(detail, 500)
		}
	}
	return why
}

func (s status) wantedReplicas() int64 {
	if replicas, isSet := s.spec["replicas"].(int64); isSet {
		return replicas
	}
	return 1
}

var notSeenYet = health{notReady, "its controller has not seen the latest change"}

func healthOf(kind *family.Kind, o *family.Object, readyWhen string) health {
	s := statusOf(o)
	key := o.Key()
	// A workload's controller always reports the generation, so a missing one means that it has not looked yet.
	seen, isReported := s.fields["observedGeneration"].(int64)
	isWorkload := key.Group == "apps" && key.Kind != "ControllerRevision"
	if (isReported || isWorkload) && seen != s.generation {
		return notSeenYet
	}
	if name := outdatedContainer(o); name != "" {
		return notYet("its container %s still runs the old image", name)
	}
	if readyWhen != "" {
		return s.byCondition(readyWhen)
	}
	if o.NoStatus {
		return notYet("it has no status yet; if nothing ever writes one, give the child the option ReadyAtOnce")
	}
	switch key.GroupKind().String() {
	case "Deployment.apps":
		return s.ofDeployment()
	case "StatefulSet.apps":
		return s.ofStatefulSet()
	case "DaemonSet.apps":
		return s.reaches(s.count("desiredNumberScheduled"), "updatedNumberScheduled", "numberAvailable")
	case "ReplicaSet.apps":
		return s.reaches(s.wantedReplicas(), "availableReplicas")
	case "Job.batch":
		return s.ofJob()
	case "Pod":
		return s.ofPod()
	case "PersistentVolumeClaim":
		if s.fields["phase"] != "Bound" {
			return notYet("it is not bound")
		}
	case "CustomResourceDefinition.apiextensions.k8s.io":
		return s.byCondition("Established")
	}
	return s.byUsualConditions(kind.HasConditions)
}

var countWords = map[string]string{
	"updatedReplicas": "updated", "readyReplicas": "ready", "availableReplicas": "available",
	"updatedNumberScheduled": "updated", "numberAvailable": "available",
}

// reaches requires each of the counts to be as wanted, and no pod to be left over.
func (s status) reaches(wanted int64, counts ...string) health {
	for _, field := range counts {
		if s.count(field) < wanted {
			return notYet("%d of %d replicas are %s", s.count(field), wanted, countWords[field])
		}
	}
	if surplus := s.count("replicas") - wanted; surplus > 0 {
		return notYet("%d old replicas have yet to go", surplus)
	}
	return health{progress: ready}
}

func (s status) ofDeployment() health {
	if s.condition("Progressing")["reason"] == "ProgressDeadlineExceeded" {
		return health{failed, s.explain("Progressing")}
	}
	return s.reaches(s.wantedReplicas(), "updatedReplicas", "readyReplicas", "availableReplicas")
}

func (s status) ofStatefulSet() health {
	wanted := s.wantedReplicas()
	h := s.reaches(wanted, "readyReplicas")
	if h.progress != ready || tree.At[string](s.spec, "updateStrategy", "type") == "OnDelete" {
		return h
	}
	partition := tree.At[int64](s.spec, "updateStrategy", "rollingUpdate", "partition")
	if toUpdate := wanted - partition; s.count("updatedReplicas") < toUpdate {
		return notYet("%d of %d replicas are updated", s.count("updatedReplicas"), toUpdate)
	}
	return h
}

func (s status) ofJob() health {
	switch {
	case s.isTrue("Complete"):
		return health{progress: ready}
	case s.isTrue("Failed"):
		return health{failed, s.explain("Failed")}
	}
	return notYet("it is not complete")
}

func (s status) ofPod() health {
	switch s.fields["phase"] {
	case "Succeeded":
		return health{progress: ready}
	case "Failed":
		return health{failed, "it has failed"}
	}
	return s.byCondition(conditions.Ready)
}

func (s status) byUsualConditions(expected bool) health {
	switch {
	case s.hasOnlyOldConditions():
		return notSeenYet
	case s.isTrue(conditions.Stalled):
		return health{failed, s.explain(conditions.Stalled)}
	case s.isTrue(conditions.Reconciling):
		return health{notReady, s.explain(conditions.Reconciling)}
	case s.condition(conditions.Ready) != nil:
		return s.byCondition(conditions.Ready)
	case expected && s.fields["conditions"] == nil:
		return notYet("it has no conditions yet")
	}
	return health{progress: ready}
}

// hasOnlyOldConditions reports whether some conditions name a generation, and none names the present one.
func (s status) hasOnlyOldConditions() bool {
	var newest int64
	for _, item := range tree.At[[]any](s.fields, "conditions") {
		c, _ := item.(tree.Map)
		newest = max(newest, tree.At[int64](c, "observedGeneration"))
	}
	return newest != 0 && newest < s.generation
}

func (s status) byCondition(conditionType string) health {
	if !s.isTrue(conditionType) {
		return health{notReady, s.explain(conditionType)}
	}
	if seen := tree.At[int64](s.condition(conditionType), "observedGeneration"); seen != 0 && seen != s.generation {
		return notSeenYet
	}
	return health{progress: ready}
}
