package family

// Users know these by their text, which the manual lists.

// The reasons of a plan's conditions. All but the first three come with Stalled.
const (
	ReasonReady       = "ChildrenReady"
	ReasonProgressing = "Progressing"
	ReasonDeleting    = "Deleting"
	// ReasonInvalid means that the decision lists a child wrongly, or that a schedule does not parse.
	ReasonInvalid = "InvalidChild"
	// ReasonNameTaken means that another object has a child's name.
	ReasonNameTaken = "NameTaken"
	// ReasonLost means that a child of Once, or a generated value, has disappeared.
	ReasonLost = "ChildLost"
	// ReasonMissingSecret means that a Secret, or a key of one, that a child needs does not exist.
	ReasonMissingSecret = "MissingSecret"
	// ReasonImmutable means that the server refuses to change a field, and ReasonRefused that it finds the child invalid.
	ReasonImmutable = "ImmutableField"
	ReasonRefused   = "ChildRefused"
	// ReasonNotConverging means that a write succeeds, and the child is still not as desired.
	ReasonNotConverging = "NotConverging"
	// ReasonChildFailed means that a child reports a failure, as a Job or a rollout may.
	ReasonChildFailed = "ChildFailed"
	// ReasonContested means that another writer undoes each of our writes.
	ReasonContested = "FieldContested"
	// ReasonKindMissing means that the cluster lacks the CRD of a child.
	ReasonKindMissing = "KindMissing"
)

// The reasons of the Warnings about what has no say in Ready.
const (
	// ReasonStepFailed is for an optional step, and ReasonRunFailed for a run of a schedule.
	ReasonStepFailed = "StepFailed"
	ReasonRunFailed  = "RunFailed"
	// ReasonLeftOver is for an object of an earlier release that the controller does not prune.
	ReasonLeftOver = "LeftOver"
)

// ConditionScheduleFailed is True from when a run of children.Every fails until a later one succeeds.
const ConditionScheduleFailed = "ScheduleFailed"

// The reasons that the package controller gives by itself.
const (
	// ReasonPaused means that a change waits for the pause to end.
	ReasonPaused = "Paused"
	// ReasonUndeclared means that the decision uses something that the controller was not told of.
	ReasonUndeclared = "Undeclared"
	// ReasonInvalidSelector means that the selector of Selects does not parse.
	ReasonInvalidSelector = "InvalidSelector"
	// ReasonFieldPruned means that the CRD lacks a field of the status.
	ReasonFieldPruned = "FieldPruned"
)
