// Package simtest finds bugs in a controller-runtime operator, unchanged. It runs the operator's own
// SetupWithManager on a cluster in memory, in virtual time, under crashes, lost replies and lagging
// caches. Built-in checks judge each history, so there is no model and no property to write.
//
// Describe the operator and what its user does in a [Scenario], and pass that to [Check]. [Cluster] is
// the same cluster without a search, for ordinary tests. Neither needs a binary or opens a port.
//
// A search samples histories, so a clean one proves nothing. The manual's page on the simulator lists
// the checks, the faults, and where the cluster differs from a real one.
package simtest
