package burrito

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/layer"
)

func (c *controller) lockOf(obj object) client.ObjectKey {
	return client.ObjectKey{Namespace: obj.GetNamespace(), Name: c.lockName(directory(obj))}
}

// readLock returns the name of the layer's Lease, or "" if there is none, and the run that took it.
func (c *controller) readLock(ctx context.Context, from client.Reader, obj object) (string, layer.LockHolder, error) {
	getLock := func() (metav1.Object, error) {
		lease, err := findLease(ctx, from, c.lockOf(obj))
		if lease == nil {
			return nil, err
		}
		return lease, nil
	}
	getRun := func(name string) (*layer.Run, error) {
		run, err := untyped.Find(ctx, from, runKind, obj.GetNamespace(), name)
		if run == nil {
			return nil, err
		}
		return ptr.To(readRun(obj, run)), nil
	}
	return layer.FindLock(runKind.Kind, getLock, getRun)
}

func findLease(ctx context.Context, from client.Reader, key client.ObjectKey) (object, error) {
	lease, err := untyped.Find(ctx, from, leaseKind, key.Namespace, key.Name)
	if err != nil {
		return nil, fmt.Errorf("read the lock %s: %w", key.Name, err)
	}
	return lease, nil
}
