package jenkinstest

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/console"
)

// Kind is the method of console.Client that sent a script.
type Kind string

// The kinds.
const (
	Script Kind = "script" // RunScript
	CasC   Kind = "casc"   // ApplyCasC
	Secret Kind = "secret" // SecretMounted
	Reload Kind = "reload" // Reload
	Labels Kind = "labels" // AgentLabels
	Seed   Kind = "seed"   // DefineSeedJob

	Agent       Kind = "agent"       // DefineAgent
	RemoveAgent Kind = "removeagent" // RemoveAgent
	Revoke      Kind = "revoke"      // RevokeUnusedTokens
)

// Call is one request to the script console.
type Call struct {
	Kind Kind
	// Text is the user's script or the YAML file.
	Text string
	// SecretsPath is where the script looks for its Secret.
	SecretsPath string
	// Unmounted is true if the mount differs from the caller's Secret. Nothing runs then.
	Unmounted bool
	// Seed is set for the kind Seed.
	Seed console.SeedJob
}

// Reply is the outcome of a call. The zero value lets it take its course: success, or with Groovy, a real run.
type Reply struct {
	// Output is what the script prints. With Groovy it is used only together with Throw.
	Output string
	// Throw, if not empty, fails the call with a RuntimeException of this message, and nothing takes effect.
	Throw string
	// Hang lets the call take effect, and then withholds the answer until the client gives up.
	Hang bool
	// Drop lets the call take effect, and then closes the connection.
	Drop bool
}

type mount struct {
	data map[string][]byte
	dir  string
}

// OnCall sets the function that chooses each call's outcome. Nil means the zero Reply.
func (s *Server) OnCall(reply func(Call) Reply) { s.locked(func() { s.onCall = reply }) }

// Calls lists the calls of the given kinds, or of all kinds, that reached the console, failed ones too, oldest first.
// With Groovy, once a call has run, its YAML and its Seed are what the stand-ins received.
func (s *Server) Calls(kinds ...Kind) (calls []Call) {
	s.locked(func() {
		for _, call := range s.calls {
			if len(kinds) == 0 || slices.Contains(kinds, call.Kind) {
				calls = append(calls, call)
			}
		}
	})
	return calls
}

// SetLabels gives the first cloud one agent template for each label. With Groovy, all but the first are of
// the kind that is made dynamically. Before the first call there is no cloud.
func (s *Server) SetLabels(labels ...string) {
	s.locked(func() { s.labels = append([]string{}, labels...) })
}

// Mount makes data the Secret that is mounted at path; other paths hold nothing. With Groovy the files lie in a
// temporary directory, laid out as by the kubelet, and scripts see that directory as secretsPath.
func (s *Server) Mount(path string, data map[string][]byte) {
	m := mount{data: maps.Clone(data)}
	if s.jvm != nil {
		var err error
		m.dir, err = os.MkdirTemp(s.dir, "mount")
		require.NoError(s.t, err)
		require.NoError(s.t, os.Mkdir(filepath.Join(m.dir, "..version"), 0o700))
		require.NoError(s.t, os.Symlink("..version", filepath.Join(m.dir, "..data")))
		for name, value := range data {
			require.NoError(s.t, os.WriteFile(filepath.Join(m.dir, "..version", name), value, 0o600))
			require.NoError(s.t, os.Symlink(filepath.Join("..data", name), filepath.Join(m.dir, name)))
		}
	}
	s.locked(func() { s.mounts[path] = m })
}

var (
	scriptHead = regexp.MustCompile(`^// settle: (\w+)\ndef marker = '(\w+)' \+ '(\w+)'\ndef fields = \[\n`)
	pathField  = regexp.MustCompile(`(?m)^  secretsPath: .*$`)
)

// readScript undoes what package console does to carry values.
func readScript(source string) (kind Kind, marker string, fields map[string]string, ok bool) {
	head := scriptHead.FindStringSubmatch(source)
	if head == nil {
		return "", "", nil, false
	}
	fields = map[string]string{}
	list, _, _ := strings.Cut(source[len(head[0]):], "\n]\n")
	for line := range strings.Lines(list) {
		name, pieces, _ := strings.Cut(strings.TrimSpace(line), ": ")
		value, err := base64.RawURLEncoding.DecodeString(strings.NewReplacer("[", "", "]", "", "'", "", ",", "").Replace(pieces))
		if err != nil {
			return "", "", nil, false
		}
		fields[name] = string(value)
	}
	return Kind(head[1]), head[2] + head[3], fields, true
}

func seedJob(fields map[string]string) (job console.SeedJob) {
	for name, value := range fields {
		switch field := reflect.ValueOf(&job).Elem().FieldByName(name); field.Kind() {
		case reflect.String:
			field.SetString(value)
		case reflect.Bool:
			field.SetBool(value == "true")
		default:
		}
	}
	return job
}

func (s *Server) serveScript(w http.ResponseWriter, r *http.Request) {
	source := r.PostFormValue("script")
	kind, marker, fields, ok := readScript(source)
	if !ok {
		writePage(w, http.StatusNotImplemented, "This server runs only the scripts of package console")
		return
	}
	call := Call{Kind: kind, Text: fields["text"] + fields["yaml"], SecretsPath: fields["secretsPath"], Seed: seedJob(fields)}
	var (
		ask    func(Call) Reply
		m      mount
		labels []string
		boot   string
		index  int
		reply  Reply
	)
	s.locked(func() {
		ask = s.onCall
		m = s.mounts[call.SecretsPath]
		labels = s.labels
		boot = s.boot
		index = len(s.calls)
		call.Unmounted = fields["digest"] != "" && fields["digest"] != console.Digest(fields["key"], m.data)
		s.calls = append(s.calls, call)
	})
	if ask != nil {
		reply = ask(call)
	}
	var body string
	switch {
	case reply.Throw != "":
		body = reply.Output + "java.lang.RuntimeException: " + reply.Throw + "\n\njava.lang.RuntimeException 0\n" + marker + " failed\n"
	case s.jvm != nil:
		if m.dir != "" {
			source = pathField.ReplaceAllLiteralString(source, "  secretsPath: ['"+base64.RawURLEncoding.EncodeToString([]byte(m.dir))+"'],")
		}
		received, err := s.jvm.run(boot, source, labels)
		if err != nil {
			s.t.Errorf("Groovy: %v", err)
			panic(http.ErrAbortHandler)
		}
		body = received["output"]
		call.Seed = seedJob(received)
		if kind == CasC {
			call.Text = received["yaml"]
		}
		s.locked(func() { s.calls[index] = call })
		if call.Seed.Name != "" {
			s.AddJob(call.Seed.Name)
		}
	case call.Unmounted:
		body = "\n\n" + marker + " unmounted\n"
	default:
		var value []byte
		switch kind {
		case Agent:
			value = []byte(s.defineAgent(fields))
		case RemoveAgent:
			s.locked(func() { delete(s.nodes, fields["node"]) })
		case Revoke:
			s.revokeUnused(r, fields)
		case Labels:
			value, _ = json.Marshal(slices.DeleteFunc(append([]string{}, labels...), func(l string) bool { return l == "" }))
		case Seed:
			s.AddJob(call.Seed.Name)
		default:
		}
		body = reply.Output + "\n" + string(value) + "\n" + marker + "\n"
	}
	if reply.Hang {
		s.hang(r)
	}
	if reply.Drop {
		panic(http.ErrAbortHandler)
	}
	w.Header().Set("Content-Type", "text/plain;charset=utf-8")
	_, _ = io.WriteString(w, body)
}
