package burrito

import (
	"encoding/json"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

// spec is what the machine needs of a layer's or a repository's spec.
type spec struct {
	Terraform           tool `json:"terraform"`
	OpenTofu            tool `json:"opentofu"`
	RemediationStrategy struct {
		AutoApply                *bool `json:"autoApply"`
		NonDestructiveApply      *bool `json:"nonDestructiveApply"`
		ApplyWithoutPlanArtifact *bool `json:"applyWithoutPlanArtifact"`
		OnError                  struct {
			MaxRetries *int `json:"maxRetries"`
		} `json:"onError"`
	} `json:"remediationStrategy"`
	RunHistoryPolicy struct {
		Runs *int `json:"runs"`
	} `json:"runHistoryPolicy"`
	SyncWindows []layer.Window `json:"syncWindows"`
}

type tool struct {
	Enabled *bool `json:"enabled"`
}

// decode reads the spec of a layer or a repository.
//
// The CRDs of Burrito v0.13.0 lack nonDestructiveApply, so the API server drops it. What the user wrote is still in
// the annotation of a client-side apply. That annotation can only turn the guard on, since it may be out of date.
func (s *spec) decode(obj object) error {
	if err := untyped.Decode(obj, "spec", s); err != nil {
		return err
	}
	strategy := &s.RemediationStrategy
	if strategy.NonDestructiveApply == nil && guardWasApplied(obj) {
		strategy.NonDestructiveApply = ptr.To(true)
	}
	return nil
}

func guardWasApplied(obj object) bool {
	var applied unstructured.Unstructured
	text := field(obj, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if json.Unmarshal([]byte(text), &applied.Object) != nil {
		return false
	}
	return untyped.Field[bool](&applied, "spec", "remediationStrategy", "nonDestructiveApply")
}

func (s *spec) settings() layer.Settings {
	r := &s.RemediationStrategy
	return layer.Settings{
		Terraform: s.Terraform.Enabled, OpenTofu: s.OpenTofu.Enabled,
		AutoApply: r.AutoApply, NonDestructiveApply: r.NonDestructiveApply, ApplyWithoutPlanArtifact: r.ApplyWithoutPlanArtifact,
		MaxRetries: r.OnError.MaxRetries, History: s.RunHistoryPolicy.Runs,
	}
}
