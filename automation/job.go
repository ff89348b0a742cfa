package automation

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/automation/internal/wire"
	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/statemachine"
)

// Finalizer is the hold on a job. It keeps the name taken, even if the job is deleted, until no
// pass can still be about to create that job.
const Finalizer = own.Prefix + "launch-record"

// A job's annotations are a stored format.
const (
	nameAnnotation   = own.Prefix + "automation-name"
	uidAnnotation    = own.Prefix + "automation-uid"
	kindAnnotation   = own.Prefix + "launch-kind"
	numberAnnotation = own.Prefix + "launch-number"
	timeAnnotation   = own.Prefix + "launch-time"
)

const defaultJobTTL = 86400

// Kind says what triggered a launch. Each kind numbers its launches from 1.
type Kind string

// The kinds of launch.
const (
	KindOnce       Kind = "once"
	KindEveryEvent Kind = "everyEvent"
	KindManual     Kind = "manual"
)

func kinds() []Kind { return []Kind{KindManual, KindOnce, KindEveryEvent} }

// AnsibleJob is the object that the AWX resource operator runs. Its JSON is that of the API.
type AnsibleJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              JobSpec `json:"spec,omitzero"`
}

// JobSpec is the part of an AnsibleJob's spec that an automation sets.
type JobSpec struct {
	Template string `json:"job_template_name"`
	Secret   string `json:"tower_auth_secret"`
	// TTL is the seconds for which the finished runner is kept. The AnsibleJob itself never expires.
	TTL int64 `json:"job_ttl"`
	// ExtraVars is a JSON object. Decode it with exact integers, as Unstructured does.
	ExtraVars json.RawMessage `json:"extra_vars,omitempty"`
}

// NewJob builds the job for the automation's launch of that kind and number, made at now.
//
// Its name depends only on the automation's name and UID, the kind and the number. Its variables are
// the user's, unchanged, with the context's six on top. Its JSON takes at most 1 MiB, and Omitted
// says what that cost. It has no finalizer: the machine adds the one that it later removes.
//
// An error names the value of the automation that no job can be made from, or says that the job is
// too large even without records.
func NewJob(a Automation, kind Kind, number int64, c Context, now time.Time) (AnsibleJob, Omitted, error) {
	if !slices.Contains(kinds(), kind) {
		return AnsibleJob{}, Omitted{}, fmt.Errorf("%q is not a kind of launch", kind)
	}
	vars, err := a.definition()
	if err != nil {
		return AnsibleJob{}, Omitted{}, err
	}
	job := AnsibleJob{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: a.Namespace,
			Name:      a.jobName(kind, number),
			Labels:    map[string]string{wire.NameLabel: names.Label(a.Name, wire.LabelDigits)},
			Annotations: map[string]string{
				wire.GenerationAnnotation: strconv.FormatInt(a.Generation, 10),
				wire.VersionAnnotation:    a.ResourceVersion,
				nameAnnotation:            a.Name,
				uidAnnotation:             string(a.UID),
				kindAnnotation:            string(kind),
				numberAnnotation:          strconv.FormatInt(number, 10),
				timeAnnotation:            stamp(now),
			},
			OwnerReferences: []metav1.OwnerReference{controllerRef(wire.Automation(), a.Name, a.UID)},
		},
		Spec: JobSpec{Template: a.Template, Secret: a.Secret, TTL: ptr.Deref(a.JobTTL, defaultJobTTL)},
	}
	job.SetGroupVersionKind(wire.Job())
	omitted, err := job.setVariables(vars, c)
	if err != nil {
		return AnsibleJob{}, Omitted{}, err
	}
	return job, omitted, nil
}

func (a *Automation) jobName(kind Kind, number int64) string {
	return statemachine.DeriveName(a.Name, string(kind), string(a.UID), string(kind), strconv.FormatInt(number, 10))
}

// definition checks what a job is made from, and returns the user's variables.
func (a *Automation) definition() (map[string]json.RawMessage, error) {
	switch {
	case a.Template == "":
		return nil, errors.New("spec.automationDef.name is empty")
	case a.Secret == "":
		return nil, errors.New("spec.automationDef.secret is empty")
	case ptr.Deref(a.JobTTL, 0) < 0:
		return nil, errors.New("spec.automationDef.jobTtl is negative")
	case a.violationsLimit() < 0:
		return nil, errors.New("spec.automationDef.policyViolationsLimit is negative")
	}
	var vars map[string]json.RawMessage
	// The decoder's error is left out, since it may quote a variable.
	if len(bytes.TrimSpace(a.ExtraVars)) > 0 && json.Unmarshal(a.ExtraVars, &vars) != nil {
		return nil, errors.New("spec.automationDef.extra_vars is not an object")
	}
	return vars, nil
}

func controllerRef(kind schema.GroupVersionKind, name string, uid types.UID) metav1.OwnerReference {
	return *metav1.NewControllerRef(&metav1.ObjectMeta{Name: name, UID: uid}, kind)
}

func refersTo(ref metav1.OwnerReference, kind schema.GroupVersionKind) bool {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind() == kind.GroupKind()
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// OwnerOf returns the name and UID of the automation that a job was launched for, or two empty
// values. It goes by the annotations of [NewJob], which outlive an owner reference, and without them
// by the owner references.
func OwnerOf(job metav1.Object) (name string, uid types.UID) {
	if notes := job.GetAnnotations(); notes[nameAnnotation] != "" {
		return notes[nameAnnotation], types.UID(notes[uidAnnotation])
	}
	for _, ref := range job.GetOwnerReferences() {
		if refersTo(ref, wire.Automation()) {
			return ref.Name, ref.UID
		}
	}
	return "", ""
}

// HasJobForGeneration reports whether one of the jobs was launched at that generation of its
// automation. Pass the jobs of one automation. A job that does not say matches no generation.
func HasJobForGeneration(jobs []AnsibleJob, generation int64) bool {
	return hasJob(jobs, wire.GenerationAnnotation, strconv.FormatInt(generation, 10))
}

// HasJobForResourceVersion is [HasJobForGeneration] for a resource version. An empty one matches no job.
func HasJobForResourceVersion(jobs []AnsibleJob, version string) bool {
	return version != "" && hasJob(jobs, wire.VersionAnnotation, version)
}

func hasJob(jobs []AnsibleJob, key, value string) bool {
	return slices.ContainsFunc(jobs, func(j AnsibleJob) bool { return j.Annotations[key] == value })
}
