// Package terraform groups the controllers for Terraform and OpenTofu. It has no code of its own.
//
// Each controller is two packages. Its machine makes the decisions, is pure, and fits any CRD. Its binding
// reads and writes the objects of an existing operator.
//
//   - layer plans and applies one directory. Its binding is burrito.
//   - branchplan plans each open pull request. Its binding is tofu, for tofu-controller.
package terraform
