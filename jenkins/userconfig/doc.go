// Package userconfig decides how to make an empty Jenkins the user's own: it applies configuration as code and
// Groovy scripts, restores a backup, runs seed jobs, and takes backups on a schedule. Package jenkinsio binds the
// machine to the resource of jenkinsci/kubernetes-operator.
//
// Jenkins' home directory is lost with its pod, so all progress is tied to the pod's UID, and a new pod starts from
// the beginning. [Records] is the only memory, and must be stored in one write.
//
// # Terms
//
//   - The host is the program that fills [Observed], performs the actions and stores the records.
//   - The base phase is another controller, which makes the pod and clears the resource's status for each new one.
//   - The shared status ([Status]) holds the fields that both the base phase and this machine write. The machine
//     stores its records first, and then copies from them to the status with the action [Publish].
//   - A takeover is the first look at a resource that has no records. Only then is the status believed about the pod.
//   - CasC is configuration as code: YAML files that a Jenkins plugin applies.
//   - A seed is a Jenkins job that generates other jobs from a repository. The [Agent] runs its builds.
//   - An archive is the file that a backup writes. It is known by its number, and a backup under a number that is in
//     use overwrites that archive.
//   - The farewell backup is the last one of a terminating pod. The base phase takes it under Status.PendingBackup if
//     the pod has completed, and otherwise the machine does.
//   - A number is spoiled if its archive may be partial, or be of an empty Jenkins. It is never restored.
//
// # Reading order
//
// Start with machine.go, observed.go and actions.go, which say what goes in and what comes out. A decision then has
// two halves. First records.go brings the records up to date, with the help of pod.go (is this still the same pod?)
// and failures.go. Then the table decides: facts.go has its tests, rules.go picks the step whose turn it is, and
// followups.go adds what all rules share.
//
// Each step has a file with both of its halves: files.go, restore.go, backup.go, and seeds.go with builds.go, crowds.go
// and agent.go. All but backup.go answer with the stepPlan of plan.go. The rest are ledger.go (the archives' numbers),
// items.go (what has been applied), escapes.go and unescape.go (how backslashes are read), lists.go (records that are
// too large to store as they are), preview.go, status.go, labels.go, validate.go and options.go.
package userconfig
