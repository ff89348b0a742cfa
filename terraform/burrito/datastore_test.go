package burrito_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/terraform/burrito"
)

var someLayer = types.NamespacedName{Namespace: "prod", Name: "app"}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func TestDatastoreRequest(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Method+" "+r.RequestURI+" "+r.Header.Get("Authorization"))
	})
	file := filepath.Join(t.TempDir(), "token")
	store := must(burrito.NewDatastore(burrito.DatastoreOptions{URL: " " + url + "/base/\n", TokenFile: file}))

	_, err := store.Summary(t.Context(), someLayer, "r", "")
	require.ErrorIs(t, err, os.ErrNotExist)

	for content, token := range map[string]string{"one": "one", "two\n": "two", "\uFEFFthree \r\n": "three"} {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		got, err := store.Summary(t.Context(), someLayer, "a&layer=b", "2")
		require.NoError(t, err)
		require.Equal(t, "GET /base/api/plans?attempt=2&format=short&layer=app&namespace=prod&run=a%26layer%3Db "+token, got)
	}
	for _, content := range []string{"\n", "hunter2\nhunter2", "hunter2\x00", strings.Repeat("hunter2", 10_000)} {
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		_, err := store.Summary(t.Context(), someLayer, "r", "")
		require.Error(t, err)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestDatastoreFailures(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		timeout time.Duration
		want    string
	}{
		"none":    {handler: http.NotFound, want: burrito.ErrNoSummary.Error()},
		"refused": {handler: func(w http.ResponseWriter, _ *http.Request) { http.Error(w, harmless, http.StatusUnauthorized) }, want: "401 Unauthorized"},
		"redirect": {want: "302 Found", handler: func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/login", http.StatusFound)
		}},
		"web page": {want: "web page", handler: func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<!doctype html>\n"+harmless+"\n</html>")
		}},
		"endless": {want: "longer than 65536 bytes", handler: func(w http.ResponseWriter, _ *http.Request) {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, harmless+"\n")
			}
		}},
		"cut short": {want: "unexpected EOF", handler: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "1000")
			_, _ = io.WriteString(w, harmless)
		}},
		"slow": {timeout: 50 * time.Millisecond, handler: func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, harmless)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.timeout == 0 {
				c.timeout = time.Minute
			}
			store := must(burrito.NewDatastore(burrito.DatastoreOptions{URL: serve(t, c.handler), Timeout: c.timeout}))
			got, err := store.Summary(t.Context(), someLayer, "r", "0")
			require.Empty(t, got)
			if name == "slow" {
				var timeout interface{ Timeout() bool }
				require.ErrorAs(t, err, &timeout)
				require.True(t, timeout.Timeout())
				return
			}
			require.ErrorContains(t, err, c.want)
		})
	}
}

func TestDatastoreURLIsChecked(t *testing.T) {
	for _, url := range []string{"", "datastore:80", "ftp://datastore", "http://", "http://me:hunter2@datastore", "http://datastore?a=b", "http://a b"} {
		_, err := burrito.NewDatastore(burrito.DatastoreOptions{URL: url})
		require.ErrorContains(t, err, "http[s]://host", url)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
