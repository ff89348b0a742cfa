package jenkinstest

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/settle/settle/jenkins/console"
)

// BuildState is where a requested build stands.
type BuildState string

// The states. The last five are those of a finished build.
const (
	Queued    BuildState = "queued"    // waits in the queue; another request for the job merges with it
	Cancelled BuildState = "cancelled" // left the queue without a build
	Forgotten BuildState = "forgotten" // the queue item and the build are both 404
	Running   BuildState = "running"

	Success  = BuildState(console.Success)
	Unstable = BuildState("UNSTABLE")
	Failure  = BuildState("FAILURE")
	NotBuilt = BuildState("NOT_BUILT")
	Aborted  = BuildState("ABORTED")
)

// WhyQueued is what a queue item says while it is [Queued].
const WhyQueued = "Waiting for next available executor"

type job struct {
	items  []*item
	builds []*item
}

type item struct {
	id      int64
	name    string
	job     *job
	attempt int
	number  int
}

// AddJob creates a job, as a successful DefineSeedJob does. An existing one is kept.
func (s *Server) AddJob(name string) {
	s.locked(func() {
		if s.jobs[name] == nil {
			s.jobs[name] = &job{}
		}
	})
}

// SetFolder creates or replaces the folder at a path such as "job-provisions/ci".
func (s *Server) SetFolder(path string, jobs ...string) {
	s.locked(func() { s.folders[path] = slices.Clone(jobs) })
}

// OnBuild sets the function that is asked for a build's state each time a request needs it. Attempts count from 1
// for each job. With nil, every build succeeds at once.
func (s *Server) OnBuild(state func(job string, attempt int) BuildState) {
	s.locked(func() { s.onBuild = state })
}

// Started counts the queue items made for a job since New or Replace.
func (s *Server) Started(name string) (n int) {
	s.locked(func() {
		if j := s.jobs[name]; j != nil {
			n = len(j.items)
		}
	})
	return n
}

// state also gives an item its build number, the first time that it is seen to have started.
func (s *Server) state(it *item) (state BuildState, number int) {
	if it == nil {
		return Forgotten, 0
	}
	var ask func(string, int) BuildState
	s.locked(func() { ask = s.onBuild })
	state = Success
	if ask != nil {
		state = ask(it.name, it.attempt)
	}
	s.locked(func() {
		if it.number == 0 && state != Queued && state != Cancelled && state != Forgotten {
			it.job.builds = append(it.job.builds, it)
			it.number = len(it.job.builds)
		}
		number = it.number
	})
	return state, number
}

func (s *Server) serveStart(w http.ResponseWriter, r *http.Request) {
	var (
		name = r.PathValue("job")
		j    *job
		it   *item
	)
	s.locked(func() {
		j = s.jobs[name]
		if j != nil && len(j.items) > 0 {
			it = j.items[len(j.items)-1]
		}
	})
	if j == nil {
		http.NotFound(w, r)
		return
	}
	status := http.StatusSeeOther
	if state, _ := s.state(it); state != Queued {
		status = http.StatusCreated
		s.locked(func() {
			s.lastItem++
			it = &item{id: s.lastItem, name: name, job: j, attempt: len(j.items) + 1}
			j.items = append(j.items, it)
			s.queue[it.id] = it
		})
	}
	w.Header().Set("Location", fmt.Sprintf("http://%s%s/queue/item/%d/", r.Host, s.options.Prefix, it.id))
	w.WriteHeader(status)
}

func (s *Server) serveQueueItem(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.ParseInt(r.PathValue("id"), 10, 64) // no item has the id 0
	var it *item
	s.locked(func() { it = s.queue[id] })
	switch state, number := s.state(it); state {
	case Forgotten:
		http.NotFound(w, r)
	case Queued:
		writeJSON(w, object{"_class": "hudson.model.Queue$WaitingItem", "id": id, "why": WhyQueued})
	case Cancelled:
		writeJSON(w, object{"_class": "hudson.model.Queue$LeftItem", "id": id, "cancelled": true, "executable": nil})
	default:
		writeJSON(w, object{"_class": "hudson.model.Queue$LeftItem", "id": id, "cancelled": false, "executable": object{"number": number}})
	}
}

func (s *Server) serveBuild(w http.ResponseWriter, r *http.Request) {
	number, _ := strconv.Atoi(r.PathValue("number")) // no build has the number 0
	var it *item
	s.locked(func() {
		if j := s.jobs[r.PathValue("job")]; j != nil && number >= 1 && number <= len(j.builds) {
			it = j.builds[number-1]
		}
	})
	switch state, _ := s.state(it); state {
	case Forgotten, Queued, Cancelled:
		http.NotFound(w, r)
	case Running:
		writeJSON(w, object{"number": number, "building": true, "result": nil})
	default:
		writeJSON(w, object{"number": number, "building": false, "result": state})
	}
}

func (s *Server) serveItem(w http.ResponseWriter, r *http.Request) {
	path, api := strings.CutSuffix(strings.TrimPrefix(r.URL.Path, "/job/"), "/api/json")
	path = strings.ReplaceAll(path, "/job/", "/")
	var (
		names           []string
		isFolder, isJob bool
	)
	s.locked(func() {
		names, isFolder = s.folders[path]
		_, isJob = s.jobs[path]
	})
	switch {
	case api && isFolder:
		jobs := []object{}
		for _, name := range names {
			jobs = append(jobs, object{"name": name})
		}
		writeJSON(w, object{"_class": "com.cloudbees.hudson.plugins.folder.Folder", "jobs": jobs})
	case api && isJob:
		writeJSON(w, object{"_class": "hudson.model.FreeStyleProject", "name": path})
	default:
		http.NotFound(w, r)
	}
}
