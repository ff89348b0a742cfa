package cache

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller"
)

// Controller returns the controller for Caches.
// doc:wiring
func Controller(registry Registry) *controller.Controller[*Cache] {
	return controller.For(decide).
		Owns(&corev1.ConfigMap{}, &corev1.Secret{}, &corev1.Service{}).
		Owns(&appsv1.StatefulSet{}, &policyv1.PodDisruptionBudget{}, &batchv1.Job{}).
		Refers(&corev1.Secret{}, func(c *Cache) string { return c.Spec.TLSSecret }).
		Step("register", registry.Register).
		Finalizer(Finalizer, registry.Deregister).
		PausedWhen(func(c *Cache) bool { return c.Spec.Paused })
}

// doc:end

// doc:decide
func decide(in controller.Input[*Cache]) controller.Decision {
	c := in.Object
	set, err := c.StatefulSet()
	if err != nil {
		return controller.Stalled("InvalidSpec", err.Error())
	}
	config := children.Apply(c.ConfigMap())
	password := children.Once(c.Password(), children.Random("password"))
	servers := children.Apply(set,
		children.After(password),
		children.RollsWith(config, in.Secret(c.Spec.TLSSecret)),
		children.When(c.Spec.Autoscaled, children.Yield("spec.replicas")))
	registered := children.Step("register", children.AfterReady(servers))

	plan := children.Plan(in.Children, config, password, servers, registered,
		children.Apply(c.Service()),
		children.Each(c.Shards()),
		children.If(c.Spec.DisruptionBudget, children.Apply(c.Budget(), children.Optional())),
		children.Every(c.Spec.BackupSchedule, 3, c.Backup(), children.AfterReady(servers, registered)))

	live := &appsv1.StatefulSet{}
	in.Child(c.Name, live)
	return plan.Decision(Status{ReadyReplicas: live.Status.ReadyReplicas, Endpoint: c.Endpoint()})
}

// doc:end
