// Package faulttest finds crash and stale-cache bugs in any reconcile.Reconciler, on the fake client or on
// a real API server. Unless you need a real server, the package simtest finds more.
//
// A sweep runs a Scenario cleanly, and then once more for each fault at each write: the write fails, its
// reply is lost, the process crashes before or after it, or the cache lags behind it for up to three
// passes. Subresource writes and server-side apply count as writes. Each run must end in the same state as
// the clean one. Call Check from a test, or Sweep to get a Report.
//
// # When a pass runs
//
// After each step the reconciler runs until it is quiet. A pass that has changed an object runs again at
// once, as do all other keys. One that has returned an error or Requeue runs again at once three times, and
// then with back-off during a Wait. One that has returned RequeueAfter runs when a Wait reaches that time,
// or at once if the fault hit it. Any other waits for the next change or step. If the reconciler enforces
// its own back-off from stored times, end with a Wait that outlasts it.
//
// A run is reported if it panics, still fails after the last step, needs more than MaxPasses passes of a key
// at one instant, or fires more than 10,000 timers in one Wait. A clean run that does so, makes no write or
// is not repeatable is an error. So is one in which a step ends with a failing pass, unless that step sets MayFail.
//
// # What is compared
//
// The end state holds the objects of the kinds For and Kinds, every other object that was changed but for
// Events, and the value of Outside. Resource versions, generations and managed fields are ignored. An
// observedGeneration counts as current or by its number, a UID as the object that it belongs to, a generated
// name as its prefix, and a Secret's value as a digest. RFC 3339 times and the run's namespace become
// placeholders. Normalize removes anything else that may differ.
//
// # What a sweep misses
//
// A run has one fault, passes never overlap, and steps fall between them. Every change wakes every key, so a
// missing watch goes unnoticed. Only end states are compared: to catch harm that is later undone, count it
// and return the count from Outside. Requests that bypass the two given clients get no faults, a restarted
// process has a current cache, and a pass that blocks is ended only by the context.
package faulttest
