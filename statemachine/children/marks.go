package children

import "github.com/settle/settle/internal/own"

// What is written on a child is a stored format.
const (
	// OwnerLabel holds the UID of a child's owner.
	OwnerLabel = own.Prefix + "owner"
	// ControllerLabel holds the name of the controller that made the child.
	ControllerLabel = own.Prefix + "controller"
	// OwnerAnnotation holds "namespace/name" of the owner, on a child that can have no owner reference.
	OwnerAnnotation = own.Prefix + "owner-name"
	// KeepAnnotation is for people. It keeps a child that is no longer desired, with any value but "false".
	KeepAnnotation = own.Prefix + "keep"

	// nameAnnotation holds the child's own "namespace/name", which tells it from a copy that someone has made.
	nameAnnotation = own.Prefix + "name"
	// prunableAnnotation is "true" or "false", if the child has an option that says so.
	prunableAnnotation = own.Prefix + "prunable"
	digestAnnotation   = own.Prefix + "digest"
	inputsAnnotation   = own.Prefix + "inputs"
	scheduleAnnotation = own.Prefix + "schedule"
	firingAnnotation   = own.Prefix + "firing"
)

// FieldManager returns the name under which the controller applies its children.
func FieldManager(controller string) string { return "settle-" + controller }

// Finalizer returns the finalizer that holds an owner until its children in other namespaces have gone.
func Finalizer(controller string) string { return own.Prefix + controller }
