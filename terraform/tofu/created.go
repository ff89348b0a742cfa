package tofu

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/settle/settle/terraform/branchplan"
)

// createdCopies remembers the copies that this process has tried to create, until the cache has them.
// refresh asks the server by name, and would otherwise not know of them. A primary has one pass at a
// time, so its set needs no lock.
type createdCopies struct{ byPrimary *cache.Expiring }

// rememberCreated is far longer than a cache lags.
const rememberCreated = 10 * time.Minute

func newCreatedCopies() createdCopies { return createdCopies{cache.NewExpiring()} }

type copyName struct {
	kind string
	ref  branchplan.Ref
}

func nameOf(u *object) copyName { return copyName{u.GetKind(), refOf(u)} }

func (c createdCopies) of(primary branchplan.Ref) map[copyName]bool {
	if set, ok := c.byPrimary.Get(primary); ok {
		return set.(map[copyName]bool)
	}
	return map[copyName]bool{}
}

func (c createdCopies) add(primary branchplan.Ref, u *object) {
	set := c.of(primary)
	set[nameOf(u)] = true
	c.byPrimary.Set(primary, set, rememberCreated)
}

// names returns a new set that holds the primary's copies of one kind.
func (c createdCopies) names(primary branchplan.Ref, kind string) map[branchplan.Ref]bool {
	refs := map[branchplan.Ref]bool{}
	for name := range c.of(primary) {
		if name.kind == kind {
			refs[name.ref] = true
		}
	}
	return refs
}

// keepUncached forgets the copies that do not exist, and those that the cache has.
func (c createdCopies) keepUncached(primary branchplan.Ref, live, cached []*object) {
	isUncached := map[copyName]bool{}
	for _, u := range live {
		isUncached[nameOf(u)] = true
	}
	for _, u := range cached {
		delete(isUncached, nameOf(u))
	}
	maps.DeleteFunc(c.of(primary), func(name copyName, _ bool) bool { return !isUncached[name] })
}
