// Package cache is an operator for a cache server, written in the short form. controller.go has all of its
// logic. The example operator runs it with --controllers=cache.
package cache

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of Cache.
var GroupVersion = schema.GroupVersion{Group: "example.settle.settle.github.io", Version: "v1"}

// AddToScheme registers Cache.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Cache{}, &CacheList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// Cache is a set of cache servers. crd.yaml describes its fields.
type Cache struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              Spec   `json:"spec"`
	Status            Status `json:"status,omitzero"`
}

// Spec is what the user asks for.
type Spec struct {
	Image    string `json:"image"`
	Replicas int32  `json:"replicas"`
	// Storage is a string, because one Quantity that does not parse would break the watch of all Caches.
	Storage          string `json:"storage"`
	Config           string `json:"config"`
	TLSSecret        string `json:"tlsSecret,omitempty"`
	Autoscaled       bool   `json:"autoscaled,omitempty"`
	DisruptionBudget bool   `json:"disruptionBudget,omitempty"`
	Shards           int32  `json:"shards,omitempty"`
	BackupSchedule   string `json:"backupSchedule,omitempty"`
	Paused           bool   `json:"paused,omitempty"`
}

// Status is what the operator reports.
type Status struct {
	State              string             `json:"state,omitempty"`
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	ReadyReplicas      int32              `json:"readyReplicas"`
	Endpoint           string             `json:"endpoint,omitempty"`
}

// CacheList is a list of Caches.
type CacheList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Cache `json:"items"`
}

// DeepCopy returns a copy.
func (c *Cache) DeepCopy() *Cache {
	out := *c
	out.ObjectMeta = *c.ObjectMeta.DeepCopy()
	out.Status.Conditions = slices.Clone(c.Status.Conditions)
	return &out
}

// DeepCopyObject returns a copy.
func (c *Cache) DeepCopyObject() runtime.Object { return c.DeepCopy() }

// DeepCopyObject returns a copy.
func (l *CacheList) DeepCopyObject() runtime.Object {
	out := &CacheList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for _, item := range l.Items {
		out.Items = append(out.Items, *item.DeepCopy())
	}
	return out
}
