package platform

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/settle/settle/statemachine/simtest/internal/apiserver"
)

var namespaceController = controller{name: Namespaces, actor: actor("the namespace controller"), notice: noticeForNamespaces, sync: emptyNamespace}

func noticeForNamespaces(w *worker, e *apiserver.Event) {
	leaving := e.Type == watch.Deleted || e.New.Object.GetDeletionTimestamp() != nil
	switch {
	case !leaving:
	case e.New.Resource.GroupResource() == namespaces:
		w.add(keyOf(e.New))
	case e.New.Resource.Namespaced:
		w.add(key{namespaces, types.NamespacedName{Name: e.New.Object.GetNamespace()}})
	}
}

// emptyNamespace deletes one object of a terminating namespace, and lets it go once all are gone.
func emptyNamespace(w *worker, stored *apiserver.Stored) error {
	namespace := stored.Object.(*corev1.Namespace)
	if namespace.DeletionTimestamp == nil || !slices.Contains(namespace.Spec.Finalizers, corev1.FinalizerKubernetes) {
		return nil
	}
	content := slices.DeleteFunc(w.server.All(), func(s *apiserver.Stored) bool { return s.Object.GetNamespace() != namespace.Name })
	if w.options.NewestFirst {
		slices.Reverse(content)
	}
	var refused error
	for _, object := range content {
		if object.Object.GetDeletionTimestamp() != nil {
			continue
		}
		refused = w.removeWith(object, metav1.DeletePropagationBackground)
		if refused == nil {
			return nil
		}
	}
	if len(content) > 0 {
		return refused
	}
	namespace = namespace.DeepCopy()
	namespace.Spec.Finalizers = slices.DeleteFunc(namespace.Spec.Finalizers, func(f corev1.FinalizerName) bool { return f == corev1.FinalizerKubernetes })
	_, err := w.server.Update(w.actor, namespace, "finalize")
	return err
}
