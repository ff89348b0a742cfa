package jenkinstest

import (
	"bufio"
	"cmp"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

var (
	//go:embed host.groovy
	hostSource string
	//go:embed standins.groovy
	standInSource string
)

// jvm is a Groovy process that answers one line with one line. It halts when its input closes, which the end of the
// test process causes however that comes about.
type jvm struct {
	version string

	mu  sync.Mutex
	in  io.Writer
	out *bufio.Reader
}

func groovyCommand() string { return cmp.Or(os.Getenv("SETTLE_GROOVY"), "groovy") }

var sharedJVM = sync.OnceValues(func() (*jvm, error) {
	cmd := exec.Command(groovyCommand(), "-e", hostSource)
	cmd.Env = append(os.Environ(), "JAVA_OPTS=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC "+os.Getenv("JAVA_OPTS"))
	if java, err := exec.LookPath("java"); err == nil && os.Getenv("JAVA_HOME") == "" {
		java, err = filepath.EvalSymlinks(java)
		if err == nil {
			cmd.Env = append(cmd.Env, "JAVA_HOME="+filepath.Dir(filepath.Dir(java)))
		}
	}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	in, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	j := &jvm{in: in, out: bufio.NewReader(out)}
	hello, err := j.exchange(standInSource)
	if err != nil {
		_ = in.Close()
		_ = cmd.Wait() // err and stderr say more
		return nil, fmt.Errorf("%w (is JAVA_HOME right?)\n%s", err, &stderr)
	}
	j.version = hello["version"]
	return j, nil
})

func needJVM(t testing.TB) *jvm {
	t.Helper()
	if _, err := exec.LookPath(groovyCommand()); err != nil && os.Getenv("SETTLE_GROOVY") == "" && os.Getenv("CI") != "true" {
		t.Skip("skipped: this test needs Groovy, in the PATH or named by SETTLE_GROOVY")
	}
	j, err := sharedJVM()
	if err != nil {
		t.Fatalf("start Groovy: %v", err)
	}
	t.Logf("running on %s", j.version)
	return j
}

// exchange sends words in base64, and reads a form-encoded answer.
func (j *jvm) exchange(words ...string) (map[string]string, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	encoded := make([]string, len(words))
	for i, word := range words {
		encoded[i] = base64.StdEncoding.EncodeToString([]byte(word))
	}
	if _, err := io.WriteString(j.in, strings.Join(encoded, " ")+"\n"); err != nil {
		return nil, err
	}
	line, err := j.out.ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the JVM ended: %w", err)
	}
	values, err := url.ParseQuery(strings.TrimSpace(line))
	answer := map[string]string{}
	for name := range values {
		answer[name] = values.Get(name)
	}
	return answer, err
}

// run returns the console's "output" and what the stand-ins received. Nil labels mean no cloud.
func (j *jvm) run(boot, source string, labels []string) (map[string]string, error) {
	return j.exchange(append([]string{boot, source, fmt.Sprint(labels != nil)}, labels...)...)
}
