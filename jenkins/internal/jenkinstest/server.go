// Package jenkinstest is a server that follows Jenkins' documented HTTP protocol: on loopback, or as a plain
// http.Handler for a simulated cluster.
//
// By default its script console needs no JVM: it reads what a script of package console asks for, and answers as
// Jenkins would. With Options.Groovy the scripts run on real Groovy, against small stand-ins for Jenkins' classes.
// In both modes Calls lists what was asked and OnCall chooses failures. Every method is safe for concurrent use, and
// callbacks run without a lock, so they may call the server's methods.
package jenkinstest

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/settle/settle/jenkins/console"
)

// The account that every server starts with.
const (
	User     = "admin"
	Password = "first-Passw0rd"
)

// Options are fixed for a server's life. The zero value has crumbs, no prefix and no JVM.
type Options struct {
	// Prefix is the path that Jenkins is served under, such as "/ci".
	Prefix string
	// NoCrumbs turns protection against request forgery off.
	NoCrumbs bool
	// Groovy runs scripts on $SETTLE_GROOVY, or else on the groovy in the PATH, one at a time in one JVM for the whole
	// test binary. With neither the test is skipped, or fails if CI=true.
	Groovy bool
}

// Mode is how the server treats every request.
type Mode string

// The modes. In all but Up, a request has no effect.
const (
	Up           Mode = ""
	Down         Mode = "down"         // closes the connection without an answer
	Slow         Mode = "slow"         // answers nothing until the client gives up
	Starting     Mode = "starting"     // 503
	Unauthorized Mode = "unauthorized" // 401
	ProxyPage    Mode = "proxy page"   // 200 with an HTML page
	ProxyNoRoute Mode = "no route"     // 404 with an HTML page
)

// Server is one Jenkins. It stops when its test ends.
type Server struct {
	// URL includes the prefix.
	URL string

	t       testing.TB
	options Options
	jvm     *jvm
	dir     string
	handler http.Handler
	closed  chan struct{} // nil if there is no socket to close

	mu        sync.Mutex
	mode      Mode
	requests  []string
	passwords map[string]string
	tokens    map[string]*token // by value
	bearers   map[string]bool
	minted    []string
	crumbs    map[string]string // session to crumb
	boot      string
	calls     []Call
	onCall    func(Call) Reply
	mounts    map[string]mount
	labels    []string
	folders   map[string][]string
	nodes     map[string]Node
	jobs      map[string]*job
	queue     map[int64]*item
	lastItem  int64
	onBuild   func(job string, attempt int) BuildState
}

// New starts a server on loopback.
func New(t testing.TB, options Options) *Server {
	t.Helper()
	s := newServer(options)
	s.t = t
	s.closed = make(chan struct{})
	if options.Groovy {
		s.jvm = needJVM(t)
		s.dir = t.TempDir()
	}
	server := httptest.NewServer(s)
	t.Cleanup(func() {
		close(s.closed)
		server.Close()
	})
	s.URL = server.URL + options.Prefix
	return s
}

// NewHandler returns a server with the zero Options that is only an http.Handler. It has no socket and no JVM, so it
// can run in virtual time. Its URL leads nowhere.
func NewHandler() *Server {
	s := newServer(Options{})
	s.URL = "http://jenkins.invalid"
	return s
}

func newServer(options Options) *Server {
	s := &Server{
		options:   options,
		passwords: map[string]string{User: Password}, tokens: map[string]*token{}, bearers: map[string]bool{},
		mounts: map[string]mount{}, folders: map[string][]string{},
	}
	s.Replace()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/json", func(w http.ResponseWriter, _ *http.Request) { writeJSON(w, object{"mode": "NORMAL"}) })
	mux.HandleFunc("GET /crumbIssuer/api/json", s.serveCrumb)
	mux.HandleFunc("POST /me/descriptorByName/jenkins.security.ApiTokenProperty/generateNewToken", s.serveToken)
	mux.HandleFunc("POST /scriptText", s.serveScript)
	mux.HandleFunc("POST /job/{job}/build", s.serveStart)
	mux.HandleFunc("GET /queue/item/{id}/api/json", s.serveQueueItem)
	mux.HandleFunc("GET /job/{job}/{number}/api/json", s.serveBuild)
	mux.HandleFunc("GET /job/", s.serveItem)
	s.handler = s.withMode(http.StripPrefix(options.Prefix, s.withAuth(mux)))
	return s
}

// ServeHTTP answers one request.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(w, r) }

// Config logs in as User with Password.
func (s *Server) Config() console.Config {
	return console.Config{URL: s.URL, Username: User, Password: Password}
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// SetMode applies to requests that arrive from now on.
func (s *Server) SetMode(mode Mode) { s.locked(func() { s.mode = mode }) }

// SetPassword adds a user or changes a password. Requests with a password need a crumb.
func (s *Server) SetPassword(user, password string) {
	s.locked(func() { s.passwords[user] = password })
}

// AddBearer accepts a bearer token. Requests with one need a crumb.
func (s *Server) AddBearer(token string) { s.locked(func() { s.bearers[token] = true }) }

// Requests lists every request so far, in any mode, as in "POST /prefix/scriptText".
func (s *Server) Requests() (requests []string) {
	s.locked(func() { requests = slices.Clone(s.requests) })
	return requests
}

// Replace acts as a new pod with an empty home: sessions, nodes, jobs, builds and the queue are lost, and queue ids start
// again at 1. Credentials, mounts, labels, folders, callbacks and the lists of calls and requests stay.
func (s *Server) Replace() {
	s.locked(func() {
		s.boot = rand.Text()
		s.lastItem = 0
		s.nodes = map[string]Node{}
		s.crumbs = map[string]string{}
		s.jobs = map[string]*job{}
		s.queue = map[int64]*item{}
	})
}

func (s *Server) withMode(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var mode Mode
		s.locked(func() {
			mode = s.mode
			s.requests = append(s.requests, r.Method+" "+r.URL.EscapedPath())
		})
		// Only after the body is read does net/http notice that a client has left.
		if err := r.ParseForm(); err != nil {
			writePage(w, http.StatusBadRequest, "Bad form")
			return
		}
		switch mode {
		case Up:
			next.ServeHTTP(w, r)
		case Down:
			panic(http.ErrAbortHandler)
		case Slow:
			s.hang(r)
		case Starting:
			writePage(w, http.StatusServiceUnavailable, "Starting Jenkins")
		case Unauthorized:
			writePage(w, http.StatusUnauthorized, "Unauthorized")
		case ProxyPage:
			writePage(w, http.StatusOK, "Sign in to continue. Request "+rand.Text())
		case ProxyNoRoute:
			writePage(w, http.StatusNotFound, "No route. Request "+rand.Text())
		}
	}
}

func (s *Server) hang(r *http.Request) {
	select {
	case <-r.Context().Done():
	case <-s.closed:
	}
	panic(http.ErrAbortHandler)
}

const (
	sessionCookie = "JSESSIONID.5e771e00"
	crumbHeader   = "Jenkins-Crumb"
)

func (s *Server) withAuth(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		user, password, basic := r.BasicAuth()
		bearer, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
		var byToken, known, crumbed bool
		s.locked(func() {
			byToken = basic && s.useToken(user, password)
			known = byToken || basic && password != "" && s.passwords[user] == password || isBearer && s.bearers[bearer]
			if cookie, err := r.Cookie(sessionCookie); err == nil {
				crumb, ok := s.crumbs[cookie.Value]
				crumbed = ok && crumb == r.Header.Get(crumbHeader)
			}
		})
		switch {
		case !basic && !isBearer:
			writePage(w, http.StatusForbidden, "Authentication required")
		case !known:
			writePage(w, http.StatusUnauthorized, "Unauthorized")
		case r.Method == http.MethodPost && !s.options.NoCrumbs && !byToken && !crumbed:
			writePage(w, http.StatusForbidden, "No valid crumb")
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func (s *Server) serveCrumb(w http.ResponseWriter, r *http.Request) {
	if s.options.NoCrumbs {
		http.NotFound(w, r)
		return
	}
	session := rand.Text()
	crumb := rand.Text()
	s.locked(func() { s.crumbs[session] = crumb })
	http.SetCookie(w, &http.Cookie{Name: sessionCookie, Value: session, Path: s.options.Prefix + "/", HttpOnly: true})
	writeJSON(w, object{"crumb": crumb, "crumbRequestField": crumbHeader})
}

type object = map[string]any

func writeJSON(w http.ResponseWriter, value object) {
	w.Header().Set("Content-Type", "application/json;charset=utf-8")
	w.Header().Set("X-Jenkins", "2.516")
	_ = json.NewEncoder(w).Encode(value)
}

func writePage(w http.ResponseWriter, status int, text string) {
	w.Header().Set("Content-Type", "text/html;charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "<!DOCTYPE html>\n<html><body><h1>"+text+"</h1></body></html>\n")
}
