// Package automation decides when a violated policy launches an AnsibleJob, so that each trigger
// gets exactly one. It follows the PolicyAutomation of Open Cluster Management's
// governance-policy-propagator; package ocm binds it to that project's CRDs.
//
// Launches are numbered, and a job's name depends on its number alone, so every attempt at a launch
// aims at one name. The job is the record of its launch, kept by [Finalizer], until one write to the
// automation has both counted it and spent its trigger.
//
// A host of this machine has three duties:
//
//   - A live observation reads the automation, then the jobs named by [Automation.Slots], then the
//     policy, in that order and past every cache.
//   - Each write to the automation is conditional on the version that was read.
//   - A pass lasts at most a third of [Options].Hold.
//
// [NewContext], [NewJob], [HasJobForGeneration] and [HasJobForResourceVersion] also work without the
// machine.
package automation
