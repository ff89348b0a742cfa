// Package requeue says when a controller should look at an object again, and why.
//
// A [Result] holds an instant, not a delay, so it cannot go negative while a pass runs: an instant
// that has passed means now.
package requeue
