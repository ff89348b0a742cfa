package controller_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/apptest"
)

func containerOf(d *appsv1.Deployment) *corev1.Container { return &d.Spec.Template.Spec.Containers[0] }

// deploymentWith lists a Deployment that the function has adjusted.
func deploymentWith(adjust func(a *app, d *appsv1.Deployment), options ...children.Option) func(input) list {
	return func(in input) list {
		d := in.Object.Deployment()
		adjust(in.Object, d)
		return list{children.Apply(d, append(options, children.ReadyAtOnce())...)}
	}
}

var writeStories = stories{
	"a default makes way for a new strategy": func(t *testing.T) {
		eachCache(t, deploymentWith(func(a *app, d *appsv1.Deployment) {
			containerOf(d).Args = []string{a.Spec.Config}
			if a.Spec.Config == "two" {
				d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
			} else {
				containerOf(d).Env = []corev1.EnvVar{{Name: "OLD", Value: "x"}}
			}
		}, children.Yield("spec.replicas")), func(f *fixture) {
			d := f.app.Deployment()
			f.start(deployments).update(d, func() {
				d.Spec.Replicas = ptr.To[int32](7)
				d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, corev1.Container{Name: "sidecar", Image: "proxy"})
			})
			generation := d.Generation
			f.setConfig("two")
			f.await("ChildrenReady")
			assert.Equal(f, appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, live(f, d).Spec.Strategy)
			assert.Equal(f, generation+1, d.Generation, "the pods roll once")
			assert.Empty(f, containerOf(d).Env)
			assert.Equal(f, []int{7, 2}, []int{int(*d.Spec.Replicas), len(d.Spec.Template.Spec.Containers)}, "what others have set stays")
			f.assertQuietAfterARestart()

			f.setConfig("three")
			assert.Equal(f, appsv1.RollingUpdateDeploymentStrategyType, live(f, d).Spec.Strategy.Type, "the field is ours, so it goes again")
		})
	},

	"a Service and a StatefulSet change their types": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			service, set := in.Object.Service(), in.Object.StatefulSet()
			service.Spec.Type = corev1.ServiceType(in.Object.Spec.Host)
			if service.Spec.Type == corev1.ServiceTypeExternalName {
				service.Spec.ExternalName = "example.com"
				set.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
			}
			return list{children.Apply(service), children.Apply(set, children.ReadyAtOnce())}
		}).start(services, statefulSets)
		for _, serviceType := range []string{"LoadBalancer", "ClusterIP", "NodePort", "ExternalName", "ClusterIP"} {
			f.edit(func(s *apptest.Spec) { s.Host = serviceType })
			f.await("ChildrenReady")
			assert.EqualValues(t, serviceType, live(f, f.app.Service()).Spec.Type)
		}
	},

	"the later of two variables wins": func(t *testing.T) {
		f := newFixture(t, deploymentWith(func(_ *app, d *appsv1.Deployment) {
			containerOf(d).Env = []corev1.EnvVar{{Name: "A", Value: "default"}, {Name: "B", Value: "b"}, {Name: "A", Value: "extra"}}
		})).start(deployments)
		f.await("ChildrenReady")
		assert.Equal(t, []corev1.EnvVar{{Name: "B", Value: "b"}, {Name: "A", Value: "extra"}}, containerOf(live(f, f.app.Deployment())).Env)
	},

	"a list with repeated keys is written as it is": func(t *testing.T) {
		repeated := func(a *app) []corev1.EnvVar {
			return []corev1.EnvVar{{Name: "PATH", Value: "/bin"}, {Name: "PATH", Value: "$(PATH):/" + a.Spec.Config}}
		}
		f := newFixture(t, deploymentWith(func(a *app, d *appsv1.Deployment) {
			d.Labels["only-in-"+a.Spec.Config] = "x"
			if a.Spec.Config != "plain" {
				containerOf(d).Env = repeated(a)
			}
		})).start(deployments)
		d := f.app.Deployment()
		for _, config := range []string{"one", "two", "plain", "three", "four"} {
			f.setConfig(config)
			f.await("ChildrenReady")
			if config == "plain" {
				assert.Empty(t, containerOf(live(f, d)).Env)
			} else {
				assert.Equal(t, repeated(f.app), containerOf(live(f, d)).Env)
			}
			assert.Len(t, d.Labels, 4, "a label that is no longer set goes: %v", d.Labels)
		}
		f.assertQuietAfterARestart()
		f.update(d, func() { containerOf(d).Image = "edited" })
		f.settle()
		assert.Equal(t, "web:1", containerOf(live(f, d)).Image)
	},

	"an edit that an apply cannot undo is put back": func(t *testing.T) {
		described := func(a *app) *appsv1.Deployment {
			d := a.Deployment()
			containerOf(d).Env = []corev1.EnvVar{{Name: "A", Value: "a"}}
			containerOf(d).Ports = []corev1.ContainerPort{{Name: "web", ContainerPort: 80}}
			containerOf(d).LivenessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{TCPSocket: &corev1.TCPSocketAction{Port: intstr.FromInt32(80)}}}
			d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			return d
		}
		f := newFixture(t, func(in input) list {
			return list{children.Apply(described(in.Object), children.ReadyAtOnce()), children.Apply(in.Object.Service())}
		}).start(deployments, services)
		d, service := f.app.Deployment(), f.app.Service()
		wanted, wantedPorts := live(f, d).Spec.DeepCopy(), live(f, service).Spec.DeepCopy().Ports
		for name, edit := range map[string]func(){
			"a variable": func() {
				containerOf(d).Env[0] = corev1.EnvVar{Name: "A", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "metadata.name"}}}
			},
			"a port": func() { containerOf(d).Ports[0].ContainerPort = 81 },
			"a probe": func() {
				containerOf(d).LivenessProbe.ProbeHandler = corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}
			},
			"a volume": func() {
				d.Spec.Template.Spec.Volumes[0].VolumeSource = corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}
			},
		} {
			f.update(d, edit)
			f.settle()
			assert.Equal(t, *wanted, live(f, d).Spec, name)
		}
		f.update(service, func() { service.Spec.Ports[0].Port = 81 })
		f.settle()
		f.await("ChildrenReady")
		assert.Equal(t, wantedPorts, live(f, service).Spec.Ports)
		f.assertQuietAfterARestart()
	},

	"an empty value that means something is put back": func(t *testing.T) {
		denyAll := func(a *app) *networkingv1.NetworkPolicy { return &networkingv1.NetworkPolicy{ObjectMeta: a.Meta("")} }
		nobody := func(a *app) *rbacv1.Role { return &rbacv1.Role{ObjectMeta: a.Meta("")} }
		eachCache(t, func(in input) list {
			return list{children.Apply(denyAll(in.Object)), children.Apply(nobody(in.Object))}
		}, func(f *fixture) {
			f.start(&networkingv1.NetworkPolicy{}, &rbacv1.Role{})
			for _, edit := range []string{`{"podSelector":{"matchLabels":{"only":"some"}}}`, `{"ingress":[{}]}`, `{"podSelector":{"matchLabels":{"only":"again"}}}`} {
				f.patch(denyAll(f.app), `{"spec":`+edit+`}`)
				f.settle()
				assert.Equal(f, networkingv1.NetworkPolicySpec{PolicyTypes: []networkingv1.PolicyType{"Ingress"}}, live(f, denyAll(f.app)).Spec, edit)
			}
			f.patch(nobody(f.app), `{"rules":[{"apiGroups":[""],"resources":["secrets"],"verbs":["get"]}]}`)
			f.settle()
			assert.Empty(f, live(f, nobody(f.app)).Rules)
			f.assertQuietAfterARestart()
		})
	},

	"a claim that someone has grown holds nothing up": func(t *testing.T) {
		f := newFixture(t, func(in input) list {
			claim := in.Object.Claim()
			claim.Labels["config"] = in.Object.Spec.Config
			if in.Object.Spec.Config == "one" {
				claim.Spec.StorageClassName = &in.Object.Namespace
			}
			return list{children.Apply(claim)}
		})
		f.create(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: f.app.Namespace}, Provisioner: "example.com/none", AllowVolumeExpansion: ptr.To(true)})
		claim := live(f.start(claims), f.app.Claim())
		claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: corev1.ResourceList{"storage": resource.MustParse("512Mi")}}
		require.NoError(t, f.client.Status().Update(t.Context(), claim))
		f.settle()
		assert.Equal(t, "PersistentVolumeClaim web: its volume has yet to grow", f.await("Progressing"))
		require.NoError(t, f.client.Status().Patch(t.Context(), claim, client.RawPatch("application/merge-patch+json", []byte(`{"status":{"capacity":{"storage":"1Gi"}}}`))))
		f.awaitThat("the class is known", func() bool {
			return f.client.Patch(t.Context(), claim, client.RawPatch("application/merge-patch+json", []byte(`{"spec":{"resources":{"requests":{"storage":"5Gi"}}}}`))) == nil
		})
		f.assertQuiet()
		f.setConfig("two")
		f.await("ChildrenReady")
		assert.Equal(t, []string{"two", "5Gi"}, []string{live(f, claim).Labels["config"], claim.Spec.Resources.Requests.Storage().String()})
	},

	"a contested field is named with its manager": func(t *testing.T) {
		f := newFixture(t, deploymentWith(func(*app, *appsv1.Deployment) {})).start(deployments)
		for range 6 {
			f.patch(f.app.Deployment(), `{"spec":{"replicas":9}}`)
			f.settle()
		}
		assert.Regexp(t, `the manager "someone" keeps changing spec.replicas.*Yield`, f.await("FieldContested"))
		assert.Len(t, f.writes(), 1+5)
	},
}
