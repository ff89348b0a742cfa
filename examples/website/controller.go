package website

import (
	"context"
	"crypto/sha256"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Reconciler keeps a ConfigMap, a Service and a Deployment for each Website.
type Reconciler struct{ client.Client }

// SetupWithManager adds the controller to the manager.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&Website{}).
		Owns(&corev1.ConfigMap{}).Owns(&corev1.Service{}).Owns(&appsv1.Deployment{}).
		Complete(r)
}

// Reconcile brings one Website's children into shape, and reports whether it is served.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	site := &Website{}
	if err := r.Get(ctx, req.NamespacedName, site); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	page := &corev1.ConfigMap{}
	if err := r.keep(ctx, site, page, func() { page.Data = map[string]string{"index.html": site.Spec.Page} }); err != nil {
		return ctrl.Result{}, err
	}
	service := &corev1.Service{}
	if err := r.keep(ctx, site, service, func() { shapeService(site, service) }); err != nil {
		return ctrl.Result{}, err
	}
	servers := &appsv1.Deployment{}
	if err := r.keep(ctx, site, servers, func() { shapeDeployment(site, servers) }); err != nil {
		return ctrl.Result{}, err
	}

	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "RollingOut", ObservedGeneration: site.Generation}
	if isRolledOut(servers) {
		ready.Status, ready.Reason = metav1.ConditionTrue, "Serving"
	}
	changed := meta.SetStatusCondition(&site.Status.Conditions, ready)
	if !changed {
		return ctrl.Result{}, nil
	}
	return ctrl.Result{}, r.Status().Update(ctx, site)
}

func (r *Reconciler) keep(ctx context.Context, site *Website, child client.Object, shape func()) error {
	child.SetNamespace(site.Namespace)
	child.SetName(site.Name)
	_, err := ctrl.CreateOrUpdate(ctx, r, child, func() error {
		shape()
		return ctrl.SetControllerReference(site, child, r.Scheme())
	})
	return err
}

func labelsOf(site *Website) map[string]string { return map[string]string{"website": site.Name} }

func shapeService(site *Website, service *corev1.Service) {
	service.Spec.Selector = labelsOf(site)
	if len(service.Spec.Ports) == 0 {
		service.Spec.Ports = []corev1.ServicePort{{Port: 80}}
	}
}

// shapeDeployment sets only the fields that the operator cares for, and so keeps the server's defaults.
func shapeDeployment(site *Website, d *appsv1.Deployment) {
	pod := &d.Spec.Template
	if d.Spec.Selector == nil {
		d.Spec.Selector = &metav1.LabelSelector{MatchLabels: labelsOf(site)}
		pod.Labels = labelsOf(site)
		source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: site.Name}}
		pod.Spec.Volumes = []corev1.Volume{{Name: "page", VolumeSource: corev1.VolumeSource{ConfigMap: source}}}
		pod.Spec.Containers = []corev1.Container{{Name: "server", VolumeMounts: []corev1.VolumeMount{{Name: "page", MountPath: "/usr/share/nginx/html"}}}}
	}
	pod.Spec.Containers[0].Image = site.Spec.Image
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, "page-digest", fmt.Sprintf("%.8x", sha256.Sum256([]byte(site.Spec.Page))))
}

func isRolledOut(d *appsv1.Deployment) bool {
	want, s := *d.Spec.Replicas, d.Status
	return s.ObservedGeneration == d.Generation && s.Replicas == want && s.UpdatedReplicas == want && s.AvailableReplicas == want
}
