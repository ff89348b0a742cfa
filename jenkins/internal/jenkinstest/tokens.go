package jenkinstest

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// token is an API token that has not been revoked.
type token struct {
	user, name string
	made       time.Time
	used       bool
}

// AddToken accepts an API token for user. Requests with one need no crumb.
func (s *Server) AddToken(user, value string) {
	s.locked(func() { s.tokens[value] = &token{user: user} })
}

// Minted lists the API tokens made over HTTP, oldest first.
func (s *Server) Minted() (tokens []string) {
	s.locked(func() { tokens = slices.Clone(s.minted) })
	return tokens
}

// Valid lists those of Minted that have not been revoked.
func (s *Server) Valid() []string {
	tokens := s.Minted()
	s.locked(func() {
		tokens = slices.DeleteFunc(tokens, func(value string) bool { return s.tokens[value] == nil })
	})
	return tokens
}

// useToken reports whether the user has this token. The caller holds the lock.
func (s *Server) useToken(user, value string) bool {
	found := s.tokens[value]
	if found == nil || found.user != user {
		return false
	}
	found.used = true
	return true
}

func (s *Server) serveToken(w http.ResponseWriter, r *http.Request) {
	user, _, _ := r.BasicAuth()
	name := r.FormValue("newTokenName")
	value := "11" + rand.Text()
	s.locked(func() {
		s.tokens[value] = &token{user: user, name: name, made: time.Now()}
		s.minted = append(s.minted, value)
	})
	writeJSON(w, object{"status": "ok", "data": object{"tokenName": name, "tokenValue": value}})
}

func (s *Server) revokeUnused(r *http.Request, fields map[string]string) {
	user, _, _ := r.BasicAuth()
	age, _ := strconv.ParseInt(fields["age"], 10, 64)
	s.locked(func() {
		for value, t := range s.tokens {
			if t.user == user && t.name == fields["token"] && !t.used && time.Since(t.made).Milliseconds() >= age {
				delete(s.tokens, value)
			}
		}
	})
}
