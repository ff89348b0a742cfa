package branchplan

import "slices"

// inventory sorts what was observed by owner and pull request.
type inventory struct {
	// terraforms and sources hold every observed object, whoever made it.
	terraforms, sources map[Ref]*object
	// users holds, for each GitRepository, the Terraform objects that refer to it, whoever made them.
	users map[Ref][]*object
	// plans and planSources hold the primary's own copies, by the number of their pull request. Nothing
	// else is ever changed or deleted.
	plans, planSources map[int][]*object
}

// takeInventory sorts the observed objects. A listed primary owns its copies whoever made them, which is
// how those of tofu-controller's planner are taken over. One that is not listed may be another planner's
// business, so only the copies that bear this planner's name count as its own.
func takeInventory(o *Observed, c copier, isListed bool) inventory {
	inv := inventory{
		terraforms:  make(map[Ref]*object, len(o.Terraforms)),
		sources:     make(map[Ref]*object, len(o.Sources)),
		users:       map[Ref][]*object{},
		plans:       map[int][]*object{},
		planSources: map[int][]*object{},
	}
	mayOwn := func(u *object) bool { return isListed || c.isByThisPlanner(u) }

	usedByOwnPlan := map[Ref]bool{}
	for _, u := range o.Terraforms {
		inv.terraforms[refOf(u)] = u
		source, isGit := sourceRef(u)
		if isGit {
			inv.users[source] = append(inv.users[source], u)
		}
		number, hasNumber := parseNumber(label(u, numberLabel))
		primary, _ := PrimaryOf(u)
		if hasNumber && primary == c.Primary && mayOwn(u) {
			inv.plans[number] = append(inv.plans[number], u)
			usedByOwnPlan[source] = true
		}
	}
	for _, u := range o.Sources {
		ref := refOf(u)
		inv.sources[ref] = u
		number, hasNumber := parseNumber(label(u, numberLabel))
		if hasNumber && isCopy(u) && mayOwn(u) && c.ownsPlanSource(u, number, usedByOwnPlan[ref]) {
			inv.planSources[number] = append(inv.planSources[number], u)
		}
	}
	return inv
}

// refersTo reports whether the plan object exists and has the GitRepository as its source.
func (inv inventory) refersTo(plan, source *object) bool {
	return slices.Contains(inv.users[refOf(source)], plan)
}

func (c copier) isByThisPlanner(u *object) bool {
	o, ok := originOf(u)
	return ok && o.Planner == c.Planner
}

// ownsPlanSource reports whether a plan source is the primary's. Its labels name only the source that it
// copies, so the test is whether the primary would have given it the name that it has.
func (c copier) ownsPlanSource(u *object, number int, isUsedByOwnPlan bool) bool {
	ref := refOf(u)
	o, _ := originOf(u)
	sourceLabel := label(u, copiesLabel)
	// The formula needs the source's whole name. The label may be shortened, so two other places are tried too.
	yieldsName := func(source string) bool {
		return labelValue(source) == sourceLabel && ref.Name == planSourceName(c.Primary.Name, source, number)
	}
	if !slices.ContainsFunc([]string{o.Source.Name, sourceLabel, c.Source.Name}, yieldsName) {
		return false
	}

	// The name holds no namespace, so another team's primary and source may yield the same one. The plan
	// source must also name this primary, or be in a namespace that this primary uses.
	if o.Primary == c.Primary || ref.Namespace == c.Primary.Namespace {
		return true
	}
	return c.opts.AllowCrossNamespace && (ref.Namespace == c.Source.Namespace || isUsedByOwnPlan)
}
