package controller_test

import (
	"crypto/sha256"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine/children"
)

func chainOf(a *app, length int) (chain list) {
	var before children.Child
	for i := range length {
		before = children.Apply(configNamed(a, fmt.Sprint("-", i)), children.After(before))
		chain = append(chain, before)
	}
	return chain
}

func TestALongChainTakesFewPlans(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		var plans atomic.Int32
		v.start(keeps(func(_ input, a *app) list {
			plans.Add(1)
			return chainOf(a, 100)
		}).Owns(configMaps))
		assert.True(v, v.isReady())
		assert.Less(v, plans.Load(), int32(25))
	})
}

func TestALongChainStopsWhereAWriteIsRefused(t *testing.T) {
	f := newFixture(t, func(in input) list { return append(chainOf(in.Object, 15), children.Apply(in.Object.Service())) })
	f.create(configNamed(f.app, "-12"))
	f.start(configMaps, services).await("NameTaken")
	var wanted []string
	for i := range 12 {
		wanted = append(wanted, fmt.Sprint("patch configmaps web-", i))
	}
	assert.Equal(t, append([]string{wanted[0], "patch services web"}, wanted[1:]...), f.writes())
}

func TestAChangedSourceIsReadOnceForAllItsCopies(t *testing.T) {
	const copies = 20
	f := newFixture(t, func(in input) list {
		source := in.Secret("web-source")
		var all []*corev1.Secret
		for i := range copies {
			all = append(all, secretOf(in.Object, fmt.Sprint("-", i)))
		}
		return list{children.Each(all, children.Copy("a", source, "a"), children.Copy("b", source, "b"), children.Copy("c", source, "c"))}
	})
	source := secretOf(f.app, "-source")
	source.StringData = map[string]string{"a": "1", "b": "2", "c": "3"}
	f.create(source)
	f.controller.Refers(secrets, func(*app) string { return "web-source" })
	f.start(secrets).writes()
	f.patch(source, `{"stringData":{"b":"rotated"}}`)
	f.awaitThat("the last copy follows", func() bool { return string(live(f, secretOf(f.app, fmt.Sprint("-", copies-1))).Data["b"]) == "rotated" })
	f.settle()
	counts := map[string]int{}
	for _, request := range f.tap.Requests() {
		if request.Resource == "secrets" {
			counts[request.Verb]++
		}
	}
	assert.Equal(t, map[string]int{"get": 1, "patch": copies}, counts)
}

func TestTheRecordsOfFiveHundredChildrenFit(t *testing.T) {
	inVirtualTime(t, nil, func(v *virtual) {
		named := func(i int) *corev1.ConfigMap {
			name := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))[:61]
			return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
		}
		c := keeps(func(input, *app) (all list) {
			for i := range 500 {
				all = append(all, children.Once(named(i)))
			}
			return all
		}).Owns(configMaps)
		v.start(c)
		require.True(v, v.isReady(), v.condition(conditions.Ready).Message)

		v.halt()
		v.update(v.app, func() { v.app.Annotations = nil })
		v.remove(named(499), metav1.DeletePropagationBackground)
		v.start(c)
		v.pass(time.Second)
		assert.Equal(v, "ChildLost", v.condition(conditions.Ready).Reason, "the spare copy holds them too")
	})
}
