package userconfig

import (
	"maps"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/statemachine"
)

// mountName is the name under which a Secret's mount is recorded.
const mountName = "synchronizing-secret.groovy"

// file is a CheckMount or an Apply.
type file interface {
	statemachine.Action
	item() Item
}

func (a CheckMount) item() Item { return Item{a.Step, a.Secret, mountName, digest(a.Digest)} }
func (a Apply) item() Item      { return Item{a.Step, a.ConfigMap, a.Key, digest(a.SecretDigest, a.Digest)} }

func (i Item) identity() Item { return Item{Step: i.Step, Source: i.Source, Name: i.Name} }
func (i Item) input() string  { return digest(i.Source, i.Name, i.Digest) }

// files lists the step's work in order.
func (b *Block) files(step Step, pod types.UID) (files []file) {
	if b.Secret.Name != "" {
		files = append(files, CheckMount{pod, step, b.Secret.Name, b.Secret.Digest})
	}
	seen := map[string]bool{}
	for _, c := range b.ConfigMaps {
		if seen[c.Name] {
			continue
		}
		seen[c.Name] = true
		for _, key := range slices.Sorted(maps.Keys(c.Files)) {
			if ext := path.Ext(key); step == StepGroovy && ext == ".groovy" || step == StepCasC && (ext == ".yaml" || ext == ".yml") {
				files = append(files, Apply{pod, step, c.Name, key, c.Files[key], b.Secret.Digest})
			}
		}
	}
	return files
}

// items lists all that the spec asks to be applied.
func (o *Observed) items() (items []Item) {
	for _, step := range []Step{StepCasC, StepGroovy} {
		for _, f := range o.block(step).files(step, "") {
			items = append(items, f.item())
		}
	}
	for _, seed := range o.Seeds {
		items = append(items, seed.item())
	}
	return items
}

func (p *Progress) current() map[Item]bool {
	set := make(map[Item]bool, len(p.Applied))
	for _, a := range p.Applied {
		set[a.Item] = !a.Outdated
	}
	return set
}

func (p *Progress) apply(item Item) {
	if i := slices.IndexFunc(p.Applied, func(a Applied) bool { return a.identity() == item.identity() }); i >= 0 {
		p.Applied[i] = Applied{Item: item}
	} else {
		p.Applied = append(p.Applied, Applied{Item: item})
	}
}

// nextFile returns the step's first file that is not applied as it is now, or nil.
func (v *view) nextFile(step Step) file {
	current := v.Records.Pod.current()
	for _, f := range v.Observed.block(step).files(step, v.Observed.Pod.UID) {
		if !current[f.item()] {
			return f
		}
	}
	return nil
}

func (v *view) noteFile(item Item, o statemachine.Outcome) {
	if v.attempted(string(item.Step), item.input(), o) {
		v.Records.Pod.apply(item)
	}
}

func (v *view) fileStage(step Step) stage {
	next := v.nextFile(step)
	if next == nil {
		return finished("Applied", "")
	}
	return v.attempt(string(step), next)
}
