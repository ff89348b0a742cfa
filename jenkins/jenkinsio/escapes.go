package jenkinsio

import "github.com/settle/settle/jenkins/userconfig"

// unescaped returns the seed as the original operator reads it, and describes the difference for the machine.
func (s seed) unescaped() (seed, userconfig.Escaped) {
	// The original operator pastes these fields into Groovy.
	pasted := map[string]*string{
		"targets": &s.Targets, "additionalClasspath": &s.AdditionalClasspath,
		"repositoryUrl": &s.RepositoryURL, "repositoryBranch": &s.Branch, "credentialID": &s.CredentialID,
		"pollSCM": &s.PollSCM, "buildPeriodically": &s.BuildPeriodically,
	}
	texts := map[string]string{}
	for name, field := range pasted {
		texts[name] = *field
	}
	decoded, escaped := userconfig.UnescapeSeed(texts)
	for name, field := range pasted {
		*field = decoded[name]
	}
	return s, escaped
}
