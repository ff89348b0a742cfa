// Package tofu runs the machine of package branchplan on the Terraform objects of tofu-controller
// (github.com/flux-iac/tofu-controller) and the GitRepositories of Flux (fluxcd.io). It replaces
// tofu-controller's branch planner, whose ConfigMap and copies it takes over. Package branchplan
// explains the terms.
//
// The only thing that it writes on a primary is one annotation, which holds what it has reported.
//
// To read the code, start with setup.go. Then observe.go gathers what the machine decides on, and do.go
// performs its actions. Every request to the git host goes through calls.go.
package tofu
