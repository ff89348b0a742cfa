package adapter_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

func TestMissingPermissions(t *testing.T) {
	down := errors.New("the server is down")
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))
	for name, tc := range map[string]struct {
		namespace string
		failWith  error
		failures  int
		missing   []string
		err       error
	}{
		"some are granted":          {namespace: "ci", missing: []string{"get pods/exec", "create deployments"}},
		"in one namespace only":     {missing: []string{"create pods/exec", "get pods/exec", "create deployments"}},
		"one failure is retried":    {namespace: "ci", failWith: down, failures: 1, missing: []string{"get pods/exec", "create deployments"}},
		"lasting ones are an error": {namespace: "ci", failWith: down, failures: 99, err: down},
		"asking is forbidden":       {namespace: "ci", failWith: forbidden, failures: 99, missing: []string{"create pods/exec", "get pods/exec", "create deployments"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				granted := map[string]any{"namespace": "ci", "group": "", "resource": "pods", "subresource": "exec", "verb": "create"}
				c := interceptor.NewClient(nil, interceptor.Funcs{
					Create: func(_ context.Context, _ client.WithWatch, obj client.Object, _ ...client.CreateOption) error {
						if tc.failures > 0 {
							tc.failures--
							return tc.failWith
						}
						review := obj.(*unstructured.Unstructured)
						asked := untyped.Field[map[string]any](review, "spec", "resourceAttributes")
						return unstructured.SetNestedField(review.Object, assert.ObjectsAreEqual(granted, asked), "status", "allowed")
					},
				})
				missing, err := adapter.MissingPermissions(t.Context(), c, tc.namespace,
					adapter.Rule("", "pods/exec", "create", "get"), adapter.Rule("apps", "deployments", "create"))
				assert.Equal(t, tc.err, err)
				assert.Equal(t, tc.missing, missing)
			})
		})
	}
}
