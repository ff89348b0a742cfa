package console

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// FolderJobs returns the names of the items in a folder, in Jenkins' order, or nil if it is empty. The path has one
// element for each level. A missing folder is [NotFound], and an item that is not a folder is [Refused].
func (c *Client) FolderJobs(ctx context.Context, path ...string) ([]string, error) {
	op := fmt.Sprintf("list folder %.200q", strings.Join(path, "/"))
	folderPath, err := itemPath(op, path...)
	if err != nil {
		return nil, err
	}
	var folder struct {
		Class string `json:"_class"`
		Jobs  []struct{ Name string }
	}
	if err := c.get(ctx, op, folderPath, "jobs[name]", &folder); err != nil {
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

// itemPath returns the path of a job or a folder, such as /job/a/job/b. It escapes each name as one segment, and
// refuses a name such as "..", which a server or a proxy would take for a way to another item.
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
