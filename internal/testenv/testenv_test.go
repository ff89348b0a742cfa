package testenv_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/settle/settle/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m, testenv.WidgetCRD, testenv.GadgetCRD) }

func newClient(t *testing.T, cfg *rest.Config) client.Client {
	c, err := client.New(cfg, client.Options{})
	require.NoError(t, err)
	return c
}

func configMap(ns, name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: ns, Name: name}}
}

func manifest(kind string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: a}, spec: {big: 9007199254740993}}", testenv.APIVersion, kind)
}

func TestWithoutAssetsSkipsExceptInCI(t *testing.T) {
	for ci, want := range map[string]string{"": "--- SKIP", "true": "--- FAIL"} {
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^TestKubeconfig$")
		cmd.Env = append(os.Environ(), "KUBEBUILDER_ASSETS=", "CI="+ci)
		out, _ := cmd.CombinedOutput()
		require.Contains(t, string(out), want)
		require.Contains(t, string(out), "KUBEBUILDER_ASSETS")
	}
}

func TestKubeconfig(t *testing.T) {
	server := testenv.Shared(t)
	path := filepath.Join(t.TempDir(), "config")
	require.NoError(t, testenv.WriteKubeconfig(path, server.Config))
	cfg, err := clientcmd.BuildConfigFromFlags("", path)
	require.NoError(t, err)
	require.NoError(t, newClient(t, cfg).Create(t.Context(), configMap(server.Namespace(t), "a")))
}

func TestOwnKinds(t *testing.T) {
	server := testenv.Shared(t)
	sent := map[string]any{"state": "On", "records": map[string]any{"n": int64(1)}}
	for kind, want := range map[string]map[string]any{"Widget": sent, "Gadget": {"state": "On"}} {
		object := testenv.Object(t, server.Namespace(t), manifest(kind))
		require.NoError(t, server.Client.Create(t.Context(), object))
		object.Object["status"] = sent
		require.NoError(t, server.Client.Status().Update(t.Context(), object))
		require.Equal(t, want, object.Object["status"])
		require.Equal(t, map[string]any{"big": int64(9007199254740993)}, object.Object["spec"])
	}
}

func TestCRDDirectoryComesFirst(t *testing.T) {
	server, dir := testenv.Shared(t), t.TempDir()
	t.Setenv("SETTLE_CRDS", dir)
	require.ErrorIs(t, server.InstallCRDs("example.com_things.yaml"), os.ErrNotExist)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "example.com_things.yaml"), []byte("spec: 7"), 0o600))
	require.ErrorContains(t, server.InstallCRDs("example.com_things.yaml"), "cannot unmarshal")
	t.Setenv("SETTLE_CRDS", filepath.Join(dir, "typo"))
	require.ErrorContains(t, server.InstallCRDs("example.com_things.yaml"), "SETTLE_CRDS")
}

type spy struct {
	testing.TB
	failures []string
}

func (s *spy) Errorf(format string, args ...any) {
	s.failures = append(s.failures, fmt.Sprintf(format, args...))
}

func TestUser(t *testing.T) {
	server := testenv.Shared(t)
	ns := server.Namespace(t)
	owner := testenv.Object(t, ns, manifest("Widget"))
	require.NoError(t, server.Client.Create(t.Context(), owner))
	child := configMap(ns, "child")
	require.NoError(t, controllerutil.SetControllerReference(owner, child, server.Client.Scheme()))
	rules := []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create"}},
		{APIGroups: []string{owner.GroupVersionKind().Group}, Resources: []string{"widgets/finalizers"}, Verbs: []string{"update"}},
	}
	s := &spy{}
	t.Run("without the rule for finalizers", func(t *testing.T) {
		s.TB = t
		err := newClient(t, server.User(s, rules[:1])).Create(t.Context(), child)
		require.True(t, apierrors.IsForbidden(err), err)
	})
	require.Len(t, s.failures, 1)
	require.Contains(t, s.failures[0], "do not allow create configmaps child")
	require.NoError(t, newClient(t, server.User(t, rules)).Create(t.Context(), child))
	require.True(t, apierrors.IsForbidden(newClient(t, server.UserExpectingForbidden(t, rules)).Delete(t.Context(), child)))
}

func TestRBAC(t *testing.T) {
	require.Equal(t, "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: a\nrules:\n- verbs:\n  - get\n",
		testenv.RBAC("a", []rbacv1.PolicyRule{{Verbs: []string{"get"}}}))
}

func TestTapLog(t *testing.T) {
	server, ctx := testenv.Shared(t), t.Context()
	cfg, tap := testenv.NewTap(server.Config)
	c, ns := newClient(t, cfg), server.Namespace(t)
	widget := testenv.Object(t, ns, manifest("Widget"))
	require.NoError(t, c.Create(ctx, widget))
	require.NoError(t, c.Status().Update(ctx, widget))
	require.NoError(t, c.Get(ctx, client.ObjectKey{Name: ns}, &corev1.Namespace{}))
	require.NoError(t, c.List(ctx, &corev1.PodList{}, client.InNamespace(ns)))
	require.Equal(t, "[create widgets a update widgets/status a get namespaces "+ns+" list pods]", fmt.Sprint(tap.Requests()))
	require.Len(t, tap.Writes(), 2)
	require.NotEmpty(t, tap.Background())
	tap.Reset()
	require.Empty(t, tap.Requests())
}

func TestTapFaults(t *testing.T) {
	server := testenv.Shared(t)
	for name, tc := range map[string]struct {
		add            func(*testenv.Tap, testenv.Match) *testenv.Fault
		match          testenv.Match
		failed, stored string
	}{
		"fail":       {(*testenv.Tap).Fail, testenv.Match{Name: "b"}, "b", "acd"},
		"fail twice": {(*testenv.Tap).Fail, testenv.Match{Skip: 1, Times: 2}, "bc", "ad"},
		"fail all":   {(*testenv.Tap).Fail, testenv.Match{Verb: "write", Subresource: "-", Times: -1}, "abcd", ""},
		"lose reply": {(*testenv.Tap).LoseReply, testenv.Match{Verb: "create"}, "a", "abcd"},
		"kill":       {(*testenv.Tap).Kill, testenv.Match{Resource: "configmaps", Skip: 1}, "bcd", "ab"},
	} {
		t.Run(name, func(t *testing.T) {
			cfg, tap := testenv.NewTap(server.Config)
			c, ns, fault := newClient(t, cfg), server.Namespace(t), tc.add(tap, tc.match)
			var failed, stored string
			for _, name := range []string{"a", "b", "c", "d"} {
				object := configMap(ns, name)
				if err := c.Create(t.Context(), object); err != nil {
					require.ErrorIs(t, err, testenv.ErrInjected)
					failed += name
				}
				if server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object) == nil {
					stored += name
				}
			}
			require.True(t, fault.Fired())
			require.Equal(t, tc.failed, failed)
			require.Equal(t, tc.stored, stored)
		})
	}
}

func TestTapCallbacks(t *testing.T) {
	server := testenv.Shared(t)
	cfg, tap := testenv.NewTap(server.Config)
	object := configMap(server.Namespace(t), "a")
	var existed []bool
	look := func() {
		existed = append(existed, server.Client.Get(t.Context(), client.ObjectKeyFromObject(object), &corev1.ConfigMap{}) == nil)
	}
	tap.After(testenv.Match{}, look)
	tap.Before(testenv.Match{}, look)
	require.NoError(t, newClient(t, cfg).Create(t.Context(), object))
	require.Equal(t, []bool{false, true}, existed)
}

func TestManagerRestartsAndSeesOnlyItsNamespace(t *testing.T) {
	server := testenv.Shared(t)
	ns := server.Namespace(t)
	require.NoError(t, server.Client.Create(t.Context(), configMap(server.Namespace(t), "other")))
	require.NoError(t, server.Client.Create(t.Context(), configMap(ns, "mine")))
	for range 2 {
		var events testenv.Events
		stop := testenv.StartManager(t, server.Config, manager.Options{}, func(mgr manager.Manager) error {
			return builder.ControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Complete(
				reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
					events.Eventf(configMap(ns, req.Name), nil, "Normal", "Seen", "Look", "%d%%", 100)
					return reconcile.Result{}, nil
				}))
		}, ns)
		testenv.Eventually(t, func() error {
			if len(events.WithReason("Seen")) == 0 {
				return fmt.Errorf("no pass yet")
			}
			return nil
		})
		stop()
		require.Equal(t, []testenv.Event{{Name: "mine", Type: "Normal", Reason: "Seen", Action: "Look", Note: "100%"}}, events.All())
	}
}
