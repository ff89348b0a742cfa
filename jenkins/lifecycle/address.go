package lifecycle

import (
	"net/url"
	"strings"
	"unicode"

	"github.com/settle/settle/statemachine"
)

// patternCharacters is the ASCII punctuation other than "?". It is trimmed from the end of an Ingress's path, so
// that a pattern such as "/ci/(.*)" gives "/ci".
const patternCharacters = "!\"#$%&'()*+,-./:;<=>@[\\]^_`{|}~"

// apiURL returns the address for API calls, or "" if there is none, with the finding for conditionURL.
func (o *Observed) apiURL() (string, statemachine.Finding) {
	return chooseAddress("restAPIUrl", o.APIURL, o.Route)
}

// externalURL returns the address for people, or "" if there is none, with the finding for conditionExternalURL.
func (o *Observed) externalURL() (string, statemachine.Finding) {
	return chooseAddress("externalURL", o.ExternalURL, o.Route)
}

// chooseAddress returns the value of a field of the spec, or the route's address if that is blank.
func chooseAddress(field, value string, route Route) (string, statemachine.Finding) {
	const byteOrderMark = '\uFEFF'
	value = strings.TrimFunc(value, func(c rune) bool { return unicode.IsSpace(c) || c == byteOrderMark })
	if value == "" {
		return route.address(field)
	}
	// The message never quotes the value, which may hold credentials.
	if fault := urlFault(value); fault != "" {
		return "", statemachine.No(reasonInvalidURL, field+" "+fault)
	}
	return value, statemachine.Yes("FromSpec", "")
}

// address returns the route's URL, or "" if it gives none. The messages name the field of the spec that it stands in for.
func (r Route) address(field string) (string, statemachine.Finding) {
	unset := field + " is empty, and "
	switch {
	case r.Unreadable != "":
		return "", statemachine.Unsure(reasonUnreadable, unset+"the Ingress cannot be read: "+r.Unreadable)
	case !r.Exists:
		return "", statemachine.No("IngressMissing", unset+"there is no Ingress of the resource's name yet")
	case r.Host == "":
		return "", statemachine.No(reasonInvalidIngress, unset+"the Ingress has no rule, or its first has no host")
	case strings.Contains(r.Host, "*"):
		return "", statemachine.No(reasonInvalidIngress, unset+"the host of the Ingress's first rule is a wildcard")
	case r.NoPath:
		return "", statemachine.No(reasonInvalidIngress, unset+"the Ingress's first rule has no path")
	}
	address := "https://" + r.Host
	if r.PlainHTTP {
		address = "http://" + r.Host
	}
	path := strings.TrimRight(r.Path, patternCharacters)
	if path != "" {
		// A path that lacks its leading slash would become part of the host, and send the login elsewhere.
		address += "/" + strings.TrimPrefix(path, "/")
	}
	if fault := urlFault(address); fault != "" {
		return "", statemachine.No(reasonInvalidIngress, unset+"the address in the Ingress "+fault)
	}
	return address, statemachine.Yes("Discovered", "")
}

// urlFault says what is wrong with the address, as the end of a sentence. It returns "" for a good one.
func urlFault(address string) string {
	u, err := url.Parse(address)
	switch {
	case err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "":
		return "must look like http://host:port/prefix or https://host/prefix"
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return "must hold no credentials, query or fragment"
	}
	return ""
}
