package edp

import (
	"context"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine"
)

// Jenkins shows a token only once, so a lost answer or a crash leaves a valid one that nobody has. Such a token is known
// by two marks: it has the resource's UID in its name, and Jenkins has never seen it used. A stored token is used at once.

// tokenName is a stored format, since Jenkins keeps it.
func tokenName(owner types.UID) string { return "settle-" + string(owner) }

// lateWrite is longer than the API server works on a request. An older token cannot be on its way into a Secret.
const lateWrite = 2 * time.Minute

// lateMint is how long a request for a token that got no answer is expected to take effect still.
const lateMint = 10 * time.Minute

// unsavedToken is a token whose Secret could not be created. Only the same action for the same resource may use it.
type unsavedToken struct {
	owner  types.UID
	action lifecycle.MintToken
	login  credentials
}

// dropTokenOfAnother forgets the token of an earlier resource of this name, which was replaced between two passes.
func (b *binding) dropTokenOfAnother(key client.ObjectKey, owner types.UID) {
	kept, found := b.unsavedTokens.Load(key)
	if found && kept.(unsavedToken).owner != owner {
		b.unsavedTokens.Delete(key)
	}
}

// mintToken keeps a token in memory until its Secret exists. Otherwise each retry of a refused write
// would leave one more valid token in Jenkins.
func (run *actionRun) mintToken(ctx context.Context, a lifecycle.MintToken) error {
	key := client.ObjectKeyFromObject(run.on.Object)
	owner := run.on.Object.GetUID()
	kept, _ := run.unsavedTokens.LoadAndDelete(key)
	token, found := kept.(unsavedToken)
	if !found || token.owner != owner || token.action != a {
		login, err := run.readLogin(ctx, a.Login)
		if err != nil {
			return err
		}
		jenkins, err := run.connect(a.URL, login)
		if err != nil {
			return err
		}
		value, err := jenkins.MintToken(ctx, tokenName(owner))
		var failure *console.Error
		if errors.As(err, &failure) && failure.MaybeMinted {
			run.untidy.Store(key, run.Env.Now().Add(lateMint))
			// This keeps lost tokens from piling up. What it misses is revoked once a token is stored.
			_ = jenkins.RevokeUnusedTokens(ctx, tokenName(owner), lateWrite)
		}
		if err != nil {
			return err
		}
		token = unsavedToken{owner: owner, action: a, login: credentials{login.username, value}}
	}
	err := run.createSecret(ctx, a.Secret, token.login)
	if err != nil {
		run.unsavedTokens.Store(key, token)
		return err
	}
	run.tidyTokens(ctx, a.URL)
	return nil
}

// tidyAfter runs before a resource becomes ready, since the process that stored the token may have ended before it could
// tidy. Over a ready resource, it runs only after an attempt that has failed, or while a lost request may still arrive.
func (run *actionRun) tidyAfter(ctx context.Context, action statemachine.Action) {
	_, owed := run.untidy.Load(client.ObjectKeyFromObject(run.on.Object))
	switch a := action.(type) {
	case lifecycle.CallPort:
		if a.Port == lifecycle.Integrate {
			run.tidyTokens(ctx, a.URL)
		}
	case lifecycle.RecheckPort:
		if a.Port == lifecycle.Integrate && owed {
			run.tidyTokens(ctx, a.URL)
		}
	}
}

// tidyTokens revokes the tokens that were never stored. A failure holds no step up.
func (run *actionRun) tidyTokens(ctx context.Context, url string) {
	key := client.ObjectKeyFromObject(run.on.Object)
	now := run.Env.Now()
	until, _ := run.untidy.LoadOrStore(key, now)
	err := run.revokeUnstored(ctx, url)
	if err != nil {
		log.FromContext(ctx).Error(err, "Tokens that were never stored may still be valid")
	}
	// No retry helps a user who may not run scripts, or a Jenkins that lacks the calls.
	reason := console.ReasonOf(err)
	hopeless := reason == console.Unauthorized || reason == console.ScriptFailed
	if hopeless || err == nil && !now.Before(until.(time.Time)) {
		run.untidy.Delete(key)
	}
}

// revokeUnstored logs in with the stored token, which spares that one. So it must not read the Secret from a cache.
func (run *actionRun) revokeUnstored(ctx context.Context, url string) error {
	u := run.on.Object
	secret, login, err := readSecret(ctx, run.on.Live(), u.GetNamespace(), u.GetName()+tokenSuffix)
	if err != nil || !secret.Exists || secret.Incomplete {
		return err
	}
	login.password = strings.TrimSpace(login.password)
	jenkins, err := run.connect(url, login)
	if err != nil {
		return err
	}
	return jenkins.RevokeUnusedTokens(ctx, tokenName(u.GetUID()), 0)
}
