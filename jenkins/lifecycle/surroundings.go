package lifecycle

import (
	"fmt"
	"net/url"
	"strings"
	"unicode"

	"github.com/settle/settle/statemachine"
)

// Reasons that no retry cures, which make a resource Stalled.
const (
	invalidURL     = "InvalidURL"
	invalidIngress = "InvalidIngress"
	invalidSecret  = "InvalidSecret"
)

const unreadable = "Unreadable"

func (w Workload) rolledOut() statemachine.Finding {
	wanted := int32(1)
	if w.Wanted != nil {
		wanted = *w.Wanted
	}
	switch {
	case w.Unreadable != "":
		return statemachine.Unsure(unreadable, "the Deployment cannot be read: "+w.Unreadable)
	case !w.Exists:
		return statemachine.No("DeploymentMissing", "waiting for the Deployment to be created")
	case wanted < 1:
		return statemachine.No("ScaledToZero", "the Deployment wants no replica")
	case w.ObservedGeneration < w.Generation:
		return statemachine.No("DeploymentNotReady", "waiting for the Deployment's latest change to be rolled out")
	case w.Total != wanted || w.Updated != wanted || w.Available != wanted:
		return statemachine.No("DeploymentNotReady", fmt.Sprintf(
			"waiting for the Deployment's replicas: %d wanted, %d in all, %d updated, %d available",
			wanted, w.Total, w.Updated, w.Available))
	}
	return statemachine.Yes("RolledOut", "")
}

func (o *Observed) apiURL() (string, statemachine.Finding) {
	return o.Route.address("restAPIUrl", o.APIURL)
}

func (o *Observed) externalURL() (string, statemachine.Finding) {
	return o.Route.address("externalURL", o.ExternalURL)
}

// address returns the URL that the spec's field gives, or else the route's, or else "".
func (r Route) address(field, given string) (string, statemachine.Finding) {
	given = strings.TrimFunc(given, func(c rune) bool { return unicode.IsSpace(c) || c == '\uFEFF' })
	if given != "" {
		// The message never quotes the value, which may hold credentials.
		if fault := urlFault(given); fault != "" {
			return "", statemachine.No(invalidURL, field+" "+fault)
		}
		return given, statemachine.Yes("FromSpec", "")
	}
	unset := field + " is empty, and "
	switch {
	case r.Unreadable != "":
		return "", statemachine.Unsure(unreadable, unset+"the Ingress cannot be read: "+r.Unreadable)
	case !r.Exists:
		return "", statemachine.No("IngressMissing", unset+"there is no Ingress of the resource's name yet")
	case r.Host == "":
		return "", statemachine.No(invalidIngress, unset+"the Ingress has no rule, or its first has no host")
	case strings.Contains(r.Host, "*"):
		return "", statemachine.No(invalidIngress, unset+"the host of the Ingress's first rule is a wildcard")
	case r.NoPath:
		return "", statemachine.No(invalidIngress, unset+"the Ingress's first rule has no path")
	}
	found := "https://"
	if r.PlainHTTP {
		found = "http://"
	}
	found += r.Host
	if path := strings.TrimRight(r.Path, "!\"#$%&'()*+,-./:;<=>@[\\]^_`{|}~"); path != "" {
		// Without its slash, a path would become part of the host.
		found += "/" + strings.TrimPrefix(path, "/")
	}
	if fault := urlFault(found); fault != "" {
		return "", statemachine.No(invalidIngress, unset+"the address in the Ingress "+fault)
	}
	return found, statemachine.Yes("Discovered", "")
}

func urlFault(address string) string {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return "must look like http://host:port/prefix or https://host/prefix"
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return "must hold no credentials, query or fragment"
	}
	return ""
}

func (s Secret) usable() bool { return s.Exists && !s.Incomplete }

// login returns the Secret to log in with. It may be missing or incomplete.
func (o *Observed) login() Secret {
	switch {
	case o.Token.usable():
		return o.Token
	case o.Custom.Exists:
		return o.Custom
	}
	return o.Password
}
