package console

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
)

// queueLocation finds the id of the queue item in the Location header of a started build.
var queueLocation = regexp.MustCompile(`/queue/item/(\d+)/?$`)

// StartBuild queues a build of a top-level job without parameters, and returns the id for [Client.QueueItem]. If a
// build of the job is waiting already, Jenkins merges the two and the id is that of the waiting item.
func (c *Client) StartBuild(ctx context.Context, job string) (queueID int64, err error) {
	op := fmt.Sprintf("start a build of %.200q", job)
	jobPath, err := itemPath(op, job)
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, c.timeouts.Request)
	defer cancel()
	response, err := c.post(ctx, op, jobPath+"/build", nil)
	if err != nil {
		return 0, err
	}
	if response.status == http.StatusNotFound {
		return 0, c.notFound(ctx, op, response)
	}
	match := queueLocation.FindStringSubmatch(response.header.Get("Location"))
	if match != nil && (response.status == http.StatusCreated || response.status == http.StatusSeeOther) {
		id, err := strconv.ParseInt(match[1], 10, 64)
		if err == nil {
			return id, nil
		}
	}
	failure := c.statusError(op, response.status)
	// Only a 4xx status says that the request was rejected. After any other, it may have reached the queue.
	failure.MaybeQueued = response.status < http.StatusBadRequest || response.status >= http.StatusInternalServerError
	return 0, failure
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
	why = Redact(item.Why, c.credentials...)
	return QueueItem{Build: item.Executable.Number, Cancelled: item.Cancelled}, why, nil
}

// Result is how a build ended, in Jenkins' spelling: [Success], "UNSTABLE", "FAILURE", "NOT_BUILT" or "ABORTED". It is
// empty while the build runs.
type Result string

// Success is the result of a build that has ended well.
const Success Result = "SUCCESS"

// BuildResult returns how a build of a top-level job ended. It is empty until the build has finished, even if
// Jenkins already shows a provisional result. A missing job or build is [NotFound].
func (c *Client) BuildResult(ctx context.Context, job string, number int64) (Result, error) {
	op := fmt.Sprintf("read build %d of %.200q", number, job)
	jobPath, err := itemPath(op, job)
	if err != nil {
		return "", err
	}
	var build struct {
		Building *bool
		Result   Result
	}
	if err := c.get(ctx, op, fmt.Sprintf("%s/%d", jobPath, number), "building,result", &build); err != nil {
		return "", err
	}
	if build.Building == nil {
		return "", notJenkins(op, http.StatusOK)
	}
	if *build.Building {
		return "", nil
	}
	switch build.Result {
	case "", Success, "UNSTABLE", "FAILURE", "NOT_BUILT", "ABORTED":
		return build.Result, nil
	}
	return "", notJenkins(op, http.StatusOK)
}
