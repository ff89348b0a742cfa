package jenkinstest

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"

	"github.com/settle/settle/jenkins/console"
)

// Node is an agent as Jenkins knows it.
type Node struct {
	console.Agent
	// Secret changes with [Server.Replace].
	Secret string
}

// Node returns the node of that name, or the zero Node. With Groovy, the stand-ins hold the nodes instead.
func (s *Server) Node(name string) (node Node) {
	s.locked(func() { node = s.nodes[name] })
	return node
}

func (s *Server) defineAgent(fields map[string]string) (secret string) {
	executors, _ := strconv.Atoi(fields["executors"]) // Package console has written it.
	agent := console.Agent{Name: fields["node"], Home: fields["home"], Label: fields["label"], Executors: executors}
	s.locked(func() {
		sum := sha256.Sum256([]byte(s.boot + agent.Name))
		secret = hex.EncodeToString(sum[:])
		s.nodes[agent.Name] = Node{agent, secret}
	})
	return secret
}
