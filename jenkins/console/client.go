package console

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
)

// Config says where one Jenkins is and how to log in. With no credentials, requests are anonymous.
type Config struct {
	// URL is the http or https address of Jenkins with its path prefix, if any, such as http://jenkins:8080/ci.
	// It is required, and may hold no credentials, query or fragment.
	URL string
	// Username and Password are sent as basic authentication. Password may be an API token. It is sent exactly as
	// given; white space around Username, URL and BearerToken is dropped.
	Username, Password string
	// BearerToken is sent in place of Username and Password, which must then be empty.
	BearerToken string
	// Timeouts bound each call.
	Timeouts Timeouts
	// Transport carries the requests; set it for TLS or a proxy. Nil means http.DefaultTransport.
	Transport http.RoundTripper
	// Bulkhead, if set, turns calls away while this Jenkins hangs.
	Bulkhead *Bulkhead
}

// String leaves out everything that could be a credential.
func (c Config) String() string { return "console.Config{Username: " + c.Username + "}" }

// Timeouts bound a whole call, with its crumb request and its retry. Zero means the default; negative is refused.
// A timeout ends the wait, not the work: Jenkins runs a script to its end regardless.
type Timeouts struct {
	// Request covers every call that the other two do not. The default is 20 seconds.
	Request time.Duration
	// Script covers RunScript and ApplyCasC. The default is 2 minutes.
	Script time.Duration
	// Reload covers Reload. The default is 10 minutes.
	Reload time.Duration
}

// Client talks to one Jenkins as one user, and is safe for concurrent use. It follows no redirect. Make one with
// [New].
type Client struct {
	// base is the URL without a slash at its end. Error texts name only the host.
	base, host string
	// authorization is the value of the Authorization header, or empty.
	authorization string
	// credentials holds the values to redact from whatever Jenkins sends.
	credentials []string
	// paddedPassword means that the password starts or ends with white space, which is a common cause of a 401.
	paddedPassword bool
	timeouts       Timeouts
	http           *http.Client
	bulkhead       *Bulkhead
	// session is nil until the first POST.
	session atomic.Pointer[session]
}

// New checks config and returns a client, or an error with the reason [Invalid]. It makes no request and holds
// nothing that needs closing. Connections belong to the transport, so a new client costs only one crumb request.
func New(config Config) (*Client, error) {
	const op = "configure the Jenkins client"
	user := strings.TrimSpace(config.Username)
	bearer := strings.TrimSpace(config.BearerToken)
	timeouts := config.Timeouts
	address, err := url.Parse(strings.TrimSpace(config.URL))
	switch {
	case err != nil || (address.Scheme != "http" && address.Scheme != "https") || address.Hostname() == "":
		return nil, fail(op, Invalid, "URL must look like http://host:port/prefix or https://host/prefix")
	case address.User != nil || address.RawQuery != "" || address.Fragment != "":
		return nil, fail(op, Invalid, "URL must hold no credentials, query or fragment")
	case bearer != "" && (user != "" || config.Password != ""):
		return nil, fail(op, Invalid, "BearerToken excludes Username and Password")
	case strings.ContainsFunc(bearer, unicode.IsControl):
		return nil, fail(op, Invalid, "BearerToken holds a line break or another control character")
	case (user == "") != (config.Password == ""):
		return nil, fail(op, Invalid, "Username and Password must both be set, or neither")
	case strings.Contains(user, ":"):
		return nil, fail(op, Invalid, "Username holds a colon, which basic authentication cannot carry")
	case min(timeouts.Request, timeouts.Script, timeouts.Reload) < 0:
		return nil, fail(op, Invalid, "Timeouts must not be negative")
	}
	c := &Client{
		base:           address.Scheme + "://" + address.Host + strings.TrimRight(address.EscapedPath(), "/"),
		host:           address.Hostname(),
		credentials:    []string{config.Password, bearer},
		paddedPassword: strings.TrimSpace(config.Password) != config.Password,
		timeouts: Timeouts{
			Request: cmp.Or(timeouts.Request, 20*time.Second),
			Script:  cmp.Or(timeouts.Script, 2*time.Minute),
			Reload:  cmp.Or(timeouts.Reload, 10*time.Minute),
		},
		bulkhead: config.Bulkhead,
		http: &http.Client{
			Transport: config.Transport,
			// A redirect usually leads to a login form, whose 200 would hide that nothing was done.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if bearer != "" {
		c.authorization = "Bearer " + bearer
	} else if user != "" {
		c.authorization = "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+config.Password))
	}
	return c, nil
}
