// Package adapter runs a machine as a controller-runtime Reconciler, for typed and unstructured
// objects, and supplies the common Kubernetes actions.
package adapter
