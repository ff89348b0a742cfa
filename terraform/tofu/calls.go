package tofu

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/settle/settle/statemachine/bulkhead"
	"github.com/settle/settle/terraform/branchplan"
)

const (
	topicPullRequests = "pull requests"
	topicFiles        = "files"
	topicComments     = "comments"
	topicPosts        = "posts"
)

// question identifies a request whose answer primaries can share.
type question struct {
	repository string
	login      login
	topic      string
	number     int
}

// repositoryName is the same for the https and ssh forms, with or without ".git".
func repositoryName(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return strings.ToLower(u.Host) + strings.TrimSuffix(strings.TrimRight(u.Path, "/"), ".git")
}

// hostCalls keeps an endpoint of one repository that hangs from holding all workers.
type hostCalls struct {
	bulkhead bulkhead.Bulkhead
	// failures holds the error of each question that has failed lately, for the time of remember.
	failures *cache.Expiring
	remember time.Duration
}

func newHostCalls(poll *pollCache) *hostCalls {
	h := &hostCalls{failures: cache.NewExpiring(), remember: 4 * max(poll.interval, branchplan.DefaultPollInterval)}
	h.bulkhead.Patience = time.Second
	return h
}

// guard calls do through the bulkhead. If that turns it away, the error is the question's last one, or
// else bulkhead.ErrBusy.
func (h *hostCalls) guard(ctx context.Context, q question, do func(context.Context) error) error {
	endpoint := q.repository + " " + q.topic
	last, hasFailed := h.failures.Get(q)
	if hasFailed {
		// A pull request that always times out must not use up the turn of those after it.
		endpoint += " again"
	}
	run := h.bulkhead.Read
	if q.topic == topicPosts {
		run = h.bulkhead.Write
	}
	err := run(ctx, endpoint, do)
	switch isBusy := errors.Is(err, bulkhead.ErrBusy); {
	case isBusy && hasFailed:
		return last.(error)
	case err == nil:
		h.failures.Delete(q)
	case !isBusy:
		h.failures.Set(q, err, h.remember)
	}
	return err
}

// ask calls the host, unless this poll has the answer or the failure already.
func ask[T any](ctx context.Context, p *planner, from branchplan.Repository, topic string, number int, call hostCall[T]) (any, error) {
	l, err := p.readLogin(ctx, from.Credentials)
	if err != nil {
		return nil, err
	}
	q := question{repositoryName(from.URL), l, topic, number}
	var value T
	share := func(ctx context.Context) (err error) {
		value, err = oncePerPoll(ctx, p.poll, q, func() (T, error) { return call.as(ctx, p.opts.Host, l, from.URL) })
		return err
	}
	if p.poll.has(q) {
		err = share(ctx) // The bulkhead would take this for a sign that the host answers.
	} else {
		err = p.host.guard(ctx, q, share)
	}
	return outcome(value, err)
}

// comment makes a call that adds or edits a comment.
func (p *planner) comment(ctx context.Context, to branchplan.Repository, number int, call hostCall[int64]) (any, error) {
	l, err := p.readLogin(ctx, to.Credentials)
	if err != nil {
		return nil, err
	}
	repository := repositoryName(to.URL)
	var id int64
	err = p.host.guard(ctx, question{repository, l, topicPosts, number}, func(ctx context.Context) (err error) {
		// Even after an error the comment may be there, and a retry must find it.
		defer p.poll.forget(question{repository, l, topicComments, number})
		id, err = call.as(ctx, p.opts.Host, l, to.URL)
		return err
	})
	return outcome(id, err)
}

func outcome[T any](value T, err error) (any, error) {
	switch {
	case errors.Is(err, bulkhead.ErrBusy):
		return branchplan.Postponed{}, nil
	case err != nil:
		return nil, err
	}
	return value, nil
}
