// Package jenkins holds no code. Its children reconcile Jenkins servers:
//
//   - lifecycle takes a deployed Jenkins from installed to ready, and edp binds it to the resource of
//     epam/edp-jenkins-operator.
//   - userconfig applies scripts, configuration as code, seed jobs, restores and backups, and jenkinsio binds it to
//     the resource of jenkinsci/kubernetes-operator.
//   - console is the HTTP client that both bindings use.
package jenkins
