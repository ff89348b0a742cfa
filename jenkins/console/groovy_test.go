package console_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
)

const awkward = "\"double\" 'single' ''' \\d C:\\new \\\\ \\u0041 ${X} $y WORK\r\n日ż😀 & + %41 '"

func start(t *testing.T, options jenkinstest.Options) (*jenkinstest.Server, *console.Client) {
	t.Helper()
	server := jenkinstest.New(t, options)
	return server, connect(t, server.Config())
}

func connect(t *testing.T, config console.Config) *console.Client {
	t.Helper()
	client, err := console.New(config)
	require.NoError(t, err)
	return client
}

// inBothModes also keeps the server's Go imitation of the console true to real Groovy.
func inBothModes(t *testing.T, test func(*testing.T, *jenkinstest.Server, *console.Client)) {
	for name, groovy := range map[string]bool{"Go": false, "Groovy": true} {
		t.Run(name, func(t *testing.T) {
			server := jenkinstest.New(t, jenkinstest.Options{Groovy: groovy})
			config := server.Config()
			config.Timeouts.Request = 10 * time.Minute
			test(t, server, connect(t, config))
		})
	}
}

func data(pairs ...string) map[string][]byte {
	m := map[string][]byte{}
	for i := 0; i < len(pairs); i += 2 {
		m[pairs[i]] = []byte(pairs[i+1])
	}
	return m
}

func TestScriptsThatWork(t *testing.T) {
	server, client := start(t, jenkinstest.Options{Groovy: true})
	secret := console.Secret{Path: "/mnt", Key: "uid", Data: data("pw", "zażółć-gęślą", ".npmrc", "registry-token")}
	server.Mount(secret.Path, secret.Data)
	for _, tc := range []struct{ name, text, want string }{
		{"empty", "", ""},
		{"only a comment", "// nothing", ""},
		{"early return", "print 'a'\nreturn\nprint 'b'", "a"},
		{"a final value", "42", ""},
		{"starts with def", "def x = 2; println x", "2\n"},
		{"imports", "import java.time.Duration\nprint Duration.ofHours(1).toMinutes()", "60"},
		{"a lone import", "import java.time.Duration", ""},
		{"shebang", "#!/usr/bin/env groovy\nprint 1", "1"},
		{"byte order mark and CRLF", "\uFEFF#!/usr/bin/env groovy\r\nprint 1\r\nprint 2\r\n", "12"},
		{"console imports", "print Jenkins.get().getClass().name + FreeStyleProject.simpleName", "jenkins.model.JenkinsFreeStyleProject"},
		{"methods see secrets", "def f() { secrets['pw'].length() }\nprint f()", "12"},
		{"dot keys", "print secrets.keySet()", "[.npmrc, pw]"},
		{"secretsPath", "print new File(secretsPath, '.npmrc').length()", "14"},
		{"closes out", "out.withWriter { it.write('x') }", "x"},
		{"not ASCII", "print '日😀'", "日😀"},
		{"1 MiB", strings.Repeat("// "+strings.Repeat("ż", 510)+"\n", 1024) + "print 'end'", "end"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			output, err := client.RunScript(t.Context(), tc.text, secret)
			require.NoError(t, err, output)
			assert.Equal(t, tc.want, output)
		})
	}
	output, err := client.RunScript(t.Context(), "print secrets", console.Secret{Path: secret.Path})
	require.NoError(t, err)
	assert.Equal(t, "[:]", output, "with no Secret")
}

func TestScriptsThatFail(t *testing.T) {
	_, client := start(t, jenkinstest.Options{Groovy: true})
	for _, tc := range []struct{ name, text, want, output string }{
		{"open call", "foo(", "it does not compile (line 1)", "foo("},
		{"missing brace", "print 1\nif (true) { print 2", "it does not compile (line 2)", "print 2"},
		{"unknown import", "\n\nimport no.such.Thing", "it does not compile (line 3)", "no.such.Thing"},
		{"throws", "println 'before'\nthrow new IOException('at ' + System.nanoTime())", "it threw IOException (line 2)", "before\njava.io.IOException: at "},
		{"cause", "throw new Exception('a', new Error('b'))", "it threw Exception (line 1)", "Caused by: java.lang.Error: b"},
		{"assertion", "assert 1 == 2", "it threw PowerAssertionError (line 1)", "false"},
		{"recursion", "def f() { f() }; f()", "it threw StackOverflowError (line 1)", "at line 1"},
		{"cannot see the marker", "println marker", "it threw MissingPropertyException (line 1)", "marker"},
		{"missing plugin", "getClass().classLoader.loadClass('a.B')", "it needs a class that no installed plugin has (line 1)", "a.B"},
		{"after much output", "print 'x' * 20000000; throw new Error('last')", "it threw Error (line 1)", "Error: last"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			output, err := client.RunScript(t.Context(), tc.text, console.Secret{})
			var e *console.Error
			require.ErrorAs(t, err, &e)
			assert.Equal(t, console.ScriptFailed, e.Reason)
			assert.EqualError(t, err, "run the script: "+tc.want)
			assert.Contains(t, output, tc.output)
			assert.Equal(t, output, e.Output)
			assert.LessOrEqual(t, len(output), 8<<10)
		})
	}
}

func TestScriptsDoNotLeakSecrets(t *testing.T) {
	server, client := start(t, jenkinstest.Options{Groovy: true})
	secret := console.Secret{Path: "/mnt", Key: "uid", Data: data("pw", `Qz7"ż/Kv+9 <Wx>`, "pem", "Jq1\nZZtopZZtopZZ\n")}
	server.Mount(secret.Path, secret.Data)
	for text, want := range map[string]string{
		"print secrets.pw":                                              "[redacted]",
		"print secrets.pw.take(9)":                                      "[redacted]",
		"print secrets.pw.getBytes('UTF-8')":                            "[[redacted]]",
		"print secrets.pw.getBytes('UTF-8').encodeHex()":                "[redacted]",
		"print secrets.pw.getBytes('UTF-8').encodeBase64()":             "[redacted]==",
		"print URLEncoder.encode(secrets.pw, 'UTF-8')":                  "[redacted]",
		"secrets.pem.eachLine { print \"<$it>\" }":                      "<[redacted]><[redacted]>",
		"print '" + jenkinstest.Password + "'":                          "[redacted]",
		"print groovy.json.StringEscapeUtils.escapeJava(secrets['pw'])": "[redacted]",
	} {
		output, err := client.RunScript(t.Context(), text, secret)
		require.NoError(t, err, text)
		assert.Equal(t, want, output, text)
	}
	output, err := client.RunScript(t.Context(), "Integer.parseInt(secrets['pw'])", secret)
	require.EqualError(t, err, "run the script: it threw NumberFormatException (line 1)")
	assert.Contains(t, output, `For input string: "[redacted]"`)
}

func TestCasCArrivesByteForByte(t *testing.T) {
	inBothModes(t, func(t *testing.T, server *jenkinstest.Server, client *console.Client) {
		for i, yaml := range []string{
			"", awkward, "\uFEFFa: \x00\xff", strings.Repeat("a", 65534) + "ż", strings.Repeat(awkward, 1<<20/len(awkward)+1),
		} {
			require.NoError(t, client.ApplyCasC(t.Context(), []byte(yaml), console.Secret{}))
			assert.True(t, yaml == server.Calls(jenkinstest.CasC)[i].Text, "file %d changed on its way", i)
		}
	})
}

func TestSeedFieldsArriveLiterally(t *testing.T) {
	inBothModes(t, func(t *testing.T, server *jenkinstest.Server, client *console.Client) {
		const name = `a "b" $c ż`
		for i, job := range []console.SeedJob{
			{
				Name: name, DisplayName: "1" + awkward, RepositoryURL: "2" + awkward, Branch: "${X}", CredentialID: "3" + awkward,
				Targets: "a/*.groovy\nb/*.groovy", AdditionalClasspath: "4" + awkward, AgentLabel: "5" + awkward,
				PollSCM: "H * * * *", BuildPeriodically: "@daily", GitHubPushTrigger: true, GitLFS: true, IgnoreMissingFiles: true,
			},
			{Name: name, RepositoryURL: "u", Branch: "b", Targets: "t", BitbucketPushTrigger: true, FailOnMissingPlugin: true},
			{Name: name, RepositoryURL: "u", Branch: "b", Targets: "t", UnstableOnDeprecation: true, RemovedJobs: "keep"},
			{Name: name, RepositoryURL: "u", Branch: "b", Targets: "t", RemovedJobs: "disable"},
		} {
			require.NoError(t, client.DefineSeedJob(t.Context(), job))
			assert.Equal(t, job, server.Calls(jenkinstest.Seed)[i].Seed)
		}
		assert.Zero(t, server.Started(name))
		_, err := client.StartBuild(t.Context(), name)
		assert.NoError(t, err)
	})
}

func TestSecretMounted(t *testing.T) {
	inBothModes(t, func(t *testing.T, server *jenkinstest.Server, client *console.Client) {
		varied := data(".npmrc", "x", "B", "", "a", "\xff\x00\r\n", "_", awkward)
		for _, tc := range []struct {
			name          string
			mounted, data map[string][]byte
			want          bool
		}{
			{"no directory yet", nil, data("a", "b"), false},
			{"dot key, empty and binary values", varied, varied, true},
			{"moved boundary", data("a", "bc"), data("ab", "c"), false},
			{"old dot key", data(".a", "1"), data(".a", "2"), false},
			{"key not yet removed", data("a", "1"), data(), false},
			{"empty", data(), data(), true},
		} {
			secret := console.Secret{Path: "/mnt/" + tc.name, Data: tc.data}
			if tc.mounted != nil {
				server.Mount(secret.Path, tc.mounted)
			}
			for _, secret.Key = range []string{"", awkward} {
				got, err := client.SecretMounted(t.Context(), secret)
				require.NoError(t, err)
				assert.Equal(t, tc.want, got, tc.name)
			}
		}
		assert.Len(t, server.Calls(), 12, "one request for each check")
	})
}

func TestNothingRunsOnAStaleMount(t *testing.T) {
	inBothModes(t, func(t *testing.T, server *jenkinstest.Server, client *console.Client) {
		server.Mount("/mnt", data("pw", "the old value"))
		secret := console.Secret{Path: "/mnt", Data: data("pw", "another")}
		output, err := client.RunScript(t.Context(), "throw new Error(secrets.pw)", secret)
		assert.Equal(t, console.SecretNotMounted, console.ReasonOf(err))
		assert.Empty(t, output)
		assert.Equal(t, console.SecretNotMounted, console.ReasonOf(client.ApplyCasC(t.Context(), []byte("a: b"), secret)))
	})
}

// With Groovy, only the first template is a static one.
func TestAgentLabelsIncludeDynamicTemplates(t *testing.T) {
	inBothModes(t, func(t *testing.T, server *jenkinstest.Server, client *console.Client) {
		check := func(want []string) {
			t.Helper()
			got, err := client.AgentLabels(t.Context())
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
		check(nil)
		server.SetLabels()
		check(nil)
		server.SetLabels("maven", "", "a, [b]", awkward)
		check([]string{"maven", "a, [b]", awkward})
		server.OnCall(func(jenkinstest.Call) jenkinstest.Reply { return jenkinstest.Reply{Throw: `["no"]`} })
		_, err := client.AgentLabels(t.Context())
		assert.Equal(t, console.ScriptFailed, console.ReasonOf(err))
	})
}

func TestReload(t *testing.T) {
	_, client := start(t, jenkinstest.Options{Groovy: true})
	require.NoError(t, client.Reload(t.Context()))
	output, err := client.RunScript(t.Context(), "print Jenkins.get().reloads", console.Secret{})
	require.NoError(t, err)
	assert.Equal(t, "1", output)
}

func TestDefineAgent(t *testing.T) {
	_, client := start(t, jenkinstest.Options{Groovy: true})
	run := func(script string) string {
		output, err := client.RunScript(t.Context(), script, console.Secret{})
		require.NoError(t, err)
		return output
	}
	const show = "print Jenkins.get().nodes.values().collect { [it.nodeName, it.remoteFS, it.labelString, it.numExecutors].join('|') }.join()"
	agent := console.Agent{Name: "it's ${a}", Home: "/home/\"j", Label: "x$y", Executors: 5}
	secret, err := client.DefineAgent(t.Context(), agent)
	require.NoError(t, err)
	assert.Len(t, secret, 64)
	assert.Equal(t, `it's ${a}|/home/"j|x$y|5`, run(show))

	agent.Executors = 2
	again, err := client.DefineAgent(t.Context(), agent)
	require.NoError(t, err)
	assert.Equal(t, secret, again)
	assert.Equal(t, `it's ${a}|/home/"j|x$y|2`, run(show))

	for range 2 {
		require.NoError(t, client.RemoveAgent(t.Context(), agent.Name))
		assert.Empty(t, run(show))
	}

	run("Jenkins.get().addNode(new hudson.slaves.DumbSlave('ssh', '/', 'another launcher'))")
	agent.Name = "ssh"
	assert.Equal(t, console.ScriptFailed, console.ReasonOf(errorOf(client.DefineAgent(t.Context(), agent))))
	require.NoError(t, client.RemoveAgent(t.Context(), agent.Name))
	assert.Equal(t, "ssh|/||1", run(show))

	agent.Executors = 0
	assert.Equal(t, console.Invalid, console.ReasonOf(errorOf(client.DefineAgent(t.Context(), agent))))
}

func TestOnlyOldUnusedTokensOfTheNameAreRevoked(t *testing.T) {
	config := jenkinstest.New(t, jenkinstest.Options{Groovy: true}).Config()
	config.Timeouts.Request = 10 * time.Minute
	client := connect(t, config)
	run := func(script string) string {
		output, err := client.RunScript(t.Context(), script, console.Secret{})
		require.NoError(t, err)
		return output
	}
	left := func(age time.Duration) string {
		require.NoError(t, client.RevokeUnusedTokens(t.Context(), "ours", age))
		return run("print Jenkins.get().tokens*.uuid.join(' ')")
	}
	run(`Jenkins.get().tokenStatistics = false
		Jenkins.get().tokens = [
			[uuid: 'lost', name: 'ours', useCounter: 0, creationDate: new Date(0)],
			[uuid: 'used', name: 'ours', useCounter: 1, creationDate: new Date(0)],
			[uuid: 'foreign', name: 'ours too', useCounter: 0, creationDate: new Date(0)],
			[uuid: 'young', name: 'ours', useCounter: 0, creationDate: new Date()]]`)
	assert.Equal(t, "lost used foreign young", left(0))
	run("Jenkins.get().tokenStatistics = true")
	assert.Equal(t, "used foreign young", left(time.Hour))
	assert.Equal(t, "used foreign", left(0))
}
