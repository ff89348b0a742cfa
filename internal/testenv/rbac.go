package testenv

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"
)

// User returns the config of a new user who holds exactly these rules, in all
// namespaces. Any 403 that the user gets fails the test when it ends.
//
// As on OpenShift, setting blockOwnerDeletion needs "update" on the owner's
// finalizers subresource. The server learns new kinds for that check only
// every 30 seconds, and User waits for it. To avoid the wait, install all CRDs
// before the first call, for example through Main.
func (s *Server) User(t testing.TB, rules []rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	var mu sync.Mutex
	refusals := map[string]bool{}
	cfg := s.UserExpectingForbidden(t, rules)
	cfg.ContentType = "application/json" // so that a refusal is readable
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(req *http.Request) (*http.Response, error) {
			resp, err := next.RoundTrip(req)
			if err != nil || resp.StatusCode != http.StatusForbidden {
				return resp, err
			}
			body, _ := io.ReadAll(resp.Body) // A cut body still leaves the 403 to report.
			_ = resp.Body.Close()
			resp.Body = io.NopCloser(bytes.NewReader(body))
			mu.Lock()
			defer mu.Unlock()
			refusals[fmt.Sprintf("%s: %s", describe(req), body)] = true
			return resp, nil
		})
	})
	t.Cleanup(func() {
		mu.Lock()
		defer mu.Unlock()
		for _, refusal := range slices.Sorted(maps.Keys(refusals)) {
			t.Errorf("the RBAC rules do not allow %s", refusal)
		}
	})
	return cfg
}

// UserExpectingForbidden is User for a test that provokes a 403 on purpose.
func (s *Server) UserExpectingForbidden(t testing.TB, rules []rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awaitOwnerKinds(t)
	return s.addUser(t, rules)
}

func (s *Server) addUser(t testing.TB, rules []rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	s.users++
	name := fmt.Sprintf("testenv-user-%d", s.users)
	user, err := s.env.AddUser(envtest.User{Name: name}, &rest.Config{QPS: -1})
	must(t, err)
	meta := metav1.ObjectMeta{Name: name}
	must(t, s.Client.Create(t.Context(), &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}))
	must(t, s.Client.Create(t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name},
		Subjects:   []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: name}},
	}))
	// A role takes effect as a whole, so one of its rules tells.
	if i := slices.IndexFunc(rules, func(r rbacv1.PolicyRule) bool { return len(r.Resources) > 0 }); i >= 0 {
		Eventually(t, func() error { return s.allows(t.Context(), name, rules[i]) })
	}
	return rest.CopyConfig(user.Config())
}

func (s *Server) allows(ctx context.Context, user string, rule rbacv1.PolicyRule) error {
	asked := &authorizationv1.ResourceAttributes{Verb: rule.Verbs[0], Group: rule.APIGroups[0]}
	asked.Resource, asked.Subresource, _ = strings.Cut(rule.Resources[0], "/")
	if len(rule.ResourceNames) > 0 {
		asked.Name = rule.ResourceNames[0]
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: asked}}
	err := s.Client.Create(ctx, review)
	if err != nil || review.Status.Allowed {
		return err
	}
	return fmt.Errorf("the role of %s is not in effect", user)
}

// awaitOwnerKinds waits until admission can map each installed kind. Before
// then it refuses an owner reference to one, whatever the user's rules.
func (s *Server) awaitOwnerKinds(t testing.TB) {
	t.Helper()
	if s.prober == nil {
		cfg := s.addUser(t, []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"create"}}})
		prober, err := client.New(cfg, client.Options{})
		must(t, err)
		s.prober = prober
	}
	for _, kind := range s.crds {
		owner := metav1.OwnerReference{APIVersion: kind.APIVersion, Kind: kind.Kind, Name: "probe", UID: "probe", BlockOwnerDeletion: ptr.To(true)}
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "probe", OwnerReferences: []metav1.OwnerReference{owner}}}
		Eventually(t, func() error {
			err := s.prober.Create(t.Context(), probe, client.DryRunAll)
			if err != nil && strings.Contains(err.Error(), "RESTMapping") {
				return err
			}
			return nil
		})
	}
}

// RBAC renders the rules as a ClusterRole in YAML, for a golden file.
func RBAC(name string, rules []rbacv1.PolicyRule) string {
	text, err := yaml.Marshal(rbacv1.ClusterRole{
		TypeMeta:   metav1.TypeMeta{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole"},
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Rules:      rules,
	})
	if err != nil {
		panic(err) // A ClusterRole holds only strings.
	}
	return string(text)
}
