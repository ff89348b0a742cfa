// Package layer decides whether a Terraform directory needs a plan, an apply or nothing.
//
// It follows the TerraformLayer controller of Burrito (github.com/padok-team/burrito), and adds
// approval of a single plan, and holds for plans that delete, change too much or only undo drift. It
// runs no Terraform: it asks for a run with [CreateRun], and learns the result from what the runner
// recorded on the layer.
//
// The machine is pure and fits any CRD. Package burrito binds it to Burrito's.
//
// # Terms
//
//   - A layer is one Terraform or OpenTofu directory on one git branch.
//   - A run is one plan or one apply. The runner executes it, and on success writes a report on the layer.
//   - A plan's sum is its digest, and its summary is the text that counts its changes.
//   - Drift is a change to the infrastructure that did not come from the code. Plans are repeated to find it.
//   - A sync request is a user's request for a plan. A sync window allows or denies runs at certain times.
//   - A hold keeps a plan from being applied until a user approves it. There are three: for drift, for
//     the number of changes, and for deletes. The last is called the delete guard, and is no statemachine.Guard.
//   - The lock keeps two runs out of one directory. A rival is an unfinished run of another layer with the same lock.
//     A rival is queued until something begins to execute it. One that stays queued is withdrawn, which deletes it.
//   - A pull request's layer is a copy of another layer, which plans unmerged code against that layer's state.
//
// # Reading order
//
// Start with what goes in and out: machine.go, options.go, observed.go and actions.go. A decision
// then goes through these files in turn:
//
//   - records.go derives the history of runs.
//   - facts.go answers questions about the layer, with age.go, approval.go, guard.go, holds.go and source.go.
//   - rules.go picks the next step from the answers, with lock.go and pullrequest.go.
//   - create.go asks for a run, unless a window (windows.go), a rival (rivals.go) or a back-off (loops.go) is in its way.
//   - followups.go adds what is due whichever rule fired, such as deleting old runs (prune.go).
//
// findruns.go comes before all that. It tells a binding which reads make sure that no run is
// overlooked, and relies on the names of runname.go. findlock.go does the same for the lock.
package layer
