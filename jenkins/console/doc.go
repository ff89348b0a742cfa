// Package console is a client for Jenkins' script console and for the parts of its remote API that an operator
// needs: tokens, folders, the queue and builds.
//
// Jenkins answers 200 whether or not a script worked, so a script counts as run only when its answer ends with a
// marker made for that request. Every value reaches Groovy as data, never as source. Every error is an [*Error]
// whose text is fit to store in a condition: it holds no secret and is the same each time the same thing goes wrong.
//
// # Terms
//
//   - A crumb is Jenkins' token against forged requests. A POST must carry one, with the cookie that came with it.
//   - The frame is the Groovy that surrounds the work of every script. It decodes the values, catches what is thrown,
//     and prints the marker.
//   - A mount is the directory in Jenkins' container where the kubelet keeps the files of a Kubernetes Secret.
//
// # Reading order
//
//   - client.go and errors.go: how to make a client, and what can go wrong.
//   - token.go: API tokens. folders.go and builds.go: the other calls of the remote API.
//   - scripts.go, agent.go, seed.go and secret.go: the calls that run Groovy from the folder groovy. frame.go
//     builds their requests and reads their answers, and redact.go removes secrets from their output.
//   - http.go, crumb.go and bulkhead.go: how each request is sent.
package console
