package webapp

import ctrl "sigs.k8s.io/controller-runtime"

// Reconciler stands for the type that kubebuilder has made.
type Reconciler struct{}

// doc:kubebuilder

// +kubebuilder:rbac:groups=example.com,resources=webapps,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=example.com,resources=webapps/status,verbs=patch
// +kubebuilder:rbac:groups=example.com,resources=webapps/finalizers,verbs=update
// +kubebuilder:rbac:groups=apps,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// SetupWithManager is what cmd/main.go calls already.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	return Controller.Setup(mgr)
}

// doc:end
