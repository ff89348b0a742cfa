package github_test

import (
	"context"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/settle/settle/terraform/tofu"
	"github.com/settle/settle/terraform/tofu/github"
)

// handlerTransport serves requests without a socket, so that a test can run in virtual time.
type handlerTransport http.HandlerFunc

func (h handlerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	h(reply, req)
	resp := reply.Result()
	resp.Request = req
	return resp, req.Context().Err()
}

func inMemory(t *testing.T, handler http.HandlerFunc) github.Host {
	host, err := github.New(github.Options{APIURL: "https://git.example/api/v3", Transport: handlerTransport(handler)})
	require.NoError(t, err)
	return host
}

func newApp(t *testing.T) (tofu.App, *rsa.PublicKey) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	require.NoError(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return tofu.App{ID: 12, InstallationID: 34, PrivateKey: strings.ReplaceAll(string(text), "\n", "\r\n")}, &key.PublicKey
}

// checkJWT follows GitHub's rules: RS256, issued by the App in the past, and valid for at most ten minutes.
func checkJWT(t *testing.T, r *http.Request, key *rsa.PublicKey) {
	parts := strings.Split(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), ".")
	require.Len(t, parts, 3)
	decode := func(part string) []byte {
		data, err := base64.RawURLEncoding.DecodeString(part)
		require.NoError(t, err)
		return data
	}
	signed := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	require.NoError(t, rsa.VerifyPKCS1v15(key, crypto.SHA256, signed[:], decode(parts[2])))
	var claims struct {
		Iss      string
		Iat, Exp int64
	}
	require.NoError(t, json.Unmarshal(decode(parts[1]), &claims))
	now := time.Now().Unix()
	require.True(t, claims.Iss == "12" && claims.Iat <= now && claims.Exp > now && claims.Exp <= now+600, claims)
}

func TestAnAppsTokenRenewsItself(t *testing.T) {
	app, key := newApp(t)
	synctest.Test(t, func(t *testing.T) {
		minted := 0
		host := inMemory(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method+" "+r.URL.Path != "POST /api/v3/app/installations/34/access_tokens" {
				refuse(w, http.StatusUnauthorized, "Bad credentials")
				return
			}
			checkJWT(t, r, key)
			minted++
			w.WriteHeader(http.StatusCreated)
			_ = json.NewEncoder(w).Encode(item{"token": fmt.Sprint("minted-", minted), "expires_at": time.Now().Add(time.Hour)})
		})
		wantToken := func(want string) {
			t.Helper()
			token, err := host.AppToken(t.Context(), app)
			require.NoError(t, err)
			require.Equal(t, want, token)
		}
		wantToken("minted-1")
		time.Sleep(58 * time.Minute)
		wantToken("minted-1")
		time.Sleep(90 * time.Second)
		wantToken("minted-2")

		_, err := host.PullRequests(t.Context(), tofu.Repository{URL: repo.URL, Token: "minted-2"})
		require.ErrorContains(t, err, "Bad credentials")
		wantToken("minted-3")
	})
}

func TestAFailedLoginNamesItsCause(t *testing.T) {
	app, _ := newApp(t)
	for want, c := range map[string]struct {
		status int
		body   string
	}{
		"404 Integration not found": {404, `{"message": "Integration not found"}`},
		"no token: 201":             {201, "null"},
		"no token: 200":             {200, "<html>"},
		"no token: 302":             {302, ""},
		"rate limit is exceeded":    {429, "{}"},
	} {
		requests := 0
		host := inMemory(t, func(w http.ResponseWriter, _ *http.Request) {
			requests++
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		for range 2 {
			_, err := host.AppToken(t.Context(), app)
			require.ErrorContains(t, err, want)
		}
		require.Equal(t, c.status == 429, requests == 1, want)
	}

	app.PrivateKey = "hunter2"
	_, err := inMemory(t, nil).AppToken(t.Context(), app)
	require.EqualError(t, err, "githubAppPrivateKey is not an RSA key in PEM form")
}

func TestALoginThatHangsHoldsNoCallerPastItsTime(t *testing.T) {
	app, _ := newApp(t)
	synctest.Test(t, func(t *testing.T) {
		host := inMemory(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		wantTimeout := func(ctx context.Context, after time.Duration) {
			began := time.Now()
			_, err := host.AppToken(ctx, app)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, after, time.Since(began))
		}
		go wantTimeout(t.Context(), 15*time.Second)
		synctest.Wait()
		impatient, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantTimeout(impatient, time.Second)
		time.Sleep(time.Minute)
	})
}
