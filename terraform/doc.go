// Package terraform groups the machines for Terraform and OpenTofu: layer with its binding burrito,
// and branchplan with its binding tofu. It has no code of its own.
package terraform
