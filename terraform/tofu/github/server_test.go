package github_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
)

type item = map[string]any

// server follows GitHub's REST documentation for the repository acme/infra, below /api/v3.
type server struct {
	*httptest.Server

	mu                     sync.Mutex
	pulls, files, comments []item
	// requests counts all, and charged those that count against the rate limit.
	requests, charged int
	// intercept sees each request first, and returns true if it has answered it.
	intercept func(http.ResponseWriter, *http.Request) bool
}

func newServer(t *testing.T) *server {
	s, mux := &server{}, http.NewServeMux()
	const repo = " /api/v3/repos/acme/infra/"
	mux.HandleFunc("GET"+repo+"pulls", func(w http.ResponseWriter, r *http.Request) { s.page(w, r, s.pulls) })
	mux.HandleFunc("GET"+repo+"pulls/7/files", func(w http.ResponseWriter, r *http.Request) { s.page(w, r, s.files[:min(len(s.files), 3000)]) })
	mux.HandleFunc("GET"+repo+"issues/7/comments", func(w http.ResponseWriter, r *http.Request) { s.page(w, r, s.comments) })
	mux.HandleFunc("POST"+repo+"issues/7/comments", func(w http.ResponseWriter, r *http.Request) {
		comment := item{"id": 5_000_000_000 + len(s.comments), "created_at": "2026-01-02T03:04:05Z"}
		if json.NewDecoder(r.Body).Decode(&comment) != nil || comment["body"] == nil {
			refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
			return
		}
		s.comments = append(s.comments, comment)
		w.WriteHeader(http.StatusCreated)
		_ = json.NewEncoder(w).Encode(comment)
	})
	mux.HandleFunc("PATCH"+repo+"issues/comments/{id}", func(w http.ResponseWriter, r *http.Request) {
		for _, comment := range s.comments {
			if fmt.Sprint(comment["id"]) == r.PathValue("id") && json.NewDecoder(r.Body).Decode(&comment) == nil {
				_ = json.NewEncoder(w).Encode(comment)
				return
			}
		}
		refuse(w, http.StatusNotFound, "Not Found")
	})
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests++
		switch auth := r.Header.Get("Authorization"); {
		case s.intercept != nil && s.intercept(w, r):
		case auth != "Bearer one" && auth != "Bearer two":
			refuse(w, http.StatusUnauthorized, "Bad credentials")
		default:
			mux.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

// with runs f between two requests.
func (s *server) with(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func refuse(w http.ResponseWriter, status int, message string) {
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(item{"message": message})
}

func (s *server) page(w http.ResponseWriter, r *http.Request, all []item) {
	size, err := strconv.Atoi(r.FormValue("per_page"))
	size = min(size, 100)
	if err != nil {
		size = 30
	}
	number, _ := strconv.Atoi(r.FormValue("page"))
	from := min((max(number, 1)-1)*size, len(all))
	to := min(from+size, len(all))
	body, _ := json.Marshal(append([]item{}, all[from:to]...))
	etag := fmt.Sprintf(`W/"%x"`, sha256.Sum256(body))
	w.Header().Set("ETag", etag)
	if r.Header.Get("If-None-Match") == etag {
		w.WriteHeader(http.StatusNotModified)
		return
	}
	s.charged++
	if to < len(all) {
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?per_page=%d&page=%d>; rel="next"`, s.URL, r.URL.Path, size, max(number, 1)+1))
	}
	_, _ = w.Write(body)
}

func many(n int, one func(i int) item) []item {
	items := make([]item, n)
	for i := range items {
		items[i] = one(i + 1)
	}
	return items
}

func pull(number int) item {
	repo := item{"id": 1, "full_name": "acme/infra", "fork": true}
	return item{"number": number, "state": "open", "head": item{"ref": "fix", "repo": repo}, "base": item{"ref": "main", "repo": repo}}
}
