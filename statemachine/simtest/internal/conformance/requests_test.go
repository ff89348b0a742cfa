package conformance_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"

	"github.com/settle/settle/internal/testenv"
)

// kind is what random requests are made from.
type kind struct {
	Path            string
	Scale           bool
	Object          tree
	Edits, Statuses []tree
	Fields          []string
}

func TestRandomRequestsGetTheRealAnswers(t *testing.T) {
	data, err := os.ReadFile("testdata/kinds.yaml")
	require.NoError(t, err)
	data, err = yaml.ToJSON(data)
	require.NoError(t, err)
	real, simulated := bothServers(t, "testdata/gizmos.yaml")
	for _, entry := range decode(fmt.Appendf(nil, `{"all":%s}`, data))["all"].([]any) {
		k := kindOf(entry.(tree))
		t.Run(strings.ReplaceAll(k.Path, "/", " "), func(t *testing.T) { compareSequences(t, k, real, simulated) })
	}
}

func kindOf(entry tree) kind {
	k := kind{Path: entry["path"].(string), Scale: entry["scale"] == true, Object: at(entry, "object")}
	list := func(key string) []any {
		items, _ := entry[key].([]any)
		return items
	}
	for _, edit := range list("edits") {
		k.Edits = append(k.Edits, edit.(tree))
	}
	for _, status := range list("statuses") {
		k.Statuses = append(k.Statuses, status.(tree))
	}
	for _, selector := range list("fields") {
		k.Fields = append(k.Fields, selector.(string))
	}
	return k
}

func compareSequences(t *testing.T, k kind, real, simulated *rest.Config) {
	codes := map[int]int{}
	for seed := range seeds(3) {
		namespace := testenv.Shared(t).Namespace(t)
		q := &sequence{kind: k, sides: [2]*side{newSide(t, real), newSide(t, simulated)}, random: rand.New(rand.NewPCG(uint64(seed), 0)), codes: codes}
		q.sides[1].send(request{method: http.MethodPost, path: "api/v1/namespaces", body: tree{"metadata": tree{"name": namespace}}})
		q.collection = path.Join(path.Dir(k.Path), "namespaces", namespace, path.Base(k.Path))
		q.run(t, seed)
	}
	// A sequence in which all is refused would agree for no good reason.
	assert.Greater(t, codes[http.StatusOK], 10)
	assert.Positive(t, codes[http.StatusCreated])
}

// sequence is one list of random requests in a namespace of its own.
type sequence struct {
	kind
	sides      [2]*side
	random     *rand.Rand
	collection string
	codes      map[int]int
	log        []string
}

func (q *sequence) run(t *testing.T, seed int) {
	const length = 60
	watches := []func() []tree{q.watch(0, ""), q.watch(1, ""), q.watch(0, "team"), q.watch(1, "team")}
	for range length {
		name := pick(q, "a", "a", "b", "c")
		build := q.next(name)
		var answers [2]tree
		var said [2]any
		for i, s := range q.sides {
			r := build(s)
			code, answer := s.send(r)
			if code < http.StatusMultipleChoices && answer["kind"] == q.Object["kind"] && !strings.Contains(r.path, "dryRun") {
				s.last[name] = answer
				if s.first[name] == nil {
					s.first[name] = answer
				}
			}
			answers[i], said[i] = tree{"code": code, "answer": s.even(answer)}, answer["message"]
			if i == 0 {
				q.codes[code]++
				q.log = append(q.log, fmt.Sprint(code, " ", r))
			}
		}
		if diff := cmp.Diff(answers[0], answers[1]); diff != "" {
			t.Errorf("seed %d, after\n%s\n(-real +simulated):\n%s\n- %v\n+ %v", seed, strings.Join(q.log[max(len(q.log)-4, 0):], "\n"), diff, said[0], said[1])
			return
		}
	}
	for _, s := range q.sides {
		code, answer := s.send(request{method: http.MethodPost, path: q.collection, body: merged(q.Object, tree{"metadata": tree{"name": "end", "labels": tree{"team": "x"}}})})
		require.Equal(t, http.StatusCreated, code, answer)
	}
	for i := 0; i < len(watches); i += 2 {
		assert.Empty(t, cmp.Diff(watches[i](), watches[i+1]()), "seed %d, the events of a watch (-real +simulated)", seed)
	}
}

// watch opens a watch. Its result returns the events up to that of the object "end".
func (q *sequence) watch(side int, selector string) func() []tree {
	s := q.sides[side]
	resp := s.open(request{method: http.MethodGet, path: q.collection + "?watch=true&labelSelector=" + selector})
	s.t.Cleanup(func() { _ = resp.Body.Close() })
	var events []tree
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer resp.Body.Close()
		lines := bufio.NewScanner(resp.Body)
		lines.Buffer(nil, 1<<20)
		for lines.Scan() {
			events = append(events, decode(lines.Bytes()))
			if at(events[len(events)-1], "object", "metadata")["name"] == "end" {
				return
			}
		}
	}()
	return func() []tree {
		<-ended
		for _, event := range events {
			event["object"] = s.even(at(event, "object"))
		}
		return events
	}
}

func pick[T any](q *sequence, items ...T) T { return items[q.random.IntN(len(items))] }

// rarely returns the text one time in eight.
func (q *sequence) rarely(text string) string { return pick(q, text, "", "", "", "", "", "", "") }

func merged(object tree, patches ...tree) tree {
	data := encode(object)
	for _, patch := range patches {
		var err error
		data, err = jsonpatch.MergePatch(data, encode(patch))
		if err != nil {
			panic(err)
		}
	}
	return decode(data)
}

var metadataEdits = []tree{
	{"labels": tree{"team": "x"}}, {"labels": tree{"team": "y"}}, {"labels": tree{"team": nil}}, {"labels": tree{"team": "not valid"}},
	{"annotations": tree{"example.com/note": "a"}}, {"annotations": nil},
	{"finalizers": []any{"example.com/hold"}}, {"finalizers": nil}, {"finalizers": nil}, {"finalizers": []any{"bare"}},
	{"ownerReferences": []any{tree{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": "owner", "controller": true}}},
	{"ownerReferences": []any{tree{"apiVersion": "v1", "kind": "ConfigMap", "name": "owner"}}},
	{"odd": "field"}, {},
}

func (q *sequence) edit() tree {
	if q.random.IntN(3) == 0 {
		return tree{"metadata": pick(q, metadataEdits...)}
	}
	return pick(q, q.Edits...)
}

// next draws a request. It is built for each side, as it may hold that side's UID or resource version.
func (q *sequence) next(name string) func(*side) request {
	item, named := q.collection+"/"+name, tree{"metadata": tree{"name": name}}
	query := "?" + q.rarely("dryRun=All") + "&" + q.rarely("fieldValidation=Strict")
	edit := q.edit()
	if len(q.Statuses) > 0 && q.random.IntN(5) == 0 {
		item, edit = item+"/status", merged(tree{"status": pick(q, q.Statuses...)}, pick(q, edit, tree{}, tree{}))
	}
	fixed := func(r request) func(*side) request { return func(*side) request { return r } }
	// seen is the object as a client has last read it, or one that it read long ago, or one that it built.
	age := pick(q, "last", "last", "last", "first", "built")
	seen := func(s *side) tree {
		switch {
		case s.last[name] == nil || age == "built":
			return merged(q.Object, named)
		case age == "first":
			return s.first[name]
		}
		return s.last[name]
	}
	lockWith := pick(q, "", "", "", "resourceVersion", "uid")
	lock := func(s *side) tree {
		if value := at(seen(s), "metadata")[lockWith]; value != nil {
			return tree{lockWith: value}
		}
		return tree{}
	}

	switch pick(q, "create", "create", "create", "update", "update", "update", "patch", "patch", "patch", "apply", "apply", "apply", "json", "scale", "delete", "get", "list") {
	case "create":
		return fixed(request{method: http.MethodPost, path: q.collection + query, body: merged(q.Object, named, pick(q, edit, tree{}))})
	case "update":
		return func(s *side) request {
			return request{method: http.MethodPut, path: item + query, body: merged(seen(s), edit)}
		}
	case "patch":
		patchType := string(pick(q, types.MergePatchType, types.StrategicMergePatchType))
		return func(s *side) request {
			body := decode(encode(edit))
			if locked := lock(s); len(locked) > 0 && body["metadata"] == nil {
				body["metadata"] = locked
			}
			return request{method: http.MethodPatch, path: item + query, contentType: patchType, body: body}
		}
	case "apply":
		query += "&fieldManager=" + pick(q, "one", "two") + "&force=" + pick(q, "true", "false")
		return func(s *side) request {
			return request{method: http.MethodPatch, path: item + query, contentType: string(types.ApplyYAMLPatchType), body: merged(q.Object, named, edit, tree{"metadata": lock(s)})}
		}
	case "json":
		operation := pick(q, tree{"op": "add", "path": "/metadata/labels", "value": tree{"team": "x"}}, tree{"op": "remove", "path": "/metadata/finalizers/0"},
			tree{"op": "test", "path": "/metadata/name", "value": "a"})
		return fixed(request{method: http.MethodPatch, path: item + query, contentType: string(types.JSONPatchType), body: []any{operation}})
	case "scale":
		if q.Scale {
			body := tree{"spec": tree{"replicas": pick(q, 0, 4, -1)}}
			return fixed(request{method: http.MethodPatch, path: q.collection + "/" + name + "/scale" + query, contentType: string(types.MergePatchType), body: body})
		}
	case "delete":
		target := pick(q, "/"+name, "/"+name, "/"+name, "/"+name, "?labelSelector=team%3Dy")
		options := pick(q, tree{}, tree{}, tree{"propagationPolicy": "Background"}, tree{"propagationPolicy": "Foreground"}, tree{"propagationPolicy": "Orphan"},
			tree{"gracePeriodSeconds": 0}, tree{"dryRun": []any{"All"}})
		return func(s *side) request {
			return request{method: http.MethodDelete, path: q.collection + target, body: merged(options, tree{"preconditions": lock(s)})}
		}
	case "list":
		selector := pick(q, append([]string{"", "", "metadata.name=a", "spec.odd=1"}, q.Fields...)...)
		return fixed(request{
			method: http.MethodGet, path: q.collection + "?" + pick(q, "", "limit=1", "labelSelector=team+in+(x)") + "&fieldSelector=" + selector,
			accept: q.rarely("application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"),
		})
	}
	return fixed(request{method: http.MethodGet, path: item, accept: q.rarely("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")})
}
