package conformance_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/statemachine/simtest"
)

func TestMain(m *testing.M) { testenv.Main(m) }

type tree = map[string]any

// seeds returns how many random sequences a test makes. "make campaign" asks for more.
func seeds(usual int) int {
	factor, _ := strconv.Atoi(os.Getenv("SETTLE_CAMPAIGN"))
	return usual * max(factor, 1)
}

// bothServers returns the real server and a simulated one with no controllers, with the CRDs in the files.
func bothServers(t *testing.T, crds ...string) (real, simulated *rest.Config) {
	real = rest.CopyConfig(testenv.Shared(t).Config)
	_, err := envtest.InstallCRDs(real, envtest.CRDInstallOptions{Paths: crds})
	require.NoError(t, err)
	cluster := &simtest.Cluster{CRDs: crds, Without: []simtest.Controller{simtest.AllControllers}}
	simulated, err = cluster.Start()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, cluster.Stop()) })
	return real, simulated
}

// side is one of the two servers, as one sequence of requests sees it.
type side struct {
	t    *testing.T
	host string
	http *http.Client
	// first and last hold the first and the latest state that was seen of each object, by name.
	first, last map[string]tree
	// aliases numbers the UIDs and the resource versions in the order in which they were seen.
	aliases map[string]string
}

func newSide(t *testing.T, config *rest.Config) *side {
	c, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	return &side{t: t, host: strings.TrimSuffix(config.Host, "/"), http: c, first: map[string]tree{}, last: map[string]tree{}, aliases: map[string]string{}}
}

type request struct {
	method, path, contentType, accept string
	body                              any
}

func (r request) String() string {
	body, _ := json.Marshal(r.body)
	return fmt.Sprint(r.method, " ", r.path, " ", r.contentType, " ", string(body))
}

func (s *side) open(r request) *http.Response {
	var body []byte
	if r.body != nil {
		body = encode(r.body)
	}
	req, err := http.NewRequestWithContext(s.t.Context(), r.method, s.host+"/"+r.path, bytes.NewReader(body))
	require.NoError(s.t, err)
	req.Header = http.Header{"Content-Type": {cmp.Or(r.contentType, "application/json")}, "Accept": {cmp.Or(r.accept, "application/json")}, "User-Agent": {"test"}}
	resp, err := s.http.Do(req)
	require.NoError(s.t, err)
	return resp
}

func (s *side) send(r request) (code int, answer tree) {
	resp := s.open(r)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	require.NoError(s.t, err)
	require.NoError(s.t, kjson.Unmarshal(data, &answer), "%s: %s", r, data)
	return resp.StatusCode, answer
}

func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

func decode(data []byte) (value tree) {
	if err := kjson.Unmarshal(data, &value); err != nil {
		panic(err)
	}
	return value
}

func at(value tree, keys ...string) tree {
	for _, key := range keys {
		value, _ = value[key].(tree)
	}
	return value
}

var (
	anyUID    = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	anyTime   = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
	allocated = regexp.MustCompile(`10\.0\.\d+\.\d+|\b3[012]\d{3}\b`)
	version   = regexp.MustCompile(`"resourceVersion":"\d+"`)
)

// even returns an answer without what two real servers would not agree on either.
func (s *side) even(answer tree) tree {
	answer = decode(encode(answer))
	if answer["kind"] == "Status" {
		return tree{"status": answer["status"], "reason": answer["reason"], "causes": causesOf(answer)}
	}
	objects := []any{answer}
	if items, isList := answer["items"].([]any); isList {
		metadata := at(answer, "metadata")
		answer["metadata"], objects = tree{"continues": metadata["continue"] != nil && metadata["continue"] != "", "remaining": metadata["remainingItemCount"]}, items
		for _, item := range items {
			delete(item.(tree), "apiVersion") // Clients fill these two in.
			delete(item.(tree), "kind")
		}
	}
	for _, object := range objects {
		// The managers are in the order of their times, in whole seconds.
		managers, _ := at(object.(tree), "metadata")["managedFields"].([]any)
		key := func(entry any) string {
			return fmt.Sprint(entry.(tree)["manager"], entry.(tree)["operation"], entry.(tree)["subresource"])
		}
		slices.SortFunc(managers, func(a, b any) int { return strings.Compare(key(a), key(b)) })
	}
	alias := func(prefix string) func(string) string {
		return func(found string) string {
			s.aliases[found] = cmp.Or(s.aliases[found], fmt.Sprint(len(s.aliases)+1))
			return fmt.Sprintf(prefix, s.aliases[found])
		}
	}
	text := anyUID.ReplaceAllStringFunc(string(encode(answer)), alias("uid-%s"))
	text = version.ReplaceAllStringFunc(text, alias(`"resourceVersion":"seen-%s"`))
	return decode([]byte(allocated.ReplaceAllString(anyTime.ReplaceAllString(text, "time"), "1")))
}

// causesOf returns the fields that a refusal names, each with its type of cause.
func causesOf(status tree) (causes []string) {
	list, _ := at(status, "details")["causes"].([]any)
	for _, cause := range list {
		causes = append(causes, fmt.Sprint(cause.(tree)["field"], " ", cause.(tree)["reason"]))
	}
	slices.Sort(causes)
	return slices.Compact(causes)
}
