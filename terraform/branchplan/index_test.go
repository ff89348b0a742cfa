package branchplan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	bp "github.com/settle/settle/terraform/branchplan"
)

// index counts the objects that it hands out.
type index struct {
	objects map[string][]*object
	served  int
}

func indexOf(objects []*object) *index {
	x := &index{objects: map[string][]*object{}}
	for _, u := range objects {
		for _, key := range bp.IndexKeys(u) {
			x.objects[key] = append(x.objects[key], u)
		}
	}
	return x
}

func (x *index) lookup(key string) ([]*object, error) {
	x.served += len(x.objects[key])
	return x.objects[key], nil
}

func TestFindRelatedAgreesWithRelated(t *testing.T) {
	opts := bp.Options{AllowCrossNamespace: true}
	for _, name := range []string{"app", strings.Repeat("p", 60), strings.Repeat("p", 253), "app-0123456789abcdef"} {
		app := with(primary(), "{metadata: {name: "+name+"}, spec: {sourceRef: {namespace: shared}}}")
		repo := with(source(), "metadata: {namespace: shared}")
		var terraforms, sources []*object
		add := func(primary, source *object, number int, planPatch, sourcePatch string) {
			pr := bp.PullRequest{Number: number, Head: "fix"}
			terraforms = append(terraforms, with(must(bp.PlanObject(primary, pr, opts)), planPatch))
			sources = append(sources, with(must(bp.PlanSource(primary, source, pr, opts)), sourcePatch))
		}
		const asIs, untraced, foreign = "{}", "metadata: {annotations: null}", "metadata: {annotations: null, labels: null}"
		add(app, repo, 1, asIs, asIs)
		add(app, repo, 2, untraced, untraced)
		add(app, repo, 3, foreign, foreign)
		add(app, repo, 4, "{metadata: {labels: null}, spec: {sourceRef: {name: repo}}}", asIs)
		add(with(app, "spec: {dependsOn: [{name: db}]}"), repo, 50, "{metadata: {labels: null}, spec: {sourceRef: {name: repo}}}", asIs)
		add(with(app, "metadata: {namespace: twin}"), repo, 6, asIs, asIs)
		add(with(app, "spec: {sourceRef: {namespace: former}}"), with(repo, "metadata: {namespace: former}"), 7, "metadata: {namespace: gone}", asIs)
		add(with(app, "spec: {sourceRef: {namespace: older}}"), with(repo, "metadata: {namespace: older}"), 8, untraced, untraced)
		add(with(app, "metadata: {name: other}"), repo, 1, asIs, asIs)

		wantTerraforms, wantSources := bp.Related(bp.Ref{Namespace: "infra", Name: name}, terraforms, sources)
		gotTerraforms, gotSources, err := bp.FindRelated(app, indexOf(terraforms).lookup, indexOf(sources).lookup)
		require.NoError(t, err)
		require.Len(t, wantTerraforms, 8)
		require.True(t, slices.Equal(wantTerraforms, gotTerraforms) && slices.Equal(wantSources, gotSources), name)
	}
}

func TestFindRelatedLooksAtNoOtherPrimarysCopies(t *testing.T) {
	var terraforms, sources []*object
	for i := range 20 {
		for _, other := range []string{"metadata: {name: app%d}", "metadata: {namespace: team%d}"} {
			app := with(primary(), fmt.Sprintf(other, i))
			terraforms = append(terraforms, app, must(bp.PlanObject(app, seven, bp.Options{})))
			sources = append(sources, must(bp.PlanSource(app, with(source(), "metadata: {namespace: "+app.GetNamespace()+"}"), seven, bp.Options{})))
		}
	}
	t1, s1 := indexOf(terraforms), indexOf(sources)
	_, _, err := bp.FindRelated(primary(), t1.lookup, s1.lookup)
	require.NoError(t, err)
	require.Zero(t, t1.served+s1.served)

	_, _, err = bp.FindRelated(primary(), t1.lookup, func(string) ([]*object, error) { return nil, errHost })
	require.ErrorIs(t, err, errHost)
}
