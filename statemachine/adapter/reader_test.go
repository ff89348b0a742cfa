package adapter_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// optionSpy is a reader that keeps the options of its reads.
type optionSpy struct {
	get  client.GetOptions
	list client.ListOptions
}

func (s *optionSpy) Get(_ context.Context, _ client.ObjectKey, _ client.Object, opts ...client.GetOption) error {
	s.get.ApplyOptions(opts)
	return nil
}

func (s *optionSpy) List(_ context.Context, _ client.ObjectList, opts ...client.ListOption) error {
	s.list.ApplyOptions(opts)
	return nil
}

func TestReadsCanDoWithoutACopy(t *testing.T) {
	spy := &optionSpy{}
	from := adapter.Reader{Reader: spy}

	_, err := untyped.Find(t.Context(), from, corev1.SchemeGroupVersion.WithKind("Pod"), "default", "web", client.UnsafeDisableDeepCopy)
	require.NoError(t, err)
	assert.Equal(t, ptr.To(true), spy.get.UnsafeDisableDeepCopy)

	require.NoError(t, from.ListBy(t.Context(), &corev1.PodList{}, "owner", "web", client.InNamespace("default"), client.UnsafeDisableDeepCopy))
	assert.Equal(t, ptr.To(true), spy.list.UnsafeDisableDeepCopy)
	assert.Empty(t, spy.list.Namespace, "the index replaces the other options")
}
