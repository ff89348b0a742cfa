package tofu_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/settle/settle/terraform/branchplan"
	"github.com/settle/settle/terraform/tofu"
)

// handler serves the git host over HTTP, so that the simulator can spoil its requests.
func (h *gitHost) handler() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, answer func(ctx context.Context, number int, body string) (any, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, req *http.Request) {
			number, _ := strconv.Atoi(req.PathValue("number"))
			var body string
			_ = json.NewDecoder(req.Body).Decode(&body) // A GET has none.
			value, err := answer(req.Context(), number, body)
			if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
				return
			}
			_ = json.NewEncoder(w).Encode(value)
		})
	}
	var repository tofu.Repository
	route("GET /pulls", func(ctx context.Context, _ int, _ string) (any, error) { return h.PullRequests(ctx, repository) })
	route("GET /pulls/{number}/files", func(ctx context.Context, n int, _ string) (any, error) { return h.Files(ctx, repository, n) })
	route("GET /pulls/{number}/comments", func(ctx context.Context, n int, _ string) (any, error) { return h.Comments(ctx, repository, n) })
	route("POST /pulls/{number}/comments", func(ctx context.Context, n int, body string) (any, error) {
		return h.AddComment(ctx, repository, n, body)
	})
	mux.HandleFunc("PATCH /pulls/{number}/comments/{id}", func(w http.ResponseWriter, req *http.Request) {
		var body string
		_ = json.NewDecoder(req.Body).Decode(&body)
		number, id := must(strconv.Atoi(req.PathValue("number"))), must(strconv.ParseInt(req.PathValue("id"), 10, 64))
		_ = json.NewEncoder(w).Encode(h.EditComment(req.Context(), repository, number, id, body) == nil)
	})
	return mux
}

// remoteHost is the client of that handler.
type remoteHost struct{ transport http.RoundTripper }

func call[T any](ctx context.Context, h remoteHost, method, path, body string) (answer T, _ error) {
	req := must(http.NewRequestWithContext(ctx, method, "https://git.example"+path, bytes.NewReader(must(json.Marshal(body)))))
	resp, err := h.transport.RoundTrip(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return answer, errors.New(resp.Status)
	}
	err = json.NewDecoder(resp.Body).Decode(&answer)
	return answer, err
}

func (h remoteHost) PullRequests(ctx context.Context, _ tofu.Repository) (branchplan.PullRequests, error) {
	return call[branchplan.PullRequests](ctx, h, http.MethodGet, "/pulls", "")
}

func (h remoteHost) Files(ctx context.Context, _ tofu.Repository, n int) (branchplan.Files, error) {
	return call[branchplan.Files](ctx, h, http.MethodGet, fmt.Sprintf("/pulls/%d/files", n), "")
}

func (h remoteHost) Comments(ctx context.Context, _ tofu.Repository, n int) ([]branchplan.Comment, error) {
	return call[[]branchplan.Comment](ctx, h, http.MethodGet, fmt.Sprintf("/pulls/%d/comments", n), "")
}

func (h remoteHost) AddComment(ctx context.Context, _ tofu.Repository, n int, body string) (int64, error) {
	return call[int64](ctx, h, http.MethodPost, fmt.Sprintf("/pulls/%d/comments", n), body)
}

func (h remoteHost) EditComment(ctx context.Context, _ tofu.Repository, n int, id int64, body string) error {
	_, err := call[bool](ctx, h, http.MethodPatch, fmt.Sprintf("/pulls/%d/comments/%d", n, id), body)
	return err
}
