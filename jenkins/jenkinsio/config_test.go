package jenkinsio_test

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/settle/settle/internal/golden"
	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/jenkins/jenkinsio"
	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/machinetest"
)

func TestAnEmptySpecCompletes(t *testing.T) {
	r := start(t)
	r.setSpec(`{seedJobs: null, groovyScripts: null, configurationAsCode: {configurations: []},
		backup: {containerName: "", action: null}, restore: {containerName: "", action: null}}`)
	assert.Zero(t, r.settle())
	r.requireReason("Complete")
	assert.NotEmpty(t, r.status().Completed)
	assert.Empty(t, r.jenkins.Requests())
	assert.Equal(t, [3]int{}, r.counters())
}

func TestEveryChangeOfContentRuns(t *testing.T) {
	r := start(t)
	for _, text := range []string{"A", "B", "A", "", "A"} {
		r.setFile("scripts", "a.groovy", text)
		r.settle()
		assert.Equal(t, text != "", slices.Contains(r.applied(), "user-groovy scripts a.groovy"))
	}
	r.jenkins.OnCall(func(c jenkinstest.Call) jenkinstest.Reply { return jenkinstest.Reply{Drop: c.Text == "half"} })
	for _, text := range []string{"half", "A"} {
		r.setFile("scripts", "a.groovy", text)
		r.settle()
	}
	assert.Equal(t, []string{"A", "B", "A", "A", "half", "A"}, r.texts(jenkinstest.Script))
}

func TestEveryChangeOfASecretRunsItsBlock(t *testing.T) {
	r := start(t)
	for i, data := range []map[string][]byte{{"a": []byte("bc")}, {"ab": []byte("c")}, {"a.groovy": []byte("1")}, {"a.groovy": []byte("2")}} {
		r.setSecret("passwords", data)
		r.jenkins.Mount(mountPath, data)
		r.settle()
		assert.Len(t, r.texts(jenkinstest.Script), i+1)
	}
	assert.Len(t, r.texts(jenkinstest.CasC), 1)
}

func TestALateMountIsWaitedFor(t *testing.T) {
	r := start(t)
	data := map[string][]byte{".npmrc": []byte("late")}
	r.setSecret("passwords", data)
	delays := r.wait(90 * time.Second)
	r.requireReason("SecretNotMounted")
	assert.Equal(t, 10*time.Second, slices.Max(delays))
	assert.Len(t, r.jenkins.Calls(jenkinstest.Secret), len(delays)+1)
	assert.Empty(t, r.texts(jenkinstest.Script))
	assert.Empty(t, r.events.All())
	r.jenkins.Mount(mountPath, data)
	r.wait(10 * time.Second)
	r.requireReason("Complete")
}

func TestOnlyTheContentThatWasDecidedOnRuns(t *testing.T) {
	r := start(t)
	r.settle()
	r.setFile("scripts", "a.groovy", "decided")
	reads := 0
	r.opts.Env.Live = interceptor.NewClient(r.Client.(client.WithWatch), interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
			if key.Name == "scripts" {
				reads++
				if reads == 2 { // The first read is the observation.
					r.setFile("scripts", "a.groovy", "swapped")
				}
			}
			return c.Get(ctx, key, obj)
		},
	})
	r.settle()
	assert.Contains(t, r.logs.String(), "InputChanged")
	assert.Equal(t, []string{"println 'A'", "swapped"}, r.texts(jenkinstest.Script))
}

func TestAFailedScriptBacksOffUntilItChanges(t *testing.T) {
	r := start(t)
	r.jenkins.OnCall(func(c jenkinstest.Call) (reply jenkinstest.Reply) {
		if c.Text == "println 'A'" {
			reply.Throw = "no"
		}
		return reply
	})
	delays := r.wait(time.Minute)
	r.settle()
	assert.Len(t, r.texts(jenkinstest.Script), len(delays)+1)
	assert.Contains(t, r.ready().Message, `"a.groovy" of ConfigMap "scripts"`)
	assert.Len(t, r.events.WithReason("ScriptFailed"), 1)
	r.setFile("scripts", "a.groovy", "mended")
	r.settle()
	r.requireReason("Complete")
}

func TestJenkinsOutOfOrder(t *testing.T) {
	for mode, reason := range map[jenkinstest.Mode]string{
		jenkinstest.Down: "JenkinsUnreachable", jenkinstest.Slow: "JenkinsTimeout", jenkinstest.Unauthorized: "JenkinsUnauthorized",
		jenkinstest.ProxyPage: "NotJenkins", jenkinstest.ProxyNoRoute: "NotJenkins",
	} {
		t.Run(string(mode), func(t *testing.T) {
			r := start(t)
			r.jenkins.SetMode(mode)
			if mode == jenkinstest.Slow {
				r.opts.Timeouts.Script = 5 * time.Millisecond
			}
			delays := r.wait(time.Hour)
			r.requireReason(reason)
			assert.Equal(t, []time.Duration{2 * time.Second, 4 * time.Second, 8 * time.Second}, delays[:3])
			assert.Equal(t, slices.Repeat([]time.Duration{5 * time.Minute}, 10), delays[8:])
			assert.Equal(t, allApplied[:1], r.applied())
			assert.Empty(t, r.status().Completed)
			assert.Len(t, r.events.All(), 1)

			r.jenkins.SetMode(jenkinstest.Up)
			r.opts.Timeouts.Script = 0
			r.wait(5 * time.Minute)
			r.requireReason("Complete")
		})
	}
}

func TestNewCredentialsEndTheBackOff(t *testing.T) {
	r := start(t)
	r.setSecret("jenkins-operator-credentials-ci", nil)
	r.wait(time.Minute)
	r.requireReason("NoAccessToJenkins")
	r.setSecret("jenkins-operator-credentials-ci", map[string][]byte{"user": []byte("operator"), "token": []byte(apiToken)})
	r.settle()
	r.requireReason("Complete")
}

// redirect notes the hosts asked for, and sends every request to the loopback Jenkins.
type redirect struct {
	to    *url.URL
	hosts map[string]bool
}

func (d redirect) RoundTrip(req *http.Request) (*http.Response, error) {
	d.hosts[req.URL.Host] = true
	req = req.Clone(req.Context())
	req.URL.Host = d.to.Host
	return http.DefaultTransport.RoundTrip(req)
}

func TestTheServiceAndTheServiceAccountGiveAccess(t *testing.T) {
	r := newRig(t, fakeCluster(), "ns", jenkinstest.Options{Prefix: "/ci"}).install()
	to, err := url.Parse(r.jenkins.URL)
	r.ok(err)
	transport := redirect{to, map[string]bool{}}
	r.opts.URL, r.opts.Transport = "", transport
	r.jenkins.AddBearer("bearer")
	r.on("cat /var/run/secrets/kubernetes.io/serviceaccount/token", func(cmd jenkinsio.Command) int {
		assert.Equal(t, "jenkins-master", cmd.Container)
		fmt.Fprint(cmd.Stdout, "bearer")
		return 0
	})
	r.setSecret("jenkins-operator-credentials-ci", nil)
	r.setSpec(`{jenkinsAPISettings: {authorizationStrategy: serviceAccount},
		master: {containers: [{name: jenkins-master, env: [{name: JENKINS_OPTS, value: "--x --prefix=/ci"}]}, {name: backup}]}}`)
	r.settle()
	assert.Contains(t, r.ready().Message, "no Service jenkins-operator-http-ci")
	r.ok(r.Create(t.Context(), &corev1.Service{ObjectMeta: r.meta("jenkins-operator-http-ci"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 8080}}}}))
	r.wait(2 * time.Second)
	r.requireReason("Complete")
	assert.Equal(t, map[string]bool{"jenkins-operator-http-ci.ns:8080": true}, transport.hosts)
}

func TestThePortsReplaceTheDefaults(t *testing.T) {
	r := start(t)
	r.setSecret("jenkins-operator-credentials-ci", nil)
	r.opts.Connect = func(context.Context, *unstructured.Unstructured) (console.Config, error) {
		return r.jenkins.Config(), nil
	}
	agent := errors.New("the agent is starting")
	r.opts.PrepareSeed = func(_ context.Context, _ *unstructured.Unstructured, job *console.SeedJob) error {
		job.AgentLabel = "seed-job-agent"
		return agent
	}
	r.wait(10 * time.Minute)
	r.requireReason("SeedNotPrepared")
	agent = nil
	r.wait(5 * time.Minute)
	r.requireReason("Complete")
	assert.Equal(t, "seed-job-agent", r.jenkins.Calls(jenkinstest.Seed)[0].Seed.AgentLabel)
}

func TestWhatIsLeftAlone(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"another operator's": func(r *rig) { r.opts.Env.Selector = labels.SelectorFromSet(labels.Set{"shard": "b"}) },
		"being deleted": func(r *rig) {
			r.ok(r.Patch(r.Context(), r.object(), r.merge("{metadata: {finalizers: [example.com/keep]}}")))
			r.ok(r.Delete(r.Context(), r.object()))
		},
		"damaged records": func(r *rig) {
			r.ok(r.Patch(r.Context(), r.object(), r.merge("{metadata: {annotations: {"+annotation+": '{'}}}")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t)
			prepare(r)
			before := r.object()
			_, err := r.pass()
			assert.Equal(t, name == "damaged records", err != nil)
			assert.Equal(t, before, r.object())
			assert.Empty(t, r.jenkins.Requests())
		})
	}
}

func TestAFailedReadIsNotAMissingObject(t *testing.T) {
	r := start(t)
	r.settle()
	before := r.object()
	for _, name := range []string{"jenkins-ci", "scripts", "passwords"} {
		broken := interceptor.NewClient(r.Client.(client.WithWatch), interceptor.Funcs{
			Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
				if key.Name == name {
					return apierrors.NewServiceUnavailable("down")
				}
				return c.Get(ctx, key, obj)
			},
		})
		r.opts.Env.Client, r.opts.Env.Live = broken, broken
		_, err := r.pass()
		require.ErrorContains(t, err, name)
		assert.Equal(t, before, r.object())
	}
}

func TestOddSpecsAreReportedOnTheResource(t *testing.T) {
	for spec, message := range map[string]string{
		"{backup: {interval: soon}}":                          "backup.interval",
		"{groovyScripts: {configurations: [{name: 'a/b '}]}}": `no ConfigMap "a/b "`,
	} {
		t.Run(message, func(t *testing.T) {
			r := start(t)
			r.setSpec(spec)
			assert.Zero(t, r.settle())
			r.requireReason("InvalidSpec")
			assert.Contains(t, r.ready().Message, message)
			assert.Empty(t, r.jenkins.Requests())
		})
	}
}

func TestSSHKeysAreParsed(t *testing.T) {
	der, err := x509.MarshalPKCS8PrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)))
	require.NoError(t, err)
	encode := func(kind string, data []byte) string {
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: data}))
	}
	key := encode("PRIVATE KEY", der)
	for i, tc := range []struct{ key, reason string }{
		{key, "Complete"}, {"\uFEFF" + strings.ReplaceAll(key, "\n", "\r\n"), "Complete"},
		{encode("OPENSSH PRIVATE KEY", []byte("openssh-key-v1\x00rest")), "Complete"},
		{encode("RSA PRIVATE KEY", der[:9]), "InvalidSpec"}, {"ssh-ed25519 AAAA", "InvalidSpec"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			r := start(t)
			r.createSecret("deploy", "username", "git", "privateKey", tc.key)
			r.setSpec("{seedJobs: [{id: s, repositoryUrl: 'git@h:r', repositoryBranch: b, targets: t, credentialType: basicSSHUserPrivateKey, credentialID: deploy}]}")
			r.settle()
			r.requireReason(tc.reason)
		})
	}
}

func TestThroughRealGroovy(t *testing.T) {
	r := newRig(t, fakeCluster(), "ns", jenkinstest.Options{Groovy: true}).install()
	var recording bytes.Buffer
	r.opts.Env.Recording = &recording
	r.haveBackups(1)
	const awkward = "a: '''\\d C:\\new \\\\ ${X} \"ż😀\r\n"
	yaml := strings.Repeat("a", 65534) + "ż" + strings.Repeat(awkward, (1<<20-66000)/len(awkward)) + "'"
	r.setFile("casc", "main.yaml", yaml)
	r.setSpec(`{seedJobs: [{id: jobs, repositoryUrl: 'https://h/"$r', repositoryBranch: '${X}', targets: "a\nb\\"}]}`)

	for _, broken := range []string{"foo(", "if (true) {", "println secrets.pw; Integer.parseInt(secrets['pw'])", "def inline = 'inl1ne-Pw93kd' )"} {
		r.setFile("scripts", "a.groovy", broken)
		r.settle()
		r.requireReason("ScriptFailed")
		assert.NotContains(t, r.applied(), "user-groovy scripts a.groovy")
	}
	assert.Contains(t, r.logs.String(), "NumberFormatException")
	seen := []string{r.ready().Message, fmt.Sprint(r.object())}

	r.setFile("scripts", "a.groovy", "#!/usr/bin/env groovy\ndef size() { secrets.pw.size() }\nassert size() == 16\nreturn\nthrow new Error()")
	r.setFile("scripts", "b.groovy", "import java.time.Instant")
	r.on("backup.sh", func(cmd jenkinsio.Command) int { fmt.Fprintln(cmd.Stderr, "tar: ", planted, apiToken); return 2 })
	r.wait(time.Second)
	r.requireReason("CommandFailed")
	assert.NotEmpty(t, r.status().Completed)
	assert.True(t, slices.Equal([]string{yaml}, r.texts(jenkinstest.CasC)), "the YAML must arrive once, byte for byte")
	job := r.jenkins.Calls(jenkinstest.Seed)[0].Seed
	assert.Equal(t, []string{`https://h/"$r`, "${X}", "a\nb\\"}, []string{job.RepositoryURL, job.Branch, job.Targets})

	all := strings.Join(append(seen, fmt.Sprint(r.object(), r.events.All()), r.logs.String(), recording.String()), "\n")
	for _, secret := range []string{planted, base64.StdEncoding.EncodeToString([]byte(planted)), apiToken, "inl1ne-Pw93kd", "uid-of-passwords"} {
		assert.False(t, strings.Contains(all, secret), "%s was shown", secret)
	}
	assert.Contains(t, r.logs.String(), "tar:  [redacted]")
}

func TestRecordedPassesReplay(t *testing.T) {
	r := start(t)
	var recording bytes.Buffer
	r.opts.Env.Recording = &recording
	r.haveBackups(3)
	r.setSpec("{restore: {recoveryOnce: 2}}")
	r.jenkins.SetMode(jenkinstest.Down)
	r.settle()
	r.jenkins.SetMode(jenkinstest.Up)
	r.once("backup.sh", r.replacePod)
	r.wait(time.Minute)
	r.requireReason("Complete")
	m, err := userconfig.New(userconfig.Options{})
	r.ok(err)
	differences, err := machinetest.Replay(m, &recording, "userconfig")
	r.ok(err)
	assert.Empty(t, differences)
}

func TestRules(t *testing.T) {
	golden.Check(t, "../../config/rbac/userconfig.yaml", testenv.RBAC("settle-userconfig", jenkinsio.Rules()))
}

func TestBadOptionsAreRefused(t *testing.T) {
	for message, opts := range map[string]jenkinsio.Options{
		"URL": {URL: "jenkins:8080"}, "ExecTimeout": {ExecTimeout: -1}, "PassTimeout": {PassTimeout: -1}, "Env.Client": {},
		"Agent.Label": {Agent: jenkinsio.AgentOptions{Label: "a || b"}}, "Agent.Executors": {Agent: jenkinsio.AgentOptions{Executors: -1}},
		"Order": {Machine: userconfig.Options{Order: []userconfig.Step{userconfig.StepBackup}}},
	} {
		_, err := jenkinsio.New(opts)
		assert.ErrorContains(t, err, message)
	}
}
