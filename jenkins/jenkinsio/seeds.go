package jenkinsio

import (
	"cmp"
	"context"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
)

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

// seedDigest covers all that goes into the seed's job. An option counts only if it differs from its default, so that
// the digests that earlier releases have stored still match, and no seed is built again after an upgrade.
func (b *binding) seedDigest(s seed) string {
	digest := jsonDigest(s)
	if b.agents != nil && b.Agent.Label != agentNode {
		digest = textDigest(digest + b.Agent.Label)
	}
	if b.RemovedJobs != "" && b.RemovedJobs != "delete" {
		digest = textDigest(digest + " " + b.RemovedJobs)
	}
	return digest
}

func (c *call) defineSeed(ctx context.Context, a userconfig.DefineSeed) error {
	s, found := c.spec.seed(a.ID)
	if !found || c.seedDigest(s) != a.Digest {
		return failf(reasonInputChanged, "the seed has changed")
	}
	if a.Unescape {
		s, _ = s.unescaped()
	}
	job := s.job()
	job.RemovedJobs = c.RemovedJobs
	if c.agents != nil {
		job.AgentLabel = c.Agent.Label
	}
	if c.PrepareSeed != nil {
		if err := c.PrepareSeed(ctx, c.Object, &job); err != nil {
			return failure{"SeedNotPrepared", err}
		}
		job.Name = jobName(a.ID)
	}
	jenkins, err := c.connect(ctx, a.Pod)
	if err != nil {
		return err
	}
	return jenkins.DefineSeedJob(ctx, job)
}

func (c *call) followBuild(ctx context.Context, a userconfig.FollowBuild) (userconfig.Build, error) {
	jenkins, err := c.connect(ctx, a.Pod)
	if err != nil {
		return userconfig.Build{}, err
	}
	build, err := readBuild(ctx, jenkins, a)
	if console.ReasonOf(err) == console.NotFound {
		return userconfig.Build{Result: "UNKNOWN"}, nil
	}
	return build, err
}

// readBuild asks the queue for the build's number, unless that is known, and then asks for the build's result.
func readBuild(ctx context.Context, jenkins *console.Client, a userconfig.FollowBuild) (userconfig.Build, error) {
	number := a.Number
	if number == 0 {
		item, why, err := jenkins.ExplainQueueItem(ctx, a.Queue)
		switch {
		case item.Cancelled:
			return userconfig.Build{Result: "CANCELLED"}, nil
		case err != nil || item.Build == 0:
			return userconfig.Build{Why: cmp.Or(why, "Jenkins gives no cause")}, err
		}
		number = item.Build
	}
	result, err := jenkins.BuildResult(ctx, jobName(a.ID), number)
	return userconfig.Build{Number: number, Result: string(result)}, err
}
