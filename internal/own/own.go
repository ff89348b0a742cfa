// Package own holds the prefix of settle's annotations and finalizers.
package own

// Prefix starts every annotation and finalizer that settle defines. It is a stored format.
const Prefix = "settle.settle.github.io/"
