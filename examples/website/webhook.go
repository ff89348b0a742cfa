package website

import (
	"cmp"
	"context"
	"errors"
	"strings"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// SetupWebhookWithManager adds the webhooks that give a Website an image, and refuse a blank page.
func SetupWebhookWithManager(mgr ctrl.Manager) error {
	return ctrl.NewWebhookManagedBy(mgr, &Website{}).WithDefaulter(hooks{}).WithValidator(hooks{}).Complete()
}

type hooks struct{}

func (hooks) Default(_ context.Context, site *Website) error {
	site.Spec.Image = cmp.Or(site.Spec.Image, "nginx:1.29")
	return nil
}

func (hooks) ValidateCreate(_ context.Context, site *Website) (admission.Warnings, error) {
	if strings.TrimSpace(site.Spec.Page) == "" {
		return nil, errors.New("spec.page is blank")
	}
	return nil, nil
}

func (h hooks) ValidateUpdate(ctx context.Context, _, site *Website) (admission.Warnings, error) {
	return h.ValidateCreate(ctx, site)
}

func (hooks) ValidateDelete(context.Context, *Website) (admission.Warnings, error) { return nil, nil }
