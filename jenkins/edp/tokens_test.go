package edp_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/internal/testenv"
	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/internal/jenkinstest"
	"github.com/settle/settle/statemachine/simtest"
)

func TestLostTokensAreRevoked(t *testing.T) {
	onSite(t, &simtest.Cluster{}, func(s *site) {
		var mended atomic.Bool
		s.front = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if mended.Load() {
				s.jenkins.ServeHTTP(w, r)
				return
			}
			losingTokens(s.jenkins)(w, r)
		})
		s.start(manager.Options{})
		time.Sleep(time.Hour) // of virtual time
		require.Greater(t, len(s.jenkins.Minted()), 10)
		assert.Len(t, s.jenkins.Valid(), 1, "they do not pile up")

		mended.Store(true)
		time.Sleep(20 * time.Minute) // of virtual time
		assert.Equal(t, []string{s.password(tokenName)}, s.jenkins.Valid())
	})
}

// loseTokenInACrash leaves a token in Jenkins that only a process which has ended knew.
func (r *rig) loseTokenInACrash() {
	r.restart()
	r.tap.Fail(testenv.Match{Verb: "create", Name: tokenName})
	r.clock.Step(r.settle())
	r.restart()
}

func TestOnlyTokensThatWereNeverStoredAreRevoked(t *testing.T) {
	r := newRig(t)
	r.install()
	inUse := r.password(tokenName)
	person, err := console.New(console.Config{URL: r.jenkins.URL, Username: "admin", Password: drawn})
	require.NoError(t, err)
	foreign, err := person.MintToken(t.Context(), "admin")
	require.NoError(t, err)

	require.NoError(t, r.admin.Delete(t.Context(), r.secret(tokenName)))
	r.loseTokenInACrash()
	r.settle()
	require.Len(t, r.jenkins.Minted(), 4)
	assert.Equal(t, []string{inUse, foreign, r.password(tokenName)}, r.jenkins.Valid())
}

func TestTheNextProcessRevokesWhatTheLastCouldNot(t *testing.T) {
	r := newRig(t)
	r.deploy()
	r.opts.Transport = roundTrip(func(req *http.Request) (*http.Response, error) {
		if strings.HasSuffix(req.URL.Path, "/scriptText") {
			return nil, testenv.ErrInjected
		}
		return loopbackOnly{}.RoundTrip(req)
	})
	r.loseTokenInACrash()
	r.clock.Step(r.settle())
	require.Len(t, r.jenkins.Valid(), 2)

	r.opts.Transport = loopbackOnly{}
	r.restart()
	r.settle()
	assert.Equal(t, []string{r.password(tokenName)}, r.jenkins.Valid())
}

func TestARevocationThatFailsHoldsNothingUpAndIsRepeated(t *testing.T) {
	r := newRig(t)
	r.deploy()
	r.jenkins.OnCall(func(call jenkinstest.Call) jenkinstest.Reply {
		return jenkinstest.Reply{Drop: call.Kind == jenkinstest.Revoke}
	})
	r.settle()
	require.True(t, r.status().Available)
	failed := len(r.jenkins.Calls(jenkinstest.Revoke))
	r.jenkins.OnCall(nil)
	r.pass()
	r.pass()
	assert.Len(t, r.jenkins.Calls(jenkinstest.Revoke), failed+1)
}

func TestATokenThatIsMadeAfterItsRequestTimedOutIsRevoked(t *testing.T) {
	onSite(t, &simtest.Cluster{}, func(s *site) {
		var late atomic.Pointer[http.Request]
		s.front = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/generateNewToken") && late.CompareAndSwap(nil, r) {
				w.WriteHeader(http.StatusGatewayTimeout)
				return
			}
			s.jenkins.ServeHTTP(w, r)
		})
		s.start(manager.Options{})
		time.Sleep(5 * time.Minute) // of virtual time
		require.True(t, s.status().Available)
		s.jenkins.ServeHTTP(httptest.NewRecorder(), late.Load())
		require.Len(t, s.jenkins.Minted(), 2)
		time.Sleep(2 * time.Minute) // of virtual time
		assert.Equal(t, []string{s.password(tokenName)}, s.jenkins.Valid())
	})
}
