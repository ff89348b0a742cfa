package consoletest_test

import (
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/consoletest"
)

func TestJenkinsNotesOnlyUsersScripts(t *testing.T) {
	jenkins := consoletest.NewJenkins()
	running := make(chan string, 2)
	jenkins.OnScript(func(script string) { running <- script })
	server := httptest.NewServer(jenkins)
	defer server.Close()
	client, err := console.New(console.Config{URL: server.URL, Username: consoletest.User, Password: consoletest.Password})
	require.NoError(t, err)

	require.NoError(t, client.Reload(t.Context()))
	_, err = client.RunScript(t.Context(), "println 1", console.Secret{})
	require.NoError(t, err)

	assert.Equal(t, []string{"println 1"}, jenkins.Scripts())
	require.Len(t, running, 1)
	assert.Equal(t, "println 1", <-running)
}
