package edp

import (
	"maps"
	"reflect"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

const (
	tokenAnnotation = "edp.epam.com/admin-token"
	// home holds what the CRD would prune: the conditions and the last setback.
	home adapter.Annotation[ownRecords] = own.Prefix + "lifecycle"
)

type ownRecords struct {
	Setback lifecycle.Setback `json:"setback,omitzero"`
}

type status = statemachine.Status[lifecycle.Records]

func load(u *unstructured.Unstructured) (status, error) {
	var stored struct {
		Status          statemachine.State      `json:"status"`
		Available       bool                    `json:"available"`
		AdminSecretName string                  `json:"adminSecretName"`
		JobProvisions   []lifecycle.Provisioner `json:"jobProvisions"`
		Slaves          []struct {
			Name string `json:"name"`
		} `json:"slaves"`
	}
	if err := untyped.Decode(u, "status", &stored); err != nil {
		return status{}, err
	}
	// One pass works out all that the annotation holds, so a damaged one is simply replaced.
	annotated, _ := home.Load(u)
	s := status{State: stored.Status, Conditions: annotated.Conditions, Records: lifecycle.Records{
		Available:    stored.Available,
		AdminSecret:  stored.AdminSecretName,
		TokenSecret:  u.GetAnnotations()[tokenAnnotation],
		Provisioners: stored.JobProvisions,
		Setback:      annotated.Records.Setback,
	}}
	for _, agent := range stored.Slaves {
		s.Records.Agents = append(s.Records.Agents, agent.Name)
	}
	return s, nil
}

// save sets only the status fields that differ, so that an empty list stays absent or empty as it was.
func (c *controller) save(u *unstructured.Unstructured, s status) error {
	old, err := load(u)
	if err != nil {
		return err
	}
	was, r := &old.Records, &s.Records
	fields := map[string]any{}
	if s.State != old.State || r.Available != was.Available {
		fields["status"], fields["available"] = string(s.State), r.Available
	}
	if !slices.Equal(r.Agents, was.Agents) {
		list := make([]any, len(r.Agents))
		for i, label := range r.Agents {
			list[i] = map[string]any{"name": label}
		}
		fields["slaves"] = list
	}
	if !slices.Equal(r.Provisioners, was.Provisioners) {
		list := make([]any, len(r.Provisioners))
		for i, p := range r.Provisioners {
			list[i] = map[string]any{"name": p.Name, "scope": p.Scope}
		}
		fields["jobProvisions"] = list
	}
	if len(fields) > 0 {
		fields["lastTimeUpdated"] = c.Env.Clock.Now().UTC().Format(time.RFC3339)
	}
	if r.AdminSecret != was.AdminSecret {
		fields["adminSecretName"] = r.AdminSecret
	}
	if stored, ok := u.Object["status"].(map[string]any); ok {
		maps.Copy(stored, fields)
	} else {
		u.Object["status"] = fields
	}
	if r.TokenSecret != was.TokenSecret {
		meta := metav1.ObjectMeta{Annotations: u.GetAnnotations()}
		metav1.SetMetaDataAnnotation(&meta, tokenAnnotation, r.TokenSecret)
		u.SetAnnotations(meta.Annotations)
	}
	return home.Save(u, statemachine.Status[ownRecords]{Conditions: s.Conditions, Records: ownRecords{r.Setback}})
}

// wakes drops an update of a Jenkins resource that changes only what ports report. A port that answers
// differently each time would otherwise be called again by the write of its own answer.
func wakes(e event.UpdateEvent) bool {
	before, ok := e.ObjectOld.(*unstructured.Unstructured)
	after, _ := e.ObjectNew.(*unstructured.Unstructured)
	return !ok || !reflect.DeepEqual(withoutReports(before), withoutReports(after))
}

func withoutReports(u *unstructured.Unstructured) map[string]any {
	object := u.DeepCopy().Object
	for _, path := range [][]string{
		{"metadata", "resourceVersion"}, {"metadata", "managedFields"}, {"metadata", "annotations", string(home)},
		{"status", "slaves"}, {"status", "jobProvisions"}, {"status", "lastTimeUpdated"},
	} {
		unstructured.RemoveNestedField(object, path...)
	}
	return object
}
