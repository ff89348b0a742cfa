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

// hostCalls keeps a request that hangs from taking up every worker, and so from stopping other repositories.
type hostCalls struct {
	bulkhead bulkhead.Bulkhead
	// failures holds the error of each question that has failed within the time of rememberFor.
	failures    *cache.Expiring
	rememberFor time.Duration
}

func newHostCalls(pollInterval time.Duration) *hostCalls {
	return &hostCalls{
		bulkhead:    bulkhead.Bulkhead{Patience: time.Second},
		failures:    cache.NewExpiring(),
		rememberFor: 4 * max(pollInterval, branchplan.DefaultPollInterval),
	}
}

// guard calls do through the bulkhead. If that turns it away, the error is bulkhead.ErrBusy. A question
// that has failed lately gets that failure again instead, so that the machine goes on reporting it.
func (h *hostCalls) guard(ctx context.Context, q question, do func(context.Context) error) error {
	endpoint := q.repository + " " + q.topic
	last, hasFailed := h.failures.Get(q)
	if hasFailed {
		// The bulkhead lets an endpoint rest after a timeout. Retries count as an endpoint of their own, or one
		// pull request that always times out would keep all those after it from being asked about.
		endpoint += " again"
	}
	run := h.bulkhead.Read
	if q.topic == topicPosts {
		run = h.bulkhead.Write
	}
	err := run(ctx, endpoint, do)
	isBusy := errors.Is(err, bulkhead.ErrBusy)
	switch {
	case isBusy && hasFailed:
		return last.(error)
	case err == nil:
		h.failures.Delete(q)
	case !isBusy:
		h.failures.Set(q, err, h.rememberFor)
	}
	return err
}

// ask calls the host, unless this poll has the answer or the failure already.
func ask[T any](ctx context.Context, p *planner, from branchplan.Repository, topic string, number int, call hostCall[T]) (any, error) {
	who, err := p.readLogin(ctx, from.Credentials)
	if err != nil {
		return nil, err
	}
	q := question{repositoryName(from.URL), who, topic, number}
	var value T
	getAnswer := func(ctx context.Context) (err error) {
		value, err = oncePerPoll(ctx, p.poll, q, func() (T, error) { return call.withLogin(ctx, p.opts.Host, who, from.URL) })
		return err
	}
	if p.poll.has(q) {
		// A stored answer must bypass the bulkhead, which would take its speed for a sign that the host is well.
		err = getAnswer(ctx)
	} else {
		err = p.calls.guard(ctx, q, getAnswer)
	}
	return outcome(value, err)
}

// comment makes a call that adds or edits a comment.
func (p *planner) comment(ctx context.Context, to branchplan.Repository, number int, call hostCall[int64]) (any, error) {
	who, err := p.readLogin(ctx, to.Credentials)
	if err != nil {
		return nil, err
	}
	repository := repositoryName(to.URL)
	var id int64
	err = p.calls.guard(ctx, question{repository, who, topicPosts, number}, func(ctx context.Context) (err error) {
		// Even after an error the comment may be there, and a retry must find it.
		defer p.poll.forget(question{repository, who, topicComments, number})
		id, err = call.withLogin(ctx, p.opts.Host, who, to.URL)
		return err
	})
	return outcome(id, err)
}

// outcome tells the machine of a call that the bulkhead turned away, which is no failure.
func outcome[T any](value T, err error) (any, error) {
	switch {
	case errors.Is(err, bulkhead.ErrBusy):
		return branchplan.Postponed{}, nil
	case err != nil:
		return nil, err
	}
	return value, nil
}
