// Package jenkins holds no code. The packages below it reconcile Jenkins servers. Two are machines, which only
// decide, and each has a binding, which runs it on the custom resource of an existing operator.
//
//   - lifecycle takes a deployed Jenkins to ready. Its binding is edp, for epam/edp-jenkins-operator.
//   - userconfig applies scripts, configuration as code, seed jobs, restores and backups. Its binding is jenkinsio,
//     for jenkinsci/kubernetes-operator.
//   - console is the HTTP client that both bindings use.
//   - consoletest is a stand-in for Jenkins, for the tests of a program that uses a binding or the client.
package jenkins
