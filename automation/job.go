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
	"k8s.io/utils/ptr"

	"github.com/settle/settle/statemachine"
)

// A job's annotations are a stored format.
const (
	nameAnnotation   = statemachine.KeyPrefix + "automation-name"
	uidAnnotation    = statemachine.KeyPrefix + "automation-uid"
	kindAnnotation   = statemachine.KeyPrefix + "launch-kind"
	numberAnnotation = statemachine.KeyPrefix + "launch-number"
	timeAnnotation   = statemachine.KeyPrefix + "launch-time"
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
// the user's, unchanged, with the context's six on top. It has no finalizer: the machine adds the one that
// it later removes. Its JSON takes at most 1 MiB, and omitted says what that cost, or is empty if it cost nothing.
//
// An error names the value of the automation that no job can be made from, or says that the job is
// too large even without records.
func NewJob(a Automation, kind Kind, number int64, c Context, now time.Time) (job AnsibleJob, omitted string, err error) {
	if !slices.Contains(kinds(), kind) {
		return AnsibleJob{}, "", fmt.Errorf("%q is not a kind of launch", kind)
	}
	vars, err := a.definition()
	if err != nil {
		return AnsibleJob{}, "", err
	}
	job = AnsibleJob{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: a.Namespace,
			Name:      a.jobName(kind, number),
			Labels:    a.JobLabels(),
			Annotations: map[string]string{
				generationAnnotation: strconv.FormatInt(a.Generation, 10),
				versionAnnotation:    a.ResourceVersion,
				nameAnnotation:       a.Name,
				uidAnnotation:        string(a.UID),
				kindAnnotation:       string(kind),
				numberAnnotation:     strconv.FormatInt(number, 10),
				timeAnnotation:       stamp(now),
			},
			OwnerReferences: []metav1.OwnerReference{controllerRef(automationGVK(), a.Name, a.UID)},
		},
		Spec: JobSpec{Template: a.Template, Secret: a.Secret, TTL: ptr.Deref(a.JobTTL, defaultJobTTL)},
	}
	job.SetGroupVersionKind(jobGVK())
	omitted, err = job.setVariables(vars, c.variables)
	if err != nil {
		return AnsibleJob{}, "", err
	}
	return job, omitted, nil
}

// JobLabels returns the labels that select the automation's jobs, also those of the original
// controller. A name of more than 63 characters is cut, and ends in a hash.
func (a Automation) JobLabels() map[string]string {
	const hashDigits = 10 // a stored format
	return map[string]string{nameLabel: statemachine.LabelValue(a.Name, hashDigits)}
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
	if len(bytes.TrimSpace(a.ExtraVars)) == 0 {
		return nil, nil
	}
	var vars map[string]json.RawMessage
	if err := json.Unmarshal(a.ExtraVars, &vars); err != nil {
		// The decoder's error is left out, since it may quote a variable.
		return nil, errors.New("spec.automationDef.extra_vars is not an object")
	}
	return vars, nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
