// Package internal groups the machinery below statemachine. It has no code of its own.
//
// Start with pass, which chooses each request of a reconcile pass, and then read driver, which makes
// those requests. The others are tools: recording is the format of recorded decisions, content digests Go
// values, tree and kinds know the shape of Kubernetes objects, and failedpass and apptest serve tests.
package internal
