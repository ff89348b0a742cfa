package untyped_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/settle/settle/statemachine/adapter/untyped"
)

type tree = map[string]any

var widget = schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}

var errDown = errors.New("the server is down")

type failingReader struct{ client.Reader }

func (failingReader) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return errDown
}

func TestFindTellsAbsentFromUnknown(t *testing.T) {
	cluster := fake.NewClientBuilder().WithObjects(untyped.Named(widget, "ns", "a")).Build()
	for name, c := range map[string]struct {
		from  client.Reader
		name  string
		found bool
		err   error
	}{
		"present":            {from: cluster, name: "a", found: true},
		"absent":             {from: cluster, name: "b"},
		"an impossible name": {from: failingReader{}, name: "a/b"},
		"a failed read":      {from: failingReader{}, name: "a", err: errDown},
	} {
		t.Run(name, func(t *testing.T) {
			obj, err := untyped.Find(t.Context(), c.from, widget, "ns", c.name)
			require.ErrorIs(t, err, c.err)
			assert.Equal(t, c.found, obj != nil)
		})
	}
}

func TestAnEncodedValueReadsBack(t *testing.T) {
	type spec struct {
		Size int64 `json:"size"`
	}
	obj, err := untyped.Encode(tree{"apiVersion": "example.com/v1", "kind": "Widget", "spec": spec{math.MaxInt64}})
	require.NoError(t, err)
	assert.Equal(t, widget, obj.GroupVersionKind())
	assert.Equal(t, int64(math.MaxInt64), untyped.Field[int64](obj, "spec", "size"))
	assert.Empty(t, untyped.Field[string](obj, "spec", "size"), "a value of another type")
	assert.Empty(t, untyped.Field[string](obj, "spec", "size", "below"), "a path through a number")
	assert.Empty(t, untyped.Field[string](nil, "spec"))

	var back spec
	require.NoError(t, untyped.Decode(obj, "spec", &back))
	assert.Equal(t, spec{math.MaxInt64}, back)
}

func TestEncodeRefusesWhatIsNoObject(t *testing.T) {
	for want, value := range map[string]any{
		"'Kind' is missing": tree{"spec": tree{}},
		"unsupported value": tree{"kind": "Widget", "spec": math.NaN()},
	} {
		_, err := untyped.Encode(value)
		assert.ErrorContains(t, err, want)
	}
}
