package github

// ForGitHubDotComAt returns the default Host, but with a test server in the place of api.github.com.
func ForGitHubDotComAt(url string) Host {
	client, _ := New(Options{})
	h := client.(*host)
	h.base, h.http.Transport = url+"/", confinedTransport{base: url + "/"}
	return h
}
