package children

import "github.com/settle/settle/statemachine/internal/family"

// Finalizer returns the finalizer that holds an owner until its children in other namespaces have gone.
func Finalizer(controller string) string { return family.Finalizer(controller) }
