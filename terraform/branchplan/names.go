package branchplan

import (
	"cmp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/own"
)

// All of this file is a stored format. Apart from the shortening and our own annotations, it is that
// of tofu-controller, so that each planner recognises the other's copies.

// PlannerLabel has the value "true" on every copy. An object that has it is never a primary.
const PlannerLabel = "infra.weave.works/branch-planner"

const (
	numberLabel = "infra.weave.works/pr-id"
	// copiesLabel names the object that was copied: the primary, or the primary source.
	copiesLabel      = "infra.weave.works/primary-resource"
	commentIDKey     = "infra.weave.works/comment-id"
	originKey        = own.Prefix + "copy-of"
	handledKey       = own.Prefix + "replanned"
	postedKey        = own.Prefix + "posted"
	errorRevisionKey = "infra.weave.works/error-revision"

	numberSeparator = "-pr-"
	// maxPlanName leaves room for the "-tf-runner" of the pod's name.
	maxPlanName = 243
	// maxDependantName leaves room for the "tf.dependency.of." of a finalizer.
	maxDependantName = 46
	maxSourceName    = 253
	sourceDigits     = 20
	shortDigits      = 16
)

func planName(primary string, number int) string {
	return fit(primary, numberSeparator+strconv.Itoa(number), maxPlanName)
}

func shortPlanName(primary string, number int) string {
	return fit(primary, numberSeparator+strconv.Itoa(number), maxDependantName)
}

// workingPlanName returns the usual name if tofu-controller can work with it, and else the short one.
// tofu-controller stores a plan under "tfplan-<workspace>-<name>", and puts the name into a finalizer on each
// object in spec.dependsOn. Kubernetes refuses either if it is too long.
func workingPlanName(primary *object, workspace string, number int) string {
	name := planName(primary.GetName(), number)
	hasDependencies := len(field[[]any](primary, "spec", "dependsOn")) > 0
	if hasDependencies || len("tfplan-"+workspace+"-"+name) > validation.DNS1123SubdomainMaxLength {
		return shortPlanName(primary.GetName(), number) // It is the usual one if that is short enough.
	}
	return name
}

// isPlanName reports whether one of the primary's plan objects could have the name.
func isPlanName(primary, name string) bool {
	_, number, ok := cutNumber(name)
	return ok && (name == planName(primary, number) || name == shortPlanName(primary, number))
}

func workspaceOf(terraform *object) string {
	return cmp.Or(field[string](terraform, "spec", "workspace"), "default")
}

func planSourceName(primary, source string, number int) string {
	n := strconv.Itoa(number)
	return fit(source, "-"+names.Hash(primary+"-"+source+"-"+n, sourceDigits)+numberSeparator+n, maxSourceName)
}

// fit joins the two, and shortens the name if the limit requires it.
func fit(name, suffix string, limit int) string {
	room := limit - len(suffix)
	if len(name) > room {
		name = strings.TrimRight(name[:room-shortDigits-1], ".") + "-" + names.Hash(name, shortDigits)
	}
	return name + suffix
}

func labelValue(name string) string { return names.Label(name, shortDigits) }

// parseNumber accepts only what strconv.Itoa gives for a positive number.
func parseNumber(s string) (int, bool) {
	n, err := strconv.Atoi(s)
	return n, err == nil && n > 0 && strconv.Itoa(n) == s
}

// cutNumber splits "<stem>-pr-<number>".
func cutNumber(name string) (stem string, number int, ok bool) {
	i := strings.LastIndex(name, numberSeparator)
	if i < 0 {
		return "", 0, false
	}
	number, ok = parseNumber(name[i+len(numberSeparator):])
	return name[:i], number, ok
}

// mayNamePlanSource reports whether the name can be that of one of the primary's plan sources, for
// any source. A name that may have been shortened does not reveal its source, and so always can.
func mayNamePlanSource(primary, name string) bool {
	stem, number, ok := cutNumber(name)
	if !ok || len(stem) <= sourceDigits+1 {
		return false
	}
	mayBeShortened := len(name) >= maxSourceName-1
	source := stem[:len(stem)-sourceDigits-1]
	return mayBeShortened || name == planSourceName(primary, source, number)
}
