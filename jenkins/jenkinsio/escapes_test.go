package jenkinsio_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/jenkinsio"
)

const (
	twoTargets = `a/*.groovy\nb/*.groovy`
	doubled    = `pattern: '\\d+' # doubled or not`
	single     = `pattern: '\d+' # doubled or not`
)

// setSeed gives the only seed these fields, beside those that it must have.
func (r *rig) setSeed(fields map[string]any) {
	seed := map[string]any{"id": "jobs", "repositoryUrl": "u", "repositoryBranch": "b", "targets": "t"}
	maps.Copy(seed, fields)
	raw, err := json.Marshal(seed)
	r.ok(err)
	r.setSpec("{seedJobs: [" + string(raw) + "]}")
}

func (r *rig) annotate(key, value string) {
	r.ok(r.Patch(r.Context(), r.object(), r.merge("{metadata: {annotations: {"+key+": "+value+"}}}")))
}

// configuredByTheOriginal adds an entry with one of the original's hashes to the status.
func (r *rig) configuredByTheOriginal() {
	r.setStatus(`{appliedGroovyScripts: [{configurationType: seed-jobs, source: jobs, name: jobs.groovy,
		hash: "hTN4FtJj02KssjpCVaY2GRB1wqkMR_LubbM2L33xEgM="}]}`)
}

func (r *rig) lastSeed() console.SeedJob {
	calls := r.jenkins.Calls(jenkinstest.Seed)
	require.NotEmpty(r, calls, r.ready().Message)
	return calls[len(calls)-1].Seed
}

// playJobDSL makes each build act as the plugin does, on a repository in which each script generates a job of its
// own name. It returns the jobs that exist, which at first are all of them.
func (r *rig) playJobDSL(scripts ...string) (jobs *[]string) {
	existing := slices.Clone(scripts)
	r.jenkins.OnBuild(func(string, int) jenkinstest.BuildState {
		seed := r.lastSeed()
		var generated []string
		for target := range strings.SplitSeq(seed.Targets, "\n") {
			found := slices.DeleteFunc(slices.Clone(scripts), func(script string) bool {
				matches, _ := path.Match(strings.ReplaceAll(target, `\`, "/"), script)
				return !matches
			})
			if len(found) == 0 && !seed.IgnoreMissingFiles {
				return jenkinstest.Failure
			}
			generated = append(generated, found...)
		}
		if seed.RemovedJobs == "" || seed.RemovedJobs == "delete" {
			existing = generated
		}
		return jenkinstest.Success
	})
	return &existing
}

func TestTargetsWrittenForTheOriginalDeleteNoJob(t *testing.T) {
	for name, c := range map[string]struct {
		before func(*rig)
		left   []string
	}{
		"at a switch":           {(*rig).configuredByTheOriginal, []string{"a/1.groovy", "b/2.groovy"}},
		"on a new resource":     {func(*rig) {}, []string{"a/1.groovy", "b/2.groovy"}},
		"unless the user wants": {func(r *rig) { r.annotate(escapesAnnotation, "literal") }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			jobs := r.playJobDSL("a/1.groovy", "b/2.groovy")
			r.setSeed(map[string]any{"targets": twoTargets, "ignoreMissingFiles": true})
			c.before(r)
			r.settle()
			r.requireReason("Complete")
			assert.Equal(t, c.left, *jobs)
		})
	}
}

func TestASeedCanKeepTheJobsThatItNoLongerGenerates(t *testing.T) {
	for choice, left := range map[string]int{"": 1, "delete": 1, "disable": 2, "keep": 2} {
		t.Run(choice, func(t *testing.T) {
			r := start(t)
			r.settle()
			jobs := r.playJobDSL("1.groovy", "old/2.groovy")
			r.opts.RemovedJobs = choice
			r.settle()
			assert.Equal(t, left, r.jenkins.Started(seedJob), "only a change of the meaning builds the seed again")
			r.setSeed(map[string]any{"targets": "*.groovy"})
			r.settle()
			assert.Len(t, *jobs, left)
		})
	}
}

func TestHowAFileIsRead(t *testing.T) {
	const refused = ""
	mixed := doubled + "\n" + single
	for name, c := range map[string]struct {
		original     bool
		choice, text string
		want         string
	}{
		"doubled, at a switch":             {original: true, text: doubled, want: single},
		"doubled, on a new resource":       {text: doubled, want: refused},
		"doubled, and chosen as original":  {choice: "original", text: doubled, want: single},
		"doubled, and chosen as literal":   {original: true, choice: "literal", text: doubled, want: doubled},
		"single, at a switch":              {original: true, text: single, want: single},
		"single, on a new resource":        {text: single, want: single},
		"mixed, at a switch":               {original: true, text: mixed, want: refused},
		"mixed, on a new resource":         {text: mixed, want: mixed},
		"plain, but the choice is unknown": {choice: "Original", text: "a: b", want: refused},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.setFile("casc", "main.yaml", c.text)
			if c.original {
				r.configuredByTheOriginal()
			}
			if c.choice != "" {
				r.annotate(escapesAnnotation, c.choice)
			}
			r.settle()
			if c.want == refused {
				r.requireReason("InvalidSpec")
				assert.Contains(t, r.ready().Message, escapesAnnotation)
				assert.Empty(t, r.jenkins.Requests())
				return
			}
			r.replacePod() // The reading outlasts the status that gave it.
			r.settle()
			assert.Equal(t, []string{c.want, c.want}, r.texts(jenkinstest.CasC))
		})
	}
}

func TestASeedWithTwoReadingsWaitsForAChoice(t *testing.T) {
	for name, c := range map[string]struct{ field, text, choice, want string }{
		"a line or a folder, decoded": {"targets", `jobs\new.groovy`, "original", "jobs\new.groovy"},
		"a line or a folder, literal": {"targets", `jobs\new.groovy`, "literal", `jobs\new.groovy`},
		"a doubled backslash":         {"additionalClasspath", `a\\b`, "original", `a\b`},
		"an expression":               {"repositoryBranch", `${System.getenv('B')}`, "literal", `${System.getenv('B')}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			r.haveBackups(1)
			r.setSeed(map[string]any{c.field: c.text})
			r.settle()
			r.requireReason("InvalidSpec")
			assert.Regexp(t, `^seedJobs\[0\]\.`+c.field+" .*"+escapesAnnotation+` to ".*literal`, r.ready().Message)
			assert.Empty(t, r.jenkins.Calls(jenkinstest.Seed, jenkinstest.CasC, jenkinstest.Script))
			assert.Equal(t, [3]int{1, 2, 2}, r.counters(), "the restore and the backups go on")

			r.annotate(escapesAnnotation, c.choice)
			r.settle()
			seed := r.lastSeed()
			assert.Contains(t, []string{seed.Targets, seed.AdditionalClasspath, seed.Branch}, c.want)
		})
	}
}

// complete.json is from a release that took all text literally.
func TestAResourceThatWasConfiguredLiterallyStaysSo(t *testing.T) {
	r := start(t)
	r.haveBackups(1)
	r.setStatus("{restoredBackup: 1}")
	r.setAnnotation(`{"v":1,"records":` + r.file("testdata/stored/complete.json") + "}")
	r.settle()
	r.replacePod()
	r.setFile("casc", "main.yaml", doubled)
	r.setSeed(map[string]any{"targets": twoTargets})
	r.settle()
	assert.Equal(t, []string{doubled}, r.texts(jenkinstest.CasC))
	assert.Equal(t, twoTargets, r.lastSeed().Targets)

	r.annotate(escapesAnnotation, "original")
	r.settle()
	assert.Equal(t, []string{doubled, single}, r.texts(jenkinstest.CasC))
	assert.Equal(t, "a/*.groovy\nb/*.groovy", r.lastSeed().Targets)
}

func TestTheReadingIsFoundAgainIfTheRecordsAreRemoved(t *testing.T) {
	for choice, want := range map[string]string{"original": single, "literal": doubled} {
		t.Run(choice, func(t *testing.T) {
			r := start(t)
			r.setFile("casc", "main.yaml", doubled)
			r.annotate(escapesAnnotation, choice)
			r.settle()
			r.annotate(escapesAnnotation, "null")
			r.annotate(annotation, "null")
			r.settle()
			r.requireReason("Complete")
			assert.Equal(t, []string{want}, r.texts(jenkinstest.CasC))
		})
	}
}

// The original pastes the text into a Groovy string. So does the script here, which then prints what Groovy has made of it.
func TestEscapesAreDecodedAsRealGroovyDoes(t *testing.T) {
	r := newRig(t, fakeCluster(), "ns", jenkinstest.Options{Groovy: true}).install()
	r.annotate(escapesAnnotation, "original")
	text := `a: \\ \\\\n \n\t\r\b\f \" \' \$ ${X} \0 \101 \377 \400 \18 \u017c \ud83d\ude00 ż joined\` + "\nhere"
	r.setFile("casc", "main.yaml", text)
	r.settle()
	r.requireReason("Complete")

	jenkins, err := console.New(r.jenkins.Config())
	r.ok(err)
	printed, err := jenkins.RunScript(t.Context(), "print '''"+text+"'''.getBytes('UTF-8').encodeHex()", console.Secret{})
	r.ok(err)
	assert.Equal(t, strings.TrimSpace(printed), fmt.Sprintf("%x", r.texts(jenkinstest.CasC)[0]))
}

func TestNotificationsAreReportedAsNotSupported(t *testing.T) {
	r := start(t)
	r.setSpec("{notifications: [{name: team, level: warning, verbose: false}]}")
	r.wait(3 * time.Hour)
	r.requireReason("Complete")
	events := r.events.WithReason("NotificationsNotSupported")
	require.Len(t, events, 1)
	assert.Regexp(t, "Warning.*spec.notifications.*ScriptFailed", fmt.Sprint(events[0]))
}

func TestPreview(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*rig)
		want []string
	}{
		"a new resource": {func(*rig) {}, nil},
		"a switch":       {(*rig).configuredByTheOriginal, []string{"Normal RunsOnceMore"}},
		"old escapes": {
			func(r *rig) { r.configuredByTheOriginal(); r.setFile("casc", "main.yaml", doubled) },
			[]string{"Normal OriginalEscapes", "Normal RunsOnceMore"},
		},
		"two readings": {
			func(r *rig) { r.setFile("casc", "main.yaml", doubled) },
			[]string{`Warning InvalidSpec: configurationAsCode: "main.yaml" of ConfigMap "casc"`},
		},
		"a status that was not cleared": {func(r *rig) {
			r.setStatus("{restoredBackup: 4}")
			r.podsCreated = r.clock.Now()
			r.makePod()
		}, []string{"Warning StatusOfEarlierPod"}},
		"notifications":   {func(r *rig) { r.setSpec("{notifications: [{name: team}]}") }, []string{"Warning NotificationsNotSupported"}},
		"damaged records": {func(r *rig) { r.setAnnotation("{") }, []string{"Warning Unreadable"}},
		"the stock operator": {func(r *rig) {
			pod := r.pod()
			r.ok(r.Patch(r.Context(), pod, r.merge("{spec: {containers: [{name: c, image: 'jenkins-kubernetes-operator/operator:v1'}]}}")))
		}, []string{"Warning OriginalRunning"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			c.edit(r)
			before := r.object()
			remarks, err := jenkinsio.Preview(t.Context(), r.Client, r.opts)
			r.ok(err)
			require.Len(t, remarks, len(c.want))
			for i, want := range c.want {
				assert.Contains(t, remarks[i].String(), want)
			}
			assert.Equal(t, before, r.object())
			assert.Empty(t, r.jenkins.Requests())
			assert.Empty(t, r.sidecar.take())
		})
	}
}
