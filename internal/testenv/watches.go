package testenv

import (
	"context"

	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// WithoutWatch returns a manager whose controllers hear of no change to a kind, such as "Secret". Its cache
// still follows the changes. A test uses it to show that a search notices a missing watch.
func WithoutWatch(mgr manager.Manager, kind string) manager.Manager { return deafManager{mgr, kind} }

type deafManager struct {
	manager.Manager
	kind string
}

func (m deafManager) GetCache() cache.Cache { return deafCache{m.Manager.GetCache(), m} }

type deafCache struct {
	cache.Cache
	of deafManager
}

func (c deafCache) GetInformer(ctx context.Context, obj client.Object, opts ...cache.InformerGetOption) (cache.Informer, error) {
	informer, err := c.Cache.GetInformer(ctx, obj, opts...)
	if err != nil {
		return nil, err
	}
	gvk, err := apiutil.GVKForObject(obj, c.of.GetScheme())
	if err != nil {
		return nil, err
	}
	if gvk.Kind == c.of.kind {
		return deafInformer{informer}, nil
	}
	return informer, nil
}

type deafInformer struct{ cache.Informer }

func (i deafInformer) AddEventHandlerWithOptions(_ toolscache.ResourceEventHandler, opts toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	return i.Informer.AddEventHandlerWithOptions(toolscache.ResourceEventHandlerFuncs{}, opts)
}
