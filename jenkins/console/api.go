package console

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// MintToken makes an API token for the client's user and returns its value, which Jenkins shows only once. Each call
// makes another token, whatever its name, and a call that fails may still have made one.
func (c *Client) MintToken(ctx context.Context, name string) (string, error) {
	const op = "mint an API token"
	ctx, cancel := context.WithTimeout(ctx, c.timeouts.Request)
	defer cancel()
	const path = "/me/descriptorByName/jenkins.security.ApiTokenProperty/generateNewToken?newTokenName="
	a, err := c.post(ctx, op, path+url.QueryEscape(name), nil)
	if err != nil {
		return "", err
	}
	var reply struct {
		Status string
		Data   struct{ TokenValue string }
	}
	if err := c.decode(op, a, &reply); err != nil {
		return "", err
	}
	if reply.Status != "ok" || reply.Data.TokenValue == "" {
		return "", fail(op, Refused, "the answer holds no token")
	}
	return reply.Data.TokenValue, nil
}

// FolderJobs returns the names of the items in a folder, in Jenkins' order, or nil if it is empty. The path has one
// element for each level. A missing folder is [NotFound], and an item that is not a folder is [Refused].
func (c *Client) FolderJobs(ctx context.Context, path ...string) ([]string, error) {
	op := fmt.Sprintf("list folder %.200q", strings.Join(path, "/"))
	at, err := itemPath(op, path...)
	if err != nil {
		return nil, err
	}
	var folder struct {
		Class string `json:"_class"`
		Jobs  []struct{ Name string }
	}
	if err := c.get(ctx, op, at, "jobs[name]", &folder); err != nil {
		return nil, err
	}
	if folder.Class == "" {
		return nil, notJenkins(op, http.StatusOK)
	}
	if folder.Class != "com.cloudbees.hudson.plugins.folder.Folder" {
		return nil, fail(op, Refused, "the item is not a folder")
	}
	var names []string
	for _, job := range folder.Jobs {
		names = append(names, job.Name)
	}
	return names, nil
}

var queueLocation = regexp.MustCompile(`/queue/item/(\d+)/?$`)

// StartBuild queues a build of a top-level job without parameters, and returns the id for [Client.QueueItem]. If a
// build of the job is waiting already, Jenkins merges the two and the id is that of the waiting item.
func (c *Client) StartBuild(ctx context.Context, job string) (queueID int64, err error) {
	op := fmt.Sprintf("start a build of %.200q", job)
	at, err := itemPath(op, job)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeouts.Request)
	defer cancel()
	a, err := c.post(ctx, op, at+"/build", nil)
	if err != nil {
		return 0, err
	}
	if a.status == http.StatusNotFound {
		return 0, c.notFound(ctx, op, a)
	}
	m := queueLocation.FindStringSubmatch(a.header.Get("Location"))
	if m != nil && (a.status == http.StatusCreated || a.status == http.StatusSeeOther) {
		if id, err := strconv.ParseInt(m[1], 10, 64); err == nil {
			return id, nil
		}
	}
	e := c.statusError(op, a.status)
	e.MaybeQueued = a.status < http.StatusBadRequest || a.status >= http.StatusInternalServerError
	return 0, e
}

// QueueItem is a request for a build. The zero value is one that still waits.
type QueueItem struct {
	// Build is the build's number once it has started, and 0 before.
	Build int64
	// Cancelled is true if the item left the queue without a build.
	Cancelled bool
}

// QueueItem reads an item of the queue. Jenkins forgets one five minutes after it leaves the queue; it is then
// [NotFound].
func (c *Client) QueueItem(ctx context.Context, id int64) (QueueItem, error) {
	item, _, err := c.ExplainQueueItem(ctx, id)
	return item, err
}

// ExplainQueueItem is [Client.QueueItem], and also returns Jenkins' words for why the item waits, after [Redact]. They
// may hold a countdown, and are empty if it gives none.
func (c *Client) ExplainQueueItem(ctx context.Context, id int64) (_ QueueItem, why string, _ error) {
	op := fmt.Sprintf("read queue item %d", id)
	var item struct {
		Cancelled  bool
		Why        string
		Executable struct{ Number int64 }
	}
	if err := c.get(ctx, op, fmt.Sprintf("/queue/item/%d", id), "cancelled,why,executable[number]", &item); err != nil {
		return QueueItem{}, "", err
	}
	return QueueItem{Build: item.Executable.Number, Cancelled: item.Cancelled}, Redact(item.Why, c.credentials...), nil
}

// Result is how a build ended, in Jenkins' spelling. It is empty while the build runs.
type Result string

// The results of a finished build.
const (
	Success  Result = "SUCCESS"
	Unstable Result = "UNSTABLE"
	Failure  Result = "FAILURE"
	NotBuilt Result = "NOT_BUILT"
	Aborted  Result = "ABORTED"
)

// BuildResult returns how a build of a top-level job ended. It is empty until the build has finished, even if
// Jenkins already shows a provisional result. A missing job or build is [NotFound].
func (c *Client) BuildResult(ctx context.Context, job string, number int64) (Result, error) {
	op := fmt.Sprintf("read build %d of %.200q", number, job)
	at, err := itemPath(op, job)
	if err != nil {
		return "", err
	}
	var build struct {
		Building *bool
		Result   Result
	}
	if err := c.get(ctx, op, fmt.Sprintf("%s/%d", at, number), "building,result", &build); err != nil {
		return "", err
	}
	if build.Building != nil {
		if *build.Building {
			return "", nil
		}
		switch build.Result {
		case "", Success, Unstable, Failure, NotBuilt, Aborted:
			return build.Result, nil
		}
	}
	return "", notJenkins(op, http.StatusOK)
}

// itemPath escapes each name as one path segment, and refuses those that a server would read as something else.
func itemPath(op string, names ...string) (string, error) {
	if len(names) == 0 {
		return "", fail(op, Invalid, "the path is empty")
	}
	var path strings.Builder
	for _, name := range names {
		if name == "" || name == "." || name == ".." || strings.ContainsAny(name, `/\`) {
			return "", fail(op, Invalid, `a name must not be empty, "." or "..", or hold a slash or a backslash`)
		}
		path.WriteString("/job/" + url.PathEscape(name))
	}
	return path.String(), nil
}
