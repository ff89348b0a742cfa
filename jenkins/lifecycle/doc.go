// Package lifecycle decides how to bring a Jenkins from freshly deployed to ready, as the Jenkins operator of
// EPAM's EDP does. Something else, such as a Helm chart, deploys Jenkins. The machine provides the admin password,
// waits for the rollout, asks Jenkins for an API token, and then calls three functions that set Jenkins up.
//
// The package is pure. A host observes the cluster and performs the actions; package edp is the host for EDP's
// Jenkins resource.
//
// # Terms
//
//   - A step is one piece of the work, with a condition of its own. Each pass goes through the steps from the
//     first, also when the resource is ready, and stops at the first one that waits or fails.
//   - A port is a step whose code the host supplies: [Configure], [Expose] and [Integrate].
//   - The phase is the stored state. It tells others how far any pass has come, and never causes a step to be skipped.
//   - A setback is the stored note of a step that failed or has to wait. It says when to try again.
//   - The basis is a digest of all that a step depends on. An answer or a setback counts only while it stays the same.
//
// # Reading order
//
//   - machine.go and options.go: the phases, the conditions, and how the machine is put together.
//   - observed.go and actions.go: what a host reports, and what it is asked to do.
//   - rules.go: the order of the work. followups.go: what is then changed in a rule's decision.
//   - facts.go: the tests that guard both. They use address.go to find Jenkins' URLs, steps.go to choose a step's
//     action, and attempt.go to tell how that action ended.
//   - records.go: what is remembered between passes. preview.go: what a switch from the original would stop.
package lifecycle
