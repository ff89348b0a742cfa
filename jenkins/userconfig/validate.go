package userconfig

import (
	"fmt"
	"slices"
	"strings"
)

// recordBudget bounds the records, so that they fit an annotation beside the conditions.
const recordBudget = 96 << 10

// cost estimates the bytes that an item takes in the records. A seed also has a build and perhaps a failure.
func (i Item) cost() int {
	cost := 100 + len(i.Source) + len(i.Name)
	if i.Step == StepSeeds {
		cost += 400 + seedMessageLimit + 3*len(i.Source)
	}
	return cost
}

type problems []string

func (p *problems) when(bad bool, format string, args ...any) bool {
	if bad {
		*p = append(*p, fmt.Sprintf(format, args...))
	}
	return bad
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

// problems lists what is wrong with the spec, by the names of the fields in jenkins.io/v1alpha2.
func (o *Observed) problems() problems {
	if o.Unreadable != "" {
		return problems{o.Unreadable}
	}
	p := o.backupProblems()
	// This is not among the backup's problems, since a pod that is restored already can go on being backed up.
	p.when(o.Backup.on() && o.Backup.BlankGetLatest, "restore.getLatestAction.exec.command is empty; give the command, or remove exec")
	p.block("configurationAsCode", &o.CasC)
	p.block("groovyScripts", &o.Groovy)
	_, clash := o.Groovy.secretNamedConfigMap().Files[mountName]
	p.when(clash, "groovyScripts: the key %q is reserved in a ConfigMap that has the Secret's name", mountName)

	if a := o.Agent; a != nil && !p.when(a.Invalid != "", "%s", a.Invalid) {
		p.when(a.Deployment == nil && len(o.Seeds) > 0, "the seeds' agent has no Deployment")
	}

	ids, credentials := map[string]bool{}, map[string]string{}
	for i := range o.Seeds {
		s, field := &o.Seeds[i], fmt.Sprintf("seedJobs[%d]", i)
		p.when(ids[s.ID], "%s.id: %.100q is used twice", field, s.ID)
		ids[s.ID] = true
		p.seed(field, s, o.Plugins)
		if p.credential(field, s) {
			other, shared := credentials[s.Credential.Name]
			p.when(shared && other != s.CredentialType, "%s.credentialType: another seed uses Secret %q as %s", field, s.Credential.Name, other)
			credentials[s.Credential.Name] = s.CredentialType
		}
	}
	cost, items := 0, o.items()
	for _, item := range items {
		cost += item.cost()
	}
	p.when(cost > recordBudget, "the records of %d files and seeds would take %d bytes, and the limit is %d", len(items), cost, recordBudget)
	return p
}

func (b *Block) secretNamedConfigMap() ConfigMap {
	if i := slices.IndexFunc(b.ConfigMaps, func(c ConfigMap) bool { return c.Name == b.Secret.Name }); i >= 0 {
		return b.ConfigMaps[i]
	}
	return ConfigMap{}
}

func (o *Observed) backupProblems() (p problems) {
	b := &o.Backup
	p.when(!o.Status.inRange(), "status: restoredBackup, lastBackup and pendingBackup must be from 0 to 10^18")
	if b.Container == "" && b.RestoreContainer == "" {
		return p
	}
	for _, part := range []struct {
		field, container string
		command          bool
	}{{"backup", b.Container, b.HasBackup}, {"restore", b.RestoreContainer, b.HasRestore}} {
		if !p.when(part.container == "", "%s.containerName is empty, but backup and restore need each other", part.field) {
			p.when(!slices.Contains(o.Containers, part.container), "%s.containerName: %.100q is not in master.containers", part.field, part.container)
			p.when(!part.command, "%s.action.exec.command is empty", part.field)
		}
	}
	p.when(b.IntervalSeconds < 0, "backup.interval is negative")
	p.when(b.RecoveryOnce < 0 || b.RecoveryOnce >= maxNumber, "restore.recoveryOnce must be 0 or more, and below 10^18")
	return p
}

func (p *problems) block(field string, b *Block) {
	if b.Secret.Name != "" {
		p.when(len(b.ConfigMaps) == 0, "%s.configurations is empty, but a Secret is named", field)
		p.when(b.Secret.Missing, "%s.secret.name: there is no Secret %.260q", field, b.Secret.Name)
	}
	for i, c := range b.ConfigMaps {
		if !p.when(c.Name == "", "%s.configurations[%d].name is empty", field, i) {
			p.when(c.Missing, "%s.configurations[%d].name: there is no ConfigMap %.260q", field, i, c.Name)
		}
	}
}

func (p *problems) seed(field string, s *Seed, plugins []string) {
	p.when(blank(s.ID), "%s.id is empty", field)
	p.when(strings.ContainsAny(s.ID, `/\`), "%s.id: a job's name cannot hold a slash or a backslash", field)
	p.when(blank(s.RepositoryURL), "%s.repositoryUrl is empty", field)
	p.when(blank(s.Branch), "%s.repositoryBranch is empty", field)
	p.when(blank(s.Targets), "%s.targets is empty", field)
	p.when(strings.Contains(s.RepositoryURL, "git@") && s.CredentialType == "", "%s.credentialType is empty, but the URL is for SSH", field)
	p.when(s.GitHubPushTrigger && !slices.Contains(plugins, "github"), "%s.githubPushTrigger needs the plugin github", field)
	p.when(s.BitbucketPushTrigger && !slices.Contains(plugins, "bitbucket"), "%s.bitbucketPushTrigger needs the plugin bitbucket", field)
}

// credential reports whether the seed uses a Secret that exists.
func (p *problems) credential(field string, s *Seed) bool {
	c := &s.Credential
	var keys []string
	switch s.CredentialType {
	case "", "external":
		return false
	case "basicSSHUserPrivateKey":
		keys = []string{"username", "privateKey"}
		p.when(slices.Contains(c.Keys, "privateKey") && !c.PrivateKey, "%s.credentialID: privateKey in Secret %q is not a private key in PEM", field, c.Name)
	case "usernamePassword":
		keys = []string{"username", "password"}
	case "githubApp":
		keys = []string{"appId", "privateKey"}
	default:
		p.when(true, "%s.credentialType: %.100q is not external, basicSSHUserPrivateKey, usernamePassword or githubApp", field, s.CredentialType)
		return false
	}
	if p.when(c.Name == "", "%s.credentialID is empty", field) || p.when(c.Missing, "%s.credentialID: there is no Secret %.260q", field, c.Name) {
		return false
	}
	for _, key := range keys {
		p.when(!slices.Contains(c.Keys, key), "%s.credentialID: Secret %q has no value for %s", field, c.Name, key)
	}
	return true
}
