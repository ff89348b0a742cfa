package testenv

import (
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"
)

// Scheme returns a new scheme of the built-in kinds, for a fake client. One that is given none adds
// kinds to the global scheme, which other tests are reading.
func Scheme(t testing.TB) *runtime.Scheme {
	t.Helper()
	scheme := runtime.NewScheme()
	must(t, clientgoscheme.AddToScheme(scheme))
	return scheme
}

// FakeClient returns a builder of a fake client for the core kinds. Its tracker keeps no managed fields,
// which makes a write many times faster.
func FakeClient(t testing.TB) *fake.ClientBuilder {
	t.Helper()
	scheme := runtime.NewScheme()
	must(t, corev1.AddToScheme(scheme))
	tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	return fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker)
}

// Object is Parse for a test, which it fails on an error.
func Object(t testing.TB, namespace, text string) *unstructured.Unstructured {
	t.Helper()
	object, err := Parse(namespace, text)
	must(t, err)
	return object
}

// Parse reads one object from YAML and puts it in the namespace, unless that
// is empty. Whole numbers become exact int64 values. A duplicate key or a
// missing kind is an error.
func Parse(namespace, text string) (*unstructured.Unstructured, error) {
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(data); err != nil {
		return nil, err
	}
	if namespace != "" {
		object.SetNamespace(namespace)
	}
	return object, nil
}

// Eventually calls check, on the test's goroutine, until it returns nil. After
// two minutes it fails the test with the last error.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still after %v: %v", patience, err)
		}
		time.Sleep(pause)
	}
}

// OnlyInCampaign skips the test unless `make campaign` runs it.
func OnlyInCampaign(t testing.TB) {
	t.Helper()
	if os.Getenv("SETTLE_CAMPAIGN") == "" {
		t.Skip("make campaign runs this")
	}
}
