// Package edp runs the machine of package lifecycle on the Jenkins resource (v2.edp.epam.com/v1) of EPAM's
// edp-jenkins-operator. It reads and writes the same status fields and Secrets, so it can take over from that operator.
// EDP's own content, such as its Groovy scripts and its Keycloak and Gerrit integration, is not included: a program
// supplies it as a [Port].
//
// Start with setup.go and options.go. A pass reads with observe.go, acts with do.go, which leads to secrets.go and
// ports.go, and stores with status.go.
package edp
