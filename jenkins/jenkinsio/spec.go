package jenkinsio

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

var jenkinsKind = schema.GroupVersionKind{Group: "jenkins.io", Version: "v1alpha2", Kind: "Jenkins"}

const kindPod, kindConfigMap, kindSecret = "Pod", "ConfigMap", "Secret"

func podName(j metav1.Object) string         { return "jenkins-" + j.GetName() }
func serviceName(j metav1.Object) string     { return "jenkins-operator-http-" + j.GetName() }
func credentialsName(j metav1.Object) string { return "jenkins-operator-credentials-" + j.GetName() }
func jobName(id string) string               { return id + "-job-dsl-seed" }

// ownSecrets lists the Secrets whose names follow from the resource's.
func ownSecrets(j metav1.Object) []userconfig.Label {
	return []userconfig.Label{{Kind: kindSecret, Name: credentialsName(j)}, {Kind: kindSecret, Name: agentName(j)}}
}

// spec is the part of the resource's spec that the user phase reads.
type spec struct {
	Groovy block  `json:"groovyScripts"`
	CasC   block  `json:"configurationAsCode"`
	Seeds  []seed `json:"seedJobs"`
	Backup struct {
		Container string  `json:"containerName"`
		Action    command `json:"action"`
		Interval  int64   `json:"interval"`
	} `json:"backup"`
	Restore struct {
		Container    string  `json:"containerName"`
		Action       command `json:"action"`
		GetLatest    command `json:"getLatestAction"`
		RecoveryOnce int64   `json:"recoveryOnce"`
	} `json:"restore"`
	Master struct {
		Containers []struct {
			Name string `json:"name"`
			Env  []struct {
				Name  string `json:"name"`
				Value string `json:"value"`
			} `json:"env"`
		} `json:"containers"`
		Plugins     []named `json:"plugins"`
		BasePlugins []named `json:"basePlugins"`
	} `json:"master"`
	API struct {
		Strategy string `json:"authorizationStrategy"`
	} `json:"jenkinsAPISettings"`
}

type named struct {
	Name string `json:"name"`
}

type block struct {
	Secret     named   `json:"secret"`
	ConfigMaps []named `json:"configurations"`
}

type command struct {
	Exec *struct {
		Argv []string `json:"command"`
	} `json:"exec"`
}

func (c command) argv() []string {
	if c.Exec == nil {
		return nil
	}
	return c.Exec.Argv
}

// seed is hashed as JSON, so its fields and their order are a stored format.
type seed struct {
	ID                    string `json:"id"`
	RepositoryURL         string `json:"repositoryUrl"`
	Branch                string `json:"repositoryBranch"`
	Targets               string `json:"targets"`
	CredentialType        string `json:"credentialType"`
	CredentialID          string `json:"credentialID"`
	AdditionalClasspath   string `json:"additionalClasspath"`
	PollSCM               string `json:"pollSCM"`
	BuildPeriodically     string `json:"buildPeriodically"`
	GitHubPushTrigger     bool   `json:"githubPushTrigger"`
	BitbucketPushTrigger  bool   `json:"bitbucketPushTrigger"`
	IgnoreMissingFiles    bool   `json:"ignoreMissingFiles"`
	FailOnMissingPlugin   bool   `json:"failOnMissingPlugin"`
	UnstableOnDeprecation bool   `json:"unstableOnDeprecation"`
}

func readSpec(u *unstructured.Unstructured) (*spec, error) {
	var s spec
	return &s, untyped.Decode(u, "spec", &s)
}

// block returns a step's block and where its Secret is mounted.
func (s *spec) block(step userconfig.Step) (b *block, mount string) {
	if step == userconfig.StepCasC {
		return &s.CasC, "/var/jenkins/configuration-as-code-secrets"
	}
	return &s.Groovy, "/var/jenkins/groovy-scripts-secrets"
}

// references lists, once each, the Secrets and ConfigMaps that the spec has us read.
func (s *spec) references() (refs []userconfig.Label) {
	seen := map[userconfig.Label]bool{}
	add := func(kind, name string) {
		if ref := (userconfig.Label{Kind: kind, Name: name}); name != "" && !seen[ref] {
			seen[ref], refs = true, append(refs, ref)
		}
	}
	for _, b := range []*block{&s.CasC, &s.Groovy} {
		add(kindSecret, b.Secret.Name)
		for _, c := range b.ConfigMaps {
			add(kindConfigMap, c.Name)
		}
	}
	for i := range s.Seeds {
		add(kindSecret, s.Seeds[i].secret())
	}
	return refs
}

const labelOwner, labelWatch, labelCredentialType = "jenkins-cr", "watch", "jenkins.io/credentials-type"

// missingLabels returns the labels to add to a referenced object. We need none of them to watch it, so a value that
// someone else has set stays. Only the credential's type is corrected, unless another resource has the Secret.
func (s *spec) missingLabels(jenkins metav1.Object, ref userconfig.Label, has map[string]string) map[string]string {
	owner := names.Label(jenkins.GetName(), 10)
	missing := map[string]string{}
	watched := s.CasC.names(ref) || s.Groovy.names(ref)
	for i := range s.Seeds {
		if seed := &s.Seeds[i]; ref.Kind == kindSecret && seed.imported() && seed.CredentialID == ref.Name {
			watched = true
			if now := has[labelCredentialType]; now == "" || now != seed.CredentialType && has[labelOwner] == owner {
				missing[labelCredentialType] = seed.CredentialType
			}
		}
	}
	for key, value := range map[string]string{"app": "jenkins-operator", labelOwner: owner, labelWatch: "true"} {
		if _, set := has[key]; watched && !set {
			missing[key] = value
		}
	}
	return missing
}

func (b *block) names(ref userconfig.Label) bool {
	if ref.Kind == kindSecret {
		return b.Secret.Name == ref.Name
	}
	return slices.Contains(b.ConfigMaps, named{ref.Name})
}

// imported reports whether a plugin imports the credential from its Secret, by a label.
func (s *seed) imported() bool {
	return s.CredentialType == "basicSSHUserPrivateKey" || s.CredentialType == "usernamePassword"
}

// secret returns the name of the Secret that holds the credential, if there is one to read.
func (s *seed) secret() string {
	if s.imported() || s.CredentialType == "githubApp" {
		return s.CredentialID
	}
	return ""
}

func (s *seed) job() console.SeedJob {
	return console.SeedJob{
		Name: jobName(s.ID), DisplayName: "Seed Job from " + s.ID,
		RepositoryURL: s.RepositoryURL, Branch: s.Branch, CredentialID: s.CredentialID, GitLFS: true,
		Targets: s.Targets, AdditionalClasspath: s.AdditionalClasspath,
		PollSCM: s.PollSCM, BuildPeriodically: s.BuildPeriodically,
		GitHubPushTrigger: s.GitHubPushTrigger, BitbucketPushTrigger: s.BitbucketPushTrigger,
		IgnoreMissingFiles: s.IgnoreMissingFiles, FailOnMissingPlugin: s.FailOnMissingPlugin, UnstableOnDeprecation: s.UnstableOnDeprecation,
	}
}

func textDigest(text string) string { return names.Hash(text, 32) }

func digestOf[T any](plain T) string {
	raw, _ := json.Marshal(plain) // It holds only strings and booleans.
	return textDigest(string(raw))
}
