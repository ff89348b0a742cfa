package tofu

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/terraform/branchplan"
)

// GitHost is GitHub, GitLab or the like. It must be safe for concurrent use, and bound the time of
// each call. An error is reported in an event, and the call is repeated at the next poll.
//
// Repository.URL is written by whoever may edit a GitRepository. Send the token only to an address
// of your own choosing, and refuse a URL on a host that you do not serve.
type GitHost interface {
	// PullRequests lists those that are open. It must fail, or set Incomplete, rather than leave one out.
	PullRequests(ctx context.Context, repository Repository) (branchplan.PullRequests, error)
	// Files lists what a pull request changes, under the same rule.
	Files(ctx context.Context, repository Repository, number int) (branchplan.Files, error)
	// Comments lists all of a pull request's comments, or fails.
	Comments(ctx context.Context, repository Repository, number int) ([]branchplan.Comment, error)
	// AddComment posts a comment, at most once, and returns its ID.
	AddComment(ctx context.Context, repository Repository, number int, body string) (int64, error)
}

// Repository is a repository and the means to reach it.
type Repository struct {
	// URL is the primary source's spec.url, without user and password.
	URL string
	// Token is the Secret's key "token", without the space around it. It is never empty.
	Token string
}

// String leaves out the token.
func (r Repository) String() string { return r.URL }

const topicComments = "comments"

// question identifies an answer that primaries can share.
type question struct {
	repository, token, topic string
	number                   int
}

func (r Repository) question(topic string, number int) question {
	name := r.URL
	if u, err := url.Parse(r.URL); err == nil {
		// The https and ssh forms, with or without ".git", are one repository.
		name = strings.ToLower(u.Host) + strings.TrimSuffix(strings.TrimRight(u.Path, "/"), ".git")
	}
	return question{name, r.Token, topic, number}
}

// ask calls the host, unless this poll has the answer or the failure already.
func ask[T any](ctx context.Context, p *planner, from branchplan.Repository, topic string, number int, call func(Repository) (T, error)) (any, error) {
	r, err := p.open(ctx, from)
	if err != nil {
		return nil, err
	}
	value, err := oncePerPoll(ctx, p.poll, r.question(topic, number), func() (T, error) { return call(r) })
	if err != nil {
		return nil, r.redact(err)
	}
	return value, nil
}

func (p *planner) addComment(ctx context.Context, a branchplan.AddComment) (any, error) {
	r, err := p.open(ctx, a.Repository)
	if err != nil {
		return nil, err
	}
	// Even after an error the comment may be there, and a retry must find it.
	defer p.poll.forget(r.question(topicComments, a.Number))
	id, err := p.host.AddComment(ctx, r, a.Number, a.Body)
	if err != nil {
		return nil, r.redact(err)
	}
	return id, nil
}

// redact also drops the error's type, so that a host's error is never taken for the API server's.
func (r Repository) redact(err error) error {
	return errors.New(strings.ReplaceAll(err.Error(), r.Token, "[token]"))
}

func (p *planner) open(ctx context.Context, r branchplan.Repository) (Repository, error) {
	token, err := oncePerPoll(ctx, p.poll, r.Credentials, func() (string, error) {
		var secret corev1.Secret
		if err := p.env.Live.Get(ctx, client.ObjectKey(r.Credentials), &secret); err != nil {
			return "", fmt.Errorf("read the Secret %s: %w", r.Credentials, err)
		}
		token := trim(string(secret.Data["token"]))
		if token == "" {
			return "", fmt.Errorf(`the key "token" of the Secret %s is missing or empty`, r.Credentials)
		}
		if strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
			return "", fmt.Errorf(`the key "token" of the Secret %s must be one word of ASCII`, r.Credentials)
		}
		return token, nil
	})
	return Repository{URL: r.URL, Token: token}, err
}
