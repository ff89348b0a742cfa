package testenv_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/settle/settle/internal/testenv"
)

func TestGarbageCollectorFollowsACustomOwner(t *testing.T) {
	server := testenv.Shared(t)
	server.StartControllers(t, testenv.GarbageCollector)
	ctx, c, ns := t.Context(), server.Client, server.Namespace(t)
	owner, child := testenv.Object(t, ns, manifest("Widget")), configMap(ns, "child")
	require.NoError(t, c.Create(ctx, owner))
	require.NoError(t, controllerutil.SetControllerReference(owner, child, c.Scheme()))
	require.NoError(t, c.Create(ctx, child))

	require.NoError(t, c.Delete(ctx, owner))
	testenv.Eventually(t, func() error {
		if err := c.Get(ctx, client.ObjectKeyFromObject(child), child); !apierrors.IsNotFound(err) {
			return fmt.Errorf("the child is not gone: %w", err)
		}
		return nil
	})
}
