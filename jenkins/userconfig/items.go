package userconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settle/settle/internal/names"
)

// identity is the same for every version of the item's content.
func (i Item) identity() Item { return Item{Step: i.Step, Source: i.Source, Name: i.Name} }

// input is what a failure to apply the item depends on.
func (i Item) input() string { return digest(i.Source, i.Name, i.Digest) }

// items lists all that the spec asks to be applied.
func (o *Observed) items() (items []Item) {
	for _, step := range []Step{StepCasC, StepGroovy} {
		for _, file := range o.block(step).files(step, "") {
			items = append(items, file.item())
		}
	}
	for _, seed := range o.Seeds {
		items = append(items, seed.item())
	}
	return items
}

// upToDate returns the set of items that need not run again.
func (p *Progress) upToDate() map[Item]bool {
	set := make(map[Item]bool, len(p.Applied))
	for _, applied := range p.Applied {
		set[applied.Item] = !applied.Outdated
	}
	return set
}

// markApplied records the item, in the place of an earlier version if there is one.
func (p *Progress) markApplied(item Item) {
	i := slices.IndexFunc(p.Applied, func(a Applied) bool { return a.identity() == item.identity() })
	if i < 0 {
		p.Applied = append(p.Applied, Applied{Item: item})
		return
	}
	p.Applied[i] = Applied{Item: item}
}

// forgetChangedItems drops the applied items that have left the spec, and marks those whose content has changed.
func (v *view) forgetChangedItems() {
	wanted := map[Item]string{}
	for _, item := range v.Observed.items() {
		wanted[item.identity()] = item.Digest
	}
	var kept []Applied
	for _, applied := range v.Records.Pod.Applied {
		wantedDigest, isWanted := wanted[applied.identity()]
		if !isWanted {
			continue
		}
		applied.Outdated = applied.Outdated || applied.Digest != wantedDigest
		kept = append(kept, applied)
		delete(wanted, applied.identity()) // A status that was taken over may list an item twice.
	}
	v.Records.Pod.Applied = kept
}

// digest hashes its parts, each after its length, so that "a", "bc" differs from "ab", "c". The results are stored.
func digest(parts ...string) string {
	var joined strings.Builder
	for _, part := range parts {
		fmt.Fprintf(&joined, "%d:%s", len(part), part)
	}
	return names.Hash(joined.String(), 32)
}
