package family

import (
	"strings"
	"unicode"

	"github.com/settle/settle/internal/own"
)

// The controller writes these marks on a child. They are a stored format.
const (
	// OwnerLabel holds the UID of the child's owner.
	OwnerLabel = own.Prefix + "owner"
	// ControllerLabel holds the name of the controller that made the child.
	ControllerLabel = own.Prefix + "controller"
	// OwnedByAnnotation holds "Kind.group/namespace/name" of the owner. Version 1 of the marks lacks it.
	OwnedByAnnotation = own.Prefix + "owned-by"
	// OwnerNameAnnotation holds "namespace/name" of the owner. Only version 1 has it, on children elsewhere.
	OwnerNameAnnotation = own.Prefix + "owner-name"
	// NameAnnotation holds the child's own "namespace/name", which tells it from a copy that someone has made.
	NameAnnotation = own.Prefix + "name"
	// PrunableAnnotation is "true" or "false", if the child has an option that says so.
	PrunableAnnotation = own.Prefix + "prunable"
	// RetainedAnnotation is "true" on a child that the controller lets outlive its owner.
	RetainedAnnotation = own.Prefix + "retained"
	// GeneratedAnnotation lists the keys of a Secret whose values cannot be made again.
	GeneratedAnnotation = own.Prefix + "generated"
	// SecretsAnnotation is on a child that holds data. It lists the generated Secrets that have existed beside it.
	SecretsAnnotation = own.Prefix + "secrets"
	// DigestAnnotation holds a digest of the description that was applied last.
	DigestAnnotation = own.Prefix + "digest"
	// InputsAnnotation is on a pod template, and holds the digest for RollsWith.
	InputsAnnotation = own.Prefix + "inputs"
	// ReplacesAnnotation is on a Pod whose images were changed. It lists the containers that ran before.
	ReplacesAnnotation = own.Prefix + "replaces"
	// ScheduleAnnotation and FiringAnnotation say which schedule has made a run, and for which time.
	ScheduleAnnotation = own.Prefix + "schedule"
	FiringAnnotation   = own.Prefix + "firing"
	// ReportedAnnotation is "true" on a failed run whose warning has been sent.
	ReportedAnnotation = own.Prefix + "reported"
	// RevisionLabel is on a member of Rolling, and holds a digest of the description that it was made from.
	RevisionLabel = own.Prefix + "revision"
)

// People write these annotations. The first two count with any value but "false", and outrank the code.
// They do not count on a Secret, ConfigMap, Role or RoleBinding in another namespace, unless it holds
// generated values: a tenant could otherwise block a revocation.
const (
	// KeepAnnotation, on a child, protects it from being pruned or recreated.
	KeepAnnotation = own.Prefix + "keep"
	// RetainAnnotation, on a child, also lets it outlive its owner.
	RetainAnnotation = own.Prefix + "retain"
	// RemakeAnnotation, on an owner, lists lost children and ended Jobs to make again, as in
	// "Secret/web-auth, Job/web-migrate". The controller removes it once it has done so.
	RemakeAnnotation = own.Prefix + "remake"
)

// MayHaveVolumes reports whether the object is of a kind that gets a SecretsAnnotation.
func MayHaveVolumes(key Key) bool {
	return key.Is("", "PersistentVolumeClaim") || key.Is("apps", "StatefulSet")
}

// UsedSecrets returns the Secrets that a SecretsAnnotation in the namespace names.
func UsedSecrets(namespace, annotation string) (keys []Key) {
	for _, name := range SplitNames(annotation) {
		keys = append(keys, Key{Kind: "Secret", Namespace: namespace, Name: name})
	}
	return keys
}

// SplitNames reads an annotation that lists names, with commas or spaces between them.
func SplitNames(list string) []string {
	if list == "" {
		return nil
	}
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// FieldManager returns the name under which the controller applies its children.
func FieldManager(controller string) string { return "settle-" + controller }

// MarksManager returns the name under which the controller changes its marks on a child. No controller's
// name holds a colon, so it is nobody's FieldManager.
func MarksManager(controller string) string { return FieldManager(controller) + marksSuffix }

const marksSuffix = ":marks"

// IsMarksManager reports whether the name is the MarksManager of any controller.
func IsMarksManager(name string) bool { return strings.HasSuffix(name, marksSuffix) }

// EditsManager returns the name under which the controller writes a description that no apply can carry.
func EditsManager(controller string) string { return FieldManager(controller) + ":edits" }

// Finalizer returns the finalizer that holds an owner until its children in other namespaces have gone.
func Finalizer(controller string) string { return own.Prefix + controller }
