package github_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/examples/operator/github"
	"github.com/settle/settle/terraform/tofu"
)

func TestTheFirstImportPathStillWorks(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `[{"number": 7}]`) }))
	defer server.Close()
	host, err := github.New(github.Options{APIURL: server.URL})
	require.NoError(t, err)
	list, err := host.PullRequests(t.Context(), tofu.Repository{URL: "https://git.example/acme/infra", Token: "one"})
	require.NoError(t, err)
	require.Equal(t, 7, list.Items[0].Number)
}
