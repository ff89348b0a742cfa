// Package github keeps the import path under which the GitHub client was first released. New programs
// should import github.com/settle/settle/terraform/tofu/github.
package github

import "github.com/settle/settle/terraform/tofu/github"

type (
	// Options is [github.Options].
	Options = github.Options
	// Host is [github.Host].
	Host = github.Host
)

// New is [github.New].
func New(opts Options) (*Host, error) { return github.New(opts) }
