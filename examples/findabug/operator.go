package main

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// backups starts one pod for each ConfigMap that asks for a backup. It uses nothing of settle.
type backups struct {
	client.Client
	repaired bool
}

func (r *backups) SetupWithManager(mgr ctrl.Manager) error {
	r.Client = mgr.GetClient()
	return ctrl.NewControllerManagedBy(mgr).For(&corev1.ConfigMap{}).Owns(&corev1.Pod{}).Complete(r)
}

func (r *backups) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	request := &corev1.ConfigMap{}
	err := r.Get(ctx, req.NamespacedName, request)
	if err != nil || request.Labels["backup"] != "wanted" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	var pods corev1.PodList
	label := client.MatchingLabels{"backup-of": request.Name}
	err = r.List(ctx, &pods, client.InNamespace(req.Namespace), label)
	if err != nil || len(pods.Items) > 0 {
		return ctrl.Result{}, err
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, GenerateName: request.Name + "-", Labels: label},
		Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "dump", Image: "dump"}}},
	}
	if r.repaired {
		pod.Name, pod.GenerateName = request.Name+"-backup", ""
	}
	if err := ctrl.SetControllerReference(request, pod, r.Scheme()); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, client.IgnoreAlreadyExists(r.Create(ctx, pod))
}
