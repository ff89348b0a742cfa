package controller_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/conditions"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller"
	"github.com/settle/settle/statemachine/internal/apptest"
)

// doesOnce has done all of its work in each stored sample. The large sample has further steps.
func doesOnce(furtherSteps int) *controller.Controller[*app] {
	steps := []string{"register"}
	for i := range furtherSteps {
		steps = append(steps, fmt.Sprint("announce-to-the-listener-", i))
	}
	c := keeps(func(_ input, a *app) list {
		all := list{children.Once(secretOf(a, ""))}
		for _, name := range steps {
			all = append(all, children.Step(name))
		}
		return all
	}).Owns(secrets)
	for _, name := range steps {
		c.Step(name, func(context.Context, *app) error { return nil })
	}
	return c
}

func readStored(t *testing.T, name string, into any) {
	raw, err := os.ReadFile(filepath.Join("testdata", "stored", name))
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(raw, into))
}

// remembersAll is a case in which nothing is done again, and the Secret is missed.
func remembersAll(a *app) testCase {
	return testCase{Object: a, Conditions: conditions.MarkStalled("ChildLost", "")}
}

func TestTheRecordsOfVersion1StillOpen(t *testing.T) {
	a := apptest.New("web")
	readStored(t, "status-v1.json", &a.Status)
	require.NoError(t, verify(doesOnce(0), remembersAll(a)))

	a.Status.Conditions[0].Message = "Secret/web"
	assert.ErrorContains(t, verify(doesOnce(0), testCase{Object: a}), "the condition Recorded must hold the records")
}

func TestPackedRecordsStillOpen(t *testing.T) {
	a := &app{}
	readStored(t, "owner-packed-v2.json", a)
	assert.NoError(t, verify(doesOnce(700), remembersAll(a)))
}

func TestEitherCopyOfTheRecordsIsEnough(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*app)
		err    string
	}{
		"as stored":              {change: func(*app) {}},
		"without the status":     {change: func(a *app) { a.Status = apptest.Status{} }},
		"without the annotation": {change: func(a *app) { a.Annotations = nil }},
		"under a new UID":        {change: func(a *app) { a.UID, a.Status = "restored", apptest.Status{} }},
		"a damaged annotation":   {change: func(a *app) { a.Annotations[recordsAnnotation] = `{"version":2,` }},
		"a damaged annotation, and no status": {
			change: func(a *app) { a.Annotations[recordsAnnotation], a.Status = `{"version":2,`, apptest.Status{} },
			err:    "the annotation " + recordsAnnotation + " must hold the records",
		},
		"an annotation of a later release": {
			change: func(a *app) {
				a.Annotations[recordsAnnotation] = strings.Replace(a.Annotations[recordsAnnotation], `"version":2`, `"version":3`, 1)
			},
			err: "a later release has written these records (version 3)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := &app{}
			readStored(t, "owner-v2.json", a)
			c.change(a)
			err := verify(doesOnce(0), remembersAll(a))
			if c.err != "" {
				assert.ErrorContains(t, err, c.err)
				return
			}
			assert.NoError(t, err)
		})
	}
}

func TestACopyUnderAnotherNameStartsAfresh(t *testing.T) {
	for _, key := range []client.ObjectKey{{Namespace: "default", Name: "copy"}, {Namespace: "staging", Name: "web"}} {
		a := &app{}
		readStored(t, "owner-v2.json", a)
		a.Namespace, a.Name, a.UID = key.Namespace, key.Name, "copied"
		plan := fmt.Sprintf("create Secret %s\nrun the step register\nrecord Secret/%[1]s", key.Name)
		assert.NoError(t, verify(doesOnce(0), testCase{Object: a, Plan: plan}))
	}
}
