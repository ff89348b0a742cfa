// Package automation decides when a violated policy launches an AnsibleJob, so that each trigger
// gets exactly one. It follows the PolicyAutomation of Open Cluster Management's
// governance-policy-propagator, whose controller is called "the original" here. Package ocm binds
// the machine to that project's CRDs.
//
// # Terms
//
//   - An automation is a PolicyAutomation. It names one policy and one job template.
//   - A trigger is a reason for one job: a rerun request, a violation while the mode is once, or a
//     cluster's new violation while the mode is everyEvent. Those are the three kinds of launch. A
//     trigger is spent when the automation has been changed so that it no longer asks for the job.
//   - The ledger, which is stored on the automation, counts the launches of each kind.
//   - A slot is the name that the next job of a kind will have. It is derived from the count, so
//     every attempt at one launch uses one name, and the API server lets only one of them succeed.
//   - To commit a job is to count it in the ledger and to spend its trigger, in one write. Until
//     then the job itself is the only record of the launch.
//   - A job is held while it has [Finalizer], which keeps its name taken even if someone deletes it.
//     It is released some time after the commit, when no slow replica can still try to create it.
//   - An entry remembers the last launch for one cluster, in the mode everyEvent.
//
// # Hosting the machine
//
// A host of this machine has three duties:
//
//   - A live observation reads the automation, then the jobs named by [Automation.Slots], then the
//     policy, in that order and past every cache. [ReadEvidence] reads past every cache too.
//   - Each write to the automation is conditional on the version that was read.
//   - A pass lasts at most [Options.LongestPass].
//
// [NewContext], [NewJob], [HasJobForGeneration] and [HasJobForResourceVersion] also work without the
// machine.
//
// # Reading the code
//
// Start with observed.go and actions.go, which are what goes in and what comes out. The table is in
// facts.go, rules.go and followups.go. Then follow one launch through ledger.go, slots.go, launch.go,
// commit.go and holds.go. The mode everyEvent is in entries.go, the jobs of the original are in
// takeover.go, and requests that keep coming back are in gitops.go and loops.go. A job's content is
// built by job.go, context.go and variables.go.
package automation
