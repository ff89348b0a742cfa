package tofu_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/settle/settle/terraform/branchplan"
	"github.com/settle/settle/terraform/tofu"
)

// gitHost serves the same pull requests for every repository.
type gitHost struct {
	mu       sync.Mutex
	open     []branchplan.PullRequest
	files    map[int][]string
	comments map[int][]branchplan.Comment
	// failing and calls are by "pulls", "files 7", "comments 7", "post 7" and "edit 7".
	failing map[string]error
	calls   map[string]int
	token   string
}

func newHost(open ...int) *gitHost {
	h := &gitHost{files: map[int][]string{}, comments: map[int][]branchplan.Comment{}, failing: map[string]error{}, calls: map[string]int{}}
	h.setOpen(open...)
	return h
}

func (h *gitHost) setOpen(numbers ...int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.open = nil
	for _, n := range numbers {
		h.open = append(h.open, branchplan.PullRequest{Number: n, Head: fmt.Sprint("fix-", n), Base: "main"})
	}
}

func (h *gitHost) say(number int, body string) int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	id := int64(100 + len(h.comments[number]))
	h.comments[number] = append(h.comments[number], branchplan.Comment{ID: id, Body: body, Created: start.Add(time.Duration(id) * time.Second)})
	return id
}

func (h *gitHost) sayAt(number int, body string, created time.Time) {
	id := h.say(number, body)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.comments[number][id-100].Created = created
}

func (h *gitHost) bodies(number int) []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	var bodies []string
	for _, c := range h.comments[number] {
		bodies = append(bodies, c.Body)
	}
	return bodies
}

func (h *gitHost) count(call string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.calls[call]
}

func serve[T any](h *gitHost, r tofu.Repository, call string, answer func() T) (T, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls[call]++
	h.token = r.Token
	return answer(), h.failing[call]
}

func (h *gitHost) PullRequests(_ context.Context, r tofu.Repository) (branchplan.PullRequests, error) {
	return serve(h, r, "pulls", func() branchplan.PullRequests { return branchplan.PullRequests{Items: slices.Clone(h.open)} })
}

func (h *gitHost) Files(_ context.Context, r tofu.Repository, n int) (branchplan.Files, error) {
	return serve(h, r, fmt.Sprint("files ", n), func() branchplan.Files { return branchplan.Files{Paths: h.files[n]} })
}

func (h *gitHost) Comments(_ context.Context, r tofu.Repository, n int) ([]branchplan.Comment, error) {
	return serve(h, r, fmt.Sprint("comments ", n), func() []branchplan.Comment { return slices.Clone(h.comments[n]) })
}

func (h *gitHost) AddComment(_ context.Context, r tofu.Repository, n int, body string) (int64, error) {
	if _, err := serve(h, r, fmt.Sprint("post ", n), func() bool { return true }); err != nil {
		return 0, err
	}
	return h.say(n, body), nil
}

func (h *gitHost) EditComment(_ context.Context, r tofu.Repository, n int, id int64, body string) error {
	if _, err := serve(h, r, fmt.Sprint("edit ", n), func() bool { return true }); err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.comments[n][id-100].Body = body
	return nil
}
