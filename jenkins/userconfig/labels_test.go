package userconfig_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	uc "github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/machinetest"
)

type labels = map[string]string

const typeLabel = "jenkins.io/credentials-type"

// labelled returns the labels of an object that the owner has labelled, with a type of credential if one is given.
func labelled(owner string, credentialType ...string) labels {
	has := labels{"app": "jenkins-operator", "jenkins-cr": owner, "watch": "true"}
	for _, value := range credentialType {
		has[typeLabel] = value
	}
	return has
}

func TestWhichLabelsAreMissing(t *testing.T) {
	plain := uc.Label{Owner: "ci"}
	credential := uc.Label{Owner: "ci", CredentialType: "usernamePassword"}
	for name, tc := range map[string]struct {
		action    uc.Label
		has, want labels
	}{
		"all of them":                      {plain, nil, labelled("ci")},
		"values that are there stay":       {plain, labels{"app": "", "jenkins-cr": "other", "team": "x"}, labels{"watch": "true"}},
		"a type that is not wanted stays":  {plain, labelled("ci", "usernamePassword"), labels{}},
		"a credential gets its type":       {credential, nil, labelled("ci", "usernamePassword")},
		"also if it is another's":          {credential, labelled("other"), labels{typeLabel: "usernamePassword"}},
		"the right type needs nothing":     {credential, labelled("ci", "usernamePassword"), labels{}},
		"its owner corrects a wrong type":  {credential, labelled("ci", "secretText"), labels{typeLabel: "usernamePassword"}},
		"another resource leaves it":       {credential, labelled("other", "secretText"), labels{}},
		"a host's own entry asks for none": {uc.Label{Kind: "Secret", Name: "s"}, nil, nil},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, tc.want, tc.action.Missing(tc.has)) })
	}
}

func TestLabelling(t *testing.T) {
	// withSeed has one seed, whose credential is in the Secret "git".
	withSeed := func(credentialType string, has labels, edit func(*uc.Observed)) uc.Input {
		return fresh(func(in *uc.Input) {
			s := seed("a")
			s.CredentialType = credentialType
			s.Credential = uc.Secret{Name: "git", Keys: []string{"appId", "password", "privateKey", "username"}, Labels: has}
			in.Observed.Name, in.Observed.Seeds = "ci", []uc.Seed{s}
			edit(&in.Observed)
		})
	}
	asIs := func(*uc.Observed) {}
	labelGit := try{uc.Label{Kind: "Secret", Name: "git", Owner: "ci", CredentialType: "usernamePassword"}}
	define := try{uc.DefineSeed{Pod: "p", ID: "a", Digest: "v1"}}
	longName := strings.Repeat("n", 70)
	machinetest.Run(t, machine(t, uc.Options{}), []machinetest.Case[uc.Observed, uc.Records]{{
		Name:  "a seed waits for the labels on its credential",
		Given: withSeed("usernamePassword", nil, asIs), State: "Seeding", Actions: actions{labelGit},
	}, {
		Name:  "and not for a type that another resource has set",
		Given: withSeed("usernamePassword", labelled("other", "secretText"), asIs), State: "Seeding", Actions: actions{define},
	}, {
		Name:  "a credential that Jenkins does not import gets none",
		Given: withSeed("githubApp", nil, asIs), State: "Seeding", Actions: actions{define},
	}, {
		Name: "each object is labelled once, before the step's own action",
		Given: withSeed("usernamePassword", nil, func(o *uc.Observed) {
			o.CasC = uc.Block{Secret: uc.Secret{Name: "git"}, ConfigMaps: []uc.ConfigMap{{Name: "git"}, {Name: "done", Labels: labelled("ci")}}}
			o.Groovy.ConfigMaps = []uc.ConfigMap{{Name: "git"}}
		}), State: "Configuring",
		Actions: actions{
			labelGit, try{uc.Label{Kind: "ConfigMap", Name: "git", Owner: "ci"}},
			try{uc.CheckMount{Pod: "p", Step: uc.StepCasC, Secret: "git"}},
		},
	}, {
		Name:  "a long name is made to fit",
		Given: withSeed("usernamePassword", nil, func(o *uc.Observed) { o.Name = longName }), State: "Seeding",
		Actions: actions{try{uc.Label{Kind: "Secret", Name: "git", Owner: statemachine.LabelValue(longName, 10), CredentialType: "usernamePassword"}}},
	}, {
		Name:  "nothing is labelled for an invalid spec",
		Given: withSeed("usernamePassword", nil, func(o *uc.Observed) { o.Seeds[0].Branch = "" }), State: "Invalid",
	}, {
		Name:  "or before the pod is ready",
		Given: withSeed("usernamePassword", nil, func(o *uc.Observed) { o.Pod.Ready = false }), State: "Waiting",
	}, {
		Name: "or beside a backup",
		Given: settled(func(in *uc.Input) {
			in.Observed.Name, in.Observed.Groovy, in.Observed.Status.PendingBackup = "ci", scripts(), 6
		}), State: "Complete", Actions: actions{uc.TakeBackup{Pod: "p", Number: 6}},
	}, {
		Name:  "without the resource's name the labels are not judged",
		Given: withSeed("usernamePassword", nil, func(o *uc.Observed) { o.Name = "" }), State: "Seeding", Actions: actions{define},
	}, {
		Name: "and the host may list what lacks some",
		Given: withSeed("usernamePassword", nil, func(o *uc.Observed) {
			o.Name, o.Unlabelled = "", []uc.Label{{Kind: "Secret", Name: "git"}}
		}), State: "Seeding", Actions: actions{try{uc.Label{Kind: "Secret", Name: "git"}}},
	}})
}
