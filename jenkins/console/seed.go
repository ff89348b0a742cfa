package console

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// SeedJob is a freestyle job that makes a shallow Git checkout and runs Job DSL scripts from it, outside the sandbox.
// The scripts look names up relative to the job, and jobs and views that they no longer generate are deleted,
// unless RemovedJobs says otherwise.
// Every string reaches Jenkins as it is written here. Empty or false turns an optional field off.
type SeedJob struct {
	// Name is the job's name. It is required.
	Name string
	// DisplayName is shown in place of Name.
	DisplayName string
	// RepositoryURL and Branch say what to check out. Both are required.
	RepositoryURL, Branch string
	// CredentialID names the Jenkins credential for the checkout.
	CredentialID string
	// Targets are the scripts to run, one pattern a line. It is required.
	Targets string
	// AdditionalClasspath has one entry a line.
	AdditionalClasspath string
	// AgentLabel restricts where the job runs.
	AgentLabel string
	// PollSCM and BuildPeriodically are schedules in Jenkins' cron syntax.
	PollSCM, BuildPeriodically string
	// GitHubPushTrigger and BitbucketPushTrigger need the plugins github and bitbucket.
	GitHubPushTrigger, BitbucketPushTrigger bool
	// GitLFS pulls large files after the checkout, and needs git-lfs on the agent.
	GitLFS bool
	// IgnoreMissingFiles, FailOnMissingPlugin and UnstableOnDeprecation are the Job DSL options of those names.
	IgnoreMissingFiles, FailOnMissingPlugin, UnstableOnDeprecation bool
	// RemovedJobs says what becomes of a job that the scripts no longer generate: "delete", "disable" or "keep". Empty
	// means "delete". Views are deleted only along with jobs, and are otherwise kept.
	RemovedJobs string
}

// CheckRemovedJobs returns an error unless the value is one that SeedJob.RemovedJobs may have.
func CheckRemovedJobs(value string) error {
	if !slices.Contains([]string{"", "delete", "disable", "keep"}, value) {
		return fmt.Errorf("RemovedJobs: %.40q is not delete, disable or keep", value)
	}
	return nil
}

// DefineSeedJob creates the job, or replaces the checkout, steps, triggers and label of an existing one, which keeps
// its builds. It starts no build. It needs the plugins git and job-dsl.
func (c *Client) DefineSeedJob(ctx context.Context, job SeedJob) error {
	op := fmt.Sprintf("define seed job %.200q", job.Name)
	if _, err := itemPath(op, job.Name); err != nil {
		return err
	}
	required := []struct{ name, value string }{
		{"RepositoryURL", job.RepositoryURL}, {"Branch", job.Branch}, {"Targets", job.Targets},
	}
	for _, field := range required {
		if strings.TrimSpace(field.value) == "" {
			return fail(op, Invalid, "%s is empty", field.name)
		}
	}
	if err := CheckRemovedJobs(job.RemovedJobs); err != nil {
		return fail(op, Invalid, "%s", err)
	}
	_, err := c.run(ctx, script{op: op, kind: "seed", timeout: c.timeouts.Request, fields: map[string]string{
		"Name":                  job.Name,
		"DisplayName":           job.DisplayName,
		"RepositoryURL":         job.RepositoryURL,
		"Branch":                job.Branch,
		"CredentialID":          job.CredentialID,
		"Targets":               job.Targets,
		"AdditionalClasspath":   job.AdditionalClasspath,
		"AgentLabel":            job.AgentLabel,
		"PollSCM":               job.PollSCM,
		"BuildPeriodically":     job.BuildPeriodically,
		"RemovedJobs":           job.RemovedJobs,
		"GitHubPushTrigger":     strconv.FormatBool(job.GitHubPushTrigger),
		"BitbucketPushTrigger":  strconv.FormatBool(job.BitbucketPushTrigger),
		"GitLFS":                strconv.FormatBool(job.GitLFS),
		"IgnoreMissingFiles":    strconv.FormatBool(job.IgnoreMissingFiles),
		"FailOnMissingPlugin":   strconv.FormatBool(job.FailOnMissingPlugin),
		"UnstableOnDeprecation": strconv.FormatBool(job.UnstableOnDeprecation),
	}})
	return err
}
