// Package branchplan keeps a plan-only copy of a Terraform object for each open pull request, as
// the branch planner of tofu-controller (github.com/flux-iac/tofu-controller) does.
//
// The primary is a user's Terraform object, and the primary source is the Flux GitRepository that it
// applies. For a pull request, the plan source follows its branch, and the plan object plans that
// against the primary's state and can never apply.
//
// [PlanSource] and [PlanObject] build the two copies. [New] returns the machine that decides when to
// create, update and delete them, and what to post. All of it is pure; the package tofu runs it on a cluster.
package branchplan
