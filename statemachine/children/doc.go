// Package children plans the objects that an owner keeps in shape. It is pure.
//
// A decision lists the children that it wants, with [Apply], [Once] and the other constructors. [Plan]
// compares them with what was [Observed], and returns the writes and deletes that are needed, and whether
// the owner is ready. A child that is as desired costs no request.
//
// Most programs use it through the package controller, which does the observing and the writing. An
// adapter.Reconciler can use it through adapter.Children.
package children
