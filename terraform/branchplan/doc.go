// Package branchplan keeps a plan-only copy of a Terraform object for each open pull request, as
// the branch planner of tofu-controller (github.com/flux-iac/tofu-controller) does.
//
// [New] returns the machine that decides when to create, update and delete the copies, and what to
// post on a pull request. [PlanSource] and [PlanObject] build the copies without it. All of it is
// pure; the package tofu runs it on a cluster.
//
// # Terms
//
//   - The primary is a user's Terraform object, and the primary source is the Flux GitRepository that
//     it applies.
//   - Each pull request gets two copies. The plan source follows its branch. The plan object plans
//     that branch against the primary's state, and can never apply.
//   - A primary is listed if the planner's ConfigMap covers it.
//   - The git host is GitHub or the like, and a poll is one look at it.
//   - A placeholder is the comment that answers "!replan", and that the new plan later replaces.
//
// # Reading the code
//
// Start with observed.go, actions.go and answers.go, which hold what goes in and what comes out.
// Then read facts.go, rules.go and followups.go, which are the table that makes each decision.
//
// A rule that touches copies calls survey.go, which goes through the pull requests one by one. It asks
// filter.go whether each deserves copies, and hands it to update.go or removal.go. Once the copies
// are up to date, replan.go and post.go deal with the comments, and result.go and failure.go say what
// there is to post. repeats.go blanks a comment that has arrived twice. What went wrong on the way is
// reported by events.go, remembered by records.go, and retried as backoff.go says.
//
// The rest can be read as needed: copies.go and names.go say what a copy looks like, origin.go and
// inventory.go whose it is, and related.go and index.go how a caller finds it. config.go and listed.go
// turn the ConfigMap into the answer to "is this primary listed?".
package branchplan
