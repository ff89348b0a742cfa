package adapter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/kinds"
	"github.com/settle/settle/statemachine/internal/tree"
)

// Children does the reading and writing for a children.Plan. Put it in one [Reconciler], use that one's
// Builder, and call Observe from its Observe. The children are marked with the reconciler's name, so do
// not change that later.
type Children struct {
	// Owns has an empty object of each kind of child. An unstructured one needs its apiVersion and kind.
	Owns []client.Object
	// OwnsElsewhere has the kinds whose children may also be in other namespaces, or of cluster scope.
	OwnsElsewhere []client.Object
	// Generators holds the functions that children.Generate names. Each returns values by their key.
	Generators map[string]func(ctx context.Context, owner client.Object) (map[string][]byte, error)

	env       *Env
	cache     client.Reader
	ownerKind children.Kind
	declared  []children.Kind
	kinds     []childKind
	salt      string
	memory    childMemory
}

// childKind is a declared kind, and how to read it.
type childKind struct {
	children.Kind
	example client.Object
	list    runtime.Object
	// index finds an owner's children in the cache.
	index string
}

// Kinds describes the declared kinds, as Observe does. A kind that the mapper lacks is an error.
func (c *Children) Kinds(scheme *runtime.Scheme, mapper meta.RESTMapper) ([]children.Kind, error) {
	var declared []children.Kind
	for i, example := range slices.Concat(c.Owns, c.OwnsElsewhere) {
		kind, err := KindOf(example, scheme, mapper)
		if err != nil {
			return nil, err
		}
		isSame := func(other children.Kind) bool { return other.Key("", "") == kind.Key("", "") }
		if slices.ContainsFunc(declared, isSame) {
			return nil, fmt.Errorf("the kind %s is declared twice", kind.Kind)
		}
		kind.Elsewhere = i >= len(c.Owns)
		declared = append(declared, kind)
	}
	return declared, nil
}

// KindOf describes the kind of a typed or unstructured object, for children.See.
func KindOf(example client.Object, scheme *runtime.Scheme, mapper meta.RESTMapper) (children.Kind, error) {
	gvk, err := gvkOf(example, scheme)
	if err != nil {
		return children.Kind{}, err
	}
	namespaced, err := apiutil.IsGVKNamespaced(gvk, mapper)
	if err != nil {
		return children.Kind{}, fmt.Errorf("find the kind %s (is its CRD installed?): %w", gvk.Kind, err)
	}
	kind := children.Kind{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind, ClusterScoped: !namespaced}
	if _, isUnstructured := example.(runtime.Unstructured); !isUnstructured {
		kind.GoType = children.GoType(example)
		kind.HasConditions = !kinds.IsBuiltIn(gvk.Group) && hasConditions(reflect.TypeOf(example).Elem())
	}
	return kind, nil
}

func gvkOf(example client.Object, scheme *runtime.Scheme) (schema.GroupVersionKind, error) {
	if _, onlyMetadata := example.(*metav1.PartialObjectMetadata); onlyMetadata || example == nil || nilPointer(example) {
		return schema.GroupVersionKind{}, fmt.Errorf("a declared kind is nil or only metadata (%T): pass an empty object, such as &corev1.Secret{}", example)
	}
	return apiutil.GVKForObject(example, scheme)
}

func hasConditions(t reflect.Type) bool {
	status, found := tree.FieldNamed(t, "status")
	if found && status.Type.Kind() == reflect.Struct {
		_, found = tree.FieldNamed(status.Type, "conditions")
		return found
	}
	return false
}

// Rules returns the permissions that the children need. Their owner reference also needs "update" on the
// owner's "finalizers".
func (c *Children) Rules(scheme *runtime.Scheme) ([]rbacv1.PolicyRule, error) {
	var rules []rbacv1.PolicyRule
	for _, example := range slices.Concat(c.Owns, c.OwnsElsewhere) {
		gvk, err := gvkOf(example, scheme)
		if err != nil {
			return nil, err
		}
		rules = append(rules, kinds.Rule(gvk, "", "get", "list", "watch", "create", "patch", "delete"))
	}
	return rules, nil
}

// watch readies c, and adds its watches to the builder.
func (c *Children) watch(mgr manager.Manager, b *builder.Builder, env *Env, owner client.Object) (err error) {
	if c.env != nil {
		return errors.New("one Children serves one Reconciler, and one call of its Builder")
	}
	if faults := validation.IsQualifiedName(children.Finalizer(env.Name)); len(faults) > 0 {
		return fmt.Errorf("the name %q cannot label a child: %s", env.Name, strings.Join(faults, "; "))
	}
	c.env, c.cache, c.salt = env, mgr.GetCache(), rand.Text()
	c.ownerKind, err = KindOf(owner, mgr.GetScheme(), mgr.GetRESTMapper())
	if err != nil {
		return err
	}
	c.declared, err = c.Kinds(mgr.GetScheme(), mgr.GetRESTMapper())
	if err != nil {
		return err
	}
	for i, example := range slices.Concat(c.Owns, c.OwnsElsewhere) {
		kind := childKind{Kind: c.declared[i], example: example, index: fmt.Sprint("settle.children.", indexes.Add(1))}
		kind.list, err = emptyList(mgr, example)
		if err == nil {
			err = mgr.GetFieldIndexer().IndexField(context.Background(), example, kind.index, ownerUIDs)
		}
		if err != nil {
			return fmt.Errorf("index the kind %s: %w", kind.Kind.Kind, err)
		}
		c.kinds = append(c.kinds, kind)
		b.Watches(example, c.handlerFor(kind.Kind))
	}
	b.WatchesRawSource(c.memory.keepsQueue())
	return nil
}

// kindOf returns nil for a kind that is not declared.
func (c *Children) kindOf(key children.Key) *childKind {
	for i := range c.kinds {
		if kind := &c.kinds[i]; kind.Key(key.Namespace, key.Name) == key {
			return kind
		}
	}
	return nil
}

// blank returns an object that has only its kind, namespace and name.
func (k *childKind) blank(key children.Key) client.Object {
	obj := emptyLike(k.example)
	obj.SetNamespace(key.Namespace)
	obj.SetName(key.Name)
	return obj
}

// get returns nil for an object that is known to be absent.
func (k *childKind) get(ctx context.Context, from client.Reader, key children.Key) (client.Object, error) {
	obj := k.blank(key)
	found, err := Get(ctx, from, key.Namespace, key.Name, obj)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", key, err)
	}
	if !found {
		return nil, nil
	}
	return obj, nil
}
