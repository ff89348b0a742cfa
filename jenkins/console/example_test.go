package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/settle/settle/jenkins/console"
)

// A proxy that answers 200 in Jenkins' place does not pass for a script that ran.
func Example() {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprint(w, "<html>Please sign in</html>")
	}))
	defer proxy.Close()
	ctx, url, token := context.Background(), proxy.URL+"/jenkins", "an API token"

	// doc:run
	client, err := console.New(console.Config{
		URL: url, Username: "operator", Password: token,
		Timeouts: console.Timeouts{Reload: 30 * time.Minute},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	_, err = client.RunScript(ctx, "Jenkins.get().systemMessage = 'Hello'", console.Secret{})
	if err != nil {
		fmt.Println(console.ReasonOf(err)) // a condition's reason
		fmt.Println(err)                   // and its message
	}
	// doc:end

	// Output:
	// NotJenkins
	// run the script: the answer (HTTP 200) is not what Jenkins sends; check the URL, its prefix and any proxy
}

func ExampleRedact() {
	fmt.Println(console.Redact("login with hunter2 (aHVudGVyMg) failed", "hunter2"))
	// Output: login with [redacted] ([redacted]) failed
}
