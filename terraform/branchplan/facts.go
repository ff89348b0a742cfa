package branchplan

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	sm "github.com/settle/settle/statemachine"
)

// The facts. None is published: the only condition is Ready.
const (
	factAllowed   = "NamespaceAllowed"
	factListed    = "Listed"
	factPrimary   = "LivePrimary"
	factHasCopies = "HasCopies"
	factGit       = "GitSource"
	factUsable    = "SourceUsable"
	factAnswered  = "HostAnswered"
	factComplete  = "ListingComplete"
)

func (p *planner) allowed(in Input) sm.Finding {
	namespace := refOf(in.Observed.Primary).Namespace
	if namespace == "" || len(p.opts.AllowedNamespaces) > 0 && !slices.Contains(p.opts.AllowedNamespaces, namespace) {
		return sm.No("NotAllowed", "")
	}
	return sm.Yes("Allowed", "")
}

func listed(in Input) sm.Finding {
	switch {
	case in.Observed.ConfigUnreadable:
		return sm.Unsure("ConfigUnreadable", "")
	case in.Observed.Listed:
		return sm.Yes("Listed", "")
	}
	return sm.No("NotListed", "")
}

func isPrimary(in Input) bool { return livePrimary(in).Status == metav1.ConditionTrue }

func livePrimary(in Input) sm.Finding {
	switch {
	case in.Gone:
		return sm.No("Gone", "")
	case terminating(in.Observed.Primary):
		return sm.No("BeingDeleted", "")
	case isCopy(in.Observed.Primary):
		return sm.No("IsCopy", "")
	}
	return sm.Yes("Live", "")
}

func (p *planner) hasCopies(in Input) sm.Finding {
	if in.Observed.Listed && isPrimary(in) {
		return sm.Unsure("NotCounted", "")
	}
	c := copierOf(in.Observed.Primary, &p.opts)
	inv := takeInventory(&in.Observed, c, in.Observed.Listed)
	found := len(inv.plans) > 0
	for _, sources := range inv.planSources {
		found = found || slices.ContainsFunc(sources, c.holds)
	}
	if found {
		return sm.Yes("Found", "")
	}
	return sm.No("None", "")
}

func gitSource(in Input) sm.Finding {
	if kind := field[string](in.Observed.Primary, "spec", "sourceRef", "kind"); kind != sourceKind {
		return sm.No("SourceNotGit", fmt.Sprintf("spec.sourceRef.kind is %q, and only a GitRepository has pull requests", kind))
	}
	return sm.Yes("Git", "")
}

func (p *planner) sourceUsable(in Input) sm.Finding {
	if err := checkSourceRef(in.Observed.Primary, &p.opts); err != nil {
		return sm.No("SourceRefused", err.Error())
	}
	ref, _ := sourceRef(in.Observed.Primary)
	if refOf(in.Observed.Source) != ref {
		return sm.No("SourceNotFound", "the GitRepository "+ref.String()+" does not exist")
	}
	if _, ok := repositoryOf(&in.Observed); !ok {
		return sm.No("SourceRefused", "spec.url of the GitRepository "+ref.String()+" is not a URL with a host")
	}
	return sm.Yes("Usable", "")
}

func repositoryOf(o *Observed) (Repository, bool) {
	u, err := url.Parse(strings.TrimSpace(field[string](o.Source, "spec", "url")))
	if err != nil || u.Host == "" {
		return Repository{}, false
	}
	return Repository{(&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String(), o.Credentials}, true
}

func listing(in *Input) (list PullRequests, asked bool, err error) {
	repository, _ := repositoryOf(&in.Observed)
	return sm.Answer[PullRequests](in.Outcomes, ListPullRequests{repository})
}

func listingPostponed(in *Input) bool {
	repository, _ := repositoryOf(&in.Observed)
	o, _ := in.Outcome(ListPullRequests{repository})
	return isPostponed(o)
}

func isPostponed(o sm.Outcome) bool {
	_, ok := o.Value.(Postponed)
	return ok
}

const reasonHostFailed = "HostFailed"

func hostAnswered(in Input) sm.Finding {
	switch _, asked, err := listing(&in); {
	case !asked:
		return sm.Unsure("NotAsked", "")
	case listingPostponed(&in):
		return sm.Unsure("Postponed", "")
	case err != nil:
		return sm.No(reasonHostFailed, "cannot list the pull requests: "+err.Error())
	}
	return sm.Yes("Answered", "")
}

func listingComplete(in Input) sm.Finding {
	list, asked, err := listing(&in)
	switch {
	case !asked || err != nil:
		return sm.Unsure("NoListing", "")
	case partial(list):
		return sm.No("ListingIncomplete", "the list of pull requests is incomplete, so those that it lacks keep their copies")
	}
	return sm.Yes("Complete", "")
}

// partial also distrusts a list with an entry that could be any pull request.
func partial(list PullRequests) bool {
	return list.Incomplete || slices.ContainsFunc(list.Items, func(pr PullRequest) bool { return pr.Number <= 0 })
}
