package faulttest

import (
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// writer is a client that reads live, and hands each write to the cluster.
type writer struct {
	client.Client
	cluster *cluster
	process *process // nil for a step
}

func (w *writer) crashed() bool { return w.process != nil && w.process.dead() }

func (w *writer) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	if w.crashed() {
		return errCrashed
	}
	return w.Client.Get(ctx, key, obj, opts...)
}

func (w *writer) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	if w.crashed() {
		return errCrashed
	}
	return w.cluster.fake.list(ctx, list, opts)
}

func (w *writer) write(ctx context.Context, verb, subresource string, obj client.Object, send func(client.Object) error) error {
	return w.cluster.write(ctx, w.process, request{verb: verb, subresource: subresource, object: obj, send: send})
}

func (w *writer) Create(ctx context.Context, obj client.Object, opts ...client.CreateOption) error {
	return w.write(ctx, "create", "", obj, func(o client.Object) error { return w.Client.Create(ctx, o, opts...) })
}

func (w *writer) Update(ctx context.Context, obj client.Object, opts ...client.UpdateOption) error {
	return w.write(ctx, "update", "", obj, func(o client.Object) error { return w.Client.Update(ctx, o, opts...) })
}

func (w *writer) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
	return w.write(ctx, "patch", "", obj, func(o client.Object) error { return w.Client.Patch(ctx, o, patch, opts...) })
}

func (w *writer) Delete(ctx context.Context, obj client.Object, opts ...client.DeleteOption) error {
	return w.write(ctx, "delete", "", obj, func(o client.Object) error {
		if err := w.cluster.fake.checkUID(ctx, o, (&client.DeleteOptions{}).ApplyOptions(opts).Preconditions); err != nil {
			return err
		}
		return w.Client.Delete(ctx, o, opts...)
	})
}

func (w *writer) DeleteAllOf(ctx context.Context, obj client.Object, opts ...client.DeleteAllOfOption) error {
	return w.cluster.write(ctx, w.process, request{
		verb: "delete all of", object: obj, all: &(&client.DeleteAllOfOptions{}).ApplyOptions(opts).ListOptions,
		send: func(o client.Object) error { return w.Client.DeleteAllOf(ctx, o, opts...) },
	})
}

func (w *writer) Apply(ctx context.Context, config runtime.ApplyConfiguration, opts ...client.ApplyOption) error {
	return w.apply(ctx, "", config, func(c runtime.ApplyConfiguration) error { return w.Client.Apply(ctx, c, opts...) })
}

// apply sends a configuration as an object, which can be copied and named, and
// hands back the reply only on success.
func (w *writer) apply(ctx context.Context, subresource string, config runtime.ApplyConfiguration, send func(runtime.ApplyConfiguration) error) error {
	object := &unstructured.Unstructured{}
	if err := viaJSON(config, object); err != nil {
		return err
	}
	err := w.write(ctx, "apply", subresource, object, func(o client.Object) error {
		return send(client.ApplyConfigurationFromUnstructured(o.(*unstructured.Unstructured)))
	})
	if err != nil {
		return err
	}
	return viaJSON(object, config)
}

func viaJSON(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

func (w *writer) Status() client.SubResourceWriter { return w.SubResource("status") }

func (w *writer) SubResource(name string) client.SubResourceClient {
	return &subresource{SubResourceClient: w.Client.SubResource(name), writer: w, name: name}
}

type subresource struct {
	client.SubResourceClient
	writer *writer
	name   string
}

func (s *subresource) Create(ctx context.Context, obj, body client.Object, opts ...client.SubResourceCreateOption) error {
	return s.writer.write(ctx, "create", s.name, obj, func(o client.Object) error {
		if o != obj { // The reply is being lost, and here it would arrive in body.
			body = clone(body)
		}
		return s.SubResourceClient.Create(ctx, o, body, opts...)
	})
}

func (s *subresource) Update(ctx context.Context, obj client.Object, opts ...client.SubResourceUpdateOption) error {
	return s.writer.write(ctx, "update", s.name, obj, func(o client.Object) error { return s.SubResourceClient.Update(ctx, o, opts...) })
}

func (s *subresource) Patch(ctx context.Context, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
	return s.writer.write(ctx, "patch", s.name, obj, func(o client.Object) error { return s.SubResourceClient.Patch(ctx, o, patch, opts...) })
}

func (s *subresource) Apply(ctx context.Context, config runtime.ApplyConfiguration, opts ...client.SubResourceApplyOption) error {
	return s.writer.apply(ctx, s.name, config, func(c runtime.ApplyConfiguration) error { return s.SubResourceClient.Apply(ctx, c, opts...) })
}
