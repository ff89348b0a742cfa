package tofu

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter/untyped"
	"github.com/settle/settle/terraform/branchplan"
)

// A GitRepository's spec.url may hold a token, before the host or in the query. A plan source needs
// the same URL, but a token must not enter a decision, from where it would reach recordings. So the
// machine sees a digest in its place, and the token is put back just before the write.

const maskPrefix = "masked-"

var (
	// maskKey keeps a reader of recordings from guessing a short password.
	maskKey = []byte(rand.Text())
	// urlParts matches the scheme, what stands before the host, the host and path, and the query.
	urlParts = regexp.MustCompile(`(?s)^(\s*\w+://)(?:([^?]*)@)?([^?#]*)(?:[?#](.*))?$`)
)

func urlOf(source *object) string { return untyped.Field[string](source, "spec", "url") }

func setURL(source *object, url string) { source.Object["spec"].(map[string]any)["url"] = url }

// credentialsIn returns the parts of a URL that may be secret. The user "git" of an ssh URL is not.
func credentialsIn(url string) (user, query string) {
	parts := urlParts.FindStringSubmatch(url)
	if parts == nil {
		return "", ""
	}
	if strings.Contains(parts[1], "ssh") && !strings.Contains(parts[2], ":") {
		return "", parts[4]
	}
	return parts[2], parts[4]
}

// masked returns the URL with a digest in place of the parts that may be secret.
func masked(url string) string {
	user, query := credentialsIn(url)
	if user == "" && query == "" {
		return url
	}
	digest := hmac.New(sha256.New, maskKey)
	digest.Write([]byte(url))
	parts := urlParts.FindStringSubmatch(url)
	return fmt.Sprintf("%s%s%.8x@%s", parts[1], maskPrefix, digest.Sum(nil), parts[3])
}

// maskURL edits a private copy of a source.
func maskURL(source *object) {
	if url := urlOf(source); url != "" {
		setURL(source, masked(url))
	}
}

// unmasked returns a copy of an object to write, with its real URL. That is the URL of the primary's
// source, or the one that the object has now.
func (p *planner) unmasked(ctx context.Context, primary, obj *object) (*object, error) {
	obj = obj.DeepCopy()
	if !strings.Contains(urlOf(obj), "://"+maskPrefix) {
		return obj, nil
	}
	primarySource, _ := branchplan.SourceOf(primary)
	for _, ref := range []branchplan.Ref{primarySource, refOf(obj)} {
		source, err := untyped.Find(ctx, p.Live, sourceKind, ref.Namespace, ref.Name)
		if err != nil {
			return nil, err
		}
		if source != nil && masked(urlOf(source)) == urlOf(obj) {
			setURL(obj, urlOf(source))
			return obj, nil
		}
	}
	return nil, statemachine.ErrConflict // The URL has changed since it was observed.
}

// withoutURLCredentials removes a source's token from an error that quotes it. Any other error keeps its
// type, and so does a conflict, which the pass must recognise and never reports.
func withoutURLCredentials(err error, source *object) error {
	if err == nil || (statemachine.Outcome{Err: err}).Conflict() {
		return err
	}
	user, query := credentialsIn(urlOf(source))
	redacted := redact(err, user, query)
	if redacted.Error() == err.Error() {
		return err
	}
	return redacted
}
