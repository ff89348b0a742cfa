package jenkinsio

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter"
)

// listFrom is the number of objects of one kind from which a live observation lists them. There is an observation
// after each script, so reading them one by one would take requests that grow with the square of the scripts.
const listFrom = 4

// readReferences returns those of the referenced objects that exist. Any that a list does not show, since they have
// no label yet, are read one by one.
func readReferences(ctx context.Context, from adapter.Reader, jenkins client.Object, refs []userconfig.Label) (map[userconfig.Label]client.Object, error) {
	listed, err := listLabelled(ctx, from, jenkins.GetNamespace(), refs)
	if err != nil {
		return nil, err
	}
	objects := make(map[userconfig.Label]client.Object, len(refs))
	for _, ref := range refs {
		obj, exists := listed[ref]
		if !exists {
			obj = emptyObject(ref.Kind)
			exists, err = read(ctx, from, jenkins, ref.Name, obj)
		}
		if err != nil {
			return nil, err
		}
		if exists {
			objects[ref] = obj
		}
	}
	return objects, nil
}

// listLabelled lists the kinds for which that saves requests.
func listLabelled(ctx context.Context, from adapter.Reader, namespace string, refs []userconfig.Label) (map[userconfig.Label]client.Object, error) {
	if !from.Live {
		return nil, nil
	}
	wanted := map[string]int{}
	for _, ref := range refs {
		wanted[ref.Kind]++
	}
	var (
		configMaps corev1.ConfigMapList
		secrets    corev1.SecretList
	)
	lists := map[string]client.ObjectList{kindConfigMap: &configMaps, kindSecret: &secrets}
	for _, kind := range []string{kindConfigMap, kindSecret} {
		if wanted[kind] < listFrom {
			continue
		}
		if err := from.List(ctx, lists[kind], client.InNamespace(namespace), client.HasLabels{labelWatch}); err != nil {
			return nil, fmt.Errorf("list the kind %s: %w", kind, err)
		}
	}
	listed := map[userconfig.Label]client.Object{}
	for i := range configMaps.Items {
		listed[userconfig.Label{Kind: kindConfigMap, Name: configMaps.Items[i].Name}] = &configMaps.Items[i]
	}
	for i := range secrets.Items {
		listed[userconfig.Label{Kind: kindSecret, Name: secrets.Items[i].Name}] = &secrets.Items[i]
	}
	return listed, nil
}
