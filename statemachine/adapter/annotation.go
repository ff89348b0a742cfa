package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/internal/own"
	"github.com/settle/settle/statemachine"
)

const (
	annotationVersion = 1
	// maxAnnotation is half of what the API allows for all of an object's annotations.
	maxAnnotation = 128 << 10
)

// Annotation is the key of an annotation that holds a status as versioned JSON of at most 128 KiB.
// It is the home for what a CRD would prune. The zero value is the key
// "settle.settle.github.io/status"; two machines on one object need a key each.
type Annotation[R any] string

// errSharedAnnotation stops a machine before it takes another's records for its own, and overwrites them.
var errSharedAnnotation = errors.New("give each machine a key in Reconciler.Annotation, or after a rename set that field to this key")

type annotated[R any] struct {
	Version int `json:"v"`
	// Writer is the reconciler that uses the key without having chosen it. It is empty for a chosen key.
	Writer     string             `json:"by,omitempty"`
	State      statemachine.State `json:"state,omitempty"`
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Records    R                  `json:"records,omitzero"`
}

func (a Annotation[R]) key() string {
	if a == "" {
		return own.Prefix + "status"
	}
	return string(a)
}

// Load returns the status, or the zero one if the annotation is absent or blank. One that is
// damaged, or of a later version, gives the zero status and an error.
func (a Annotation[R]) Load(obj metav1.Object) (statemachine.Status[R], error) {
	return a.load(obj, "")
}

// load refuses a status that names another writer. An empty writer accepts any.
func (a Annotation[R]) load(obj metav1.Object, writer string) (statemachine.Status[R], error) {
	raw := obj.GetAnnotations()[a.key()]
	if strings.TrimSpace(raw) == "" {
		return statemachine.Status[R]{}, nil
	}
	var stored annotated[R]
	err := kjson.Unmarshal([]byte(raw), &stored)
	if err == nil && stored.Version != annotationVersion {
		err = fmt.Errorf("it has version %d, and this release reads version %d", stored.Version, annotationVersion)
	}
	// This comes last, because another machine's records may also have failed to parse.
	if writer != "" && stored.Writer != "" && stored.Writer != writer {
		err = fmt.Errorf("it holds the status of the controller %q: %w", stored.Writer, errSharedAnnotation)
	}
	if err != nil {
		return statemachine.Status[R]{}, fmt.Errorf("annotation %s: %w", a.key(), err)
	}
	return statemachine.Status[R]{State: stored.State, Conditions: stored.Conditions, Records: stored.Records}, nil
}

// Save puts the status into the object, in memory.
func (a Annotation[R]) Save(obj metav1.Object, s statemachine.Status[R]) error {
	return a.save(obj, s, "")
}

func (a Annotation[R]) save(obj metav1.Object, s statemachine.Status[R], writer string) error {
	raw, err := json.Marshal(annotated[R]{annotationVersion, writer, s.State, s.Conditions, s.Records})
	if err != nil {
		return fmt.Errorf("annotation %s: %w", a.key(), err)
	}
	if len(raw) > maxAnnotation {
		return fmt.Errorf("annotation %s: the status takes %d bytes, and the limit is %d", a.key(), len(raw), maxAnnotation)
	}
	annotations := obj.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[a.key()] = string(raw)
	obj.SetAnnotations(annotations)
	return nil
}
