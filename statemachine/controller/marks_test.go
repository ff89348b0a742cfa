package controller_test

// The marks that people read and write, as the manual gives them.
const (
	ownerLabel       = "settle.settle.github.io/owner"
	controllerLabel  = "settle.settle.github.io/controller"
	keepAnnotation   = "settle.settle.github.io/keep"
	retainAnnotation = "settle.settle.github.io/retain"
	remakeAnnotation = "settle.settle.github.io/remake"
)
