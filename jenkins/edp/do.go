package edp

import (
	"cmp"
	"context"
	"errors"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/lifecycle"
	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/adapter"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// actionRun is one action under way.
type actionRun struct {
	*binding
	on   *adapter.Target[*unstructured.Unstructured]
	from client.Reader
	// secrets holds the passwords and tokens that the action has read or made.
	secrets []string
}

// do performs an action. Its report and its error end up on the resource, so do removes the secrets from both.
func (b *binding) do(ctx context.Context, on *adapter.Target[*unstructured.Unstructured], action statemachine.Action) (any, error) {
	run := actionRun{binding: b, on: on, from: on.Live()}
	var report lifecycle.Report
	var err error
	switch a := action.(type) {
	case lifecycle.CreatePassword:
		err = run.createPassword(ctx, a)
	case lifecycle.MintToken:
		err = run.mintToken(ctx, a)
	case lifecycle.CallPort:
		report, err = run.callPort(ctx, a)
	case lifecycle.RecheckPort:
		run.from = on.Client() // the same port, which may write, but with the login from the cache
		report, err = run.callPort(ctx, lifecycle.CallPort(a))
	default:
		return nil, on.Do(ctx, action)
	}
	if err == nil && !report.Unfinished {
		run.tidyAfter(ctx, action)
	}
	if err == nil {
		report.Message = console.Redact(report.Message, run.secrets...)
		return report, nil
	}

	reason := cmp.Or(report.Reason, string(console.ReasonOf(err)), string(apierrors.ReasonForError(err)))
	logger := log.FromContext(ctx)
	var cause *console.Error
	if errors.As(err, &cause) && cause.MaybeMinted {
		reason = lifecycle.ReasonTokenLost
	}
	// A script's output and its exception can quote any secret, and only the admin's are known here.
	if cause != nil && cause.Output != "" {
		logger.V(1).Info("Output of a failed script", "action", action.String(), "output", console.Redact(cause.Output, run.secrets...))
	}
	// The client's own texts hold no secret, but anything that a port has added to them might.
	if cause == nil || err.Error() != cause.Error() {
		err = errors.New(console.Redact(err.Error(), run.secrets...))
	}
	// The machine retries on its own timer, so the pass returns no error that the manager would log.
	logger.Error(err, "Step failed", "action", action.String())
	return lifecycle.Report{Reason: reason}, err
}

func (run *actionRun) callPort(ctx context.Context, a lifecycle.CallPort) (lifecycle.Report, error) {
	u := run.on.Object
	// The port does not need the password. But a script can print it, and only a known value can be redacted.
	if _, err := run.readLogin(ctx, u.GetName()+passwordSuffix); err != nil {
		return lifecycle.Report{}, err
	}
	login, err := run.readLogin(ctx, a.Login)
	if err != nil {
		return lifecycle.Report{}, err
	}
	// Unlike a password, a token never holds white space, but one that was pasted in often ends with a newline.
	login.password = strings.TrimSpace(login.password)
	jenkins, err := run.connect(a.URL, login)
	if err != nil {
		return lifecycle.Report{}, err
	}
	port := map[lifecycle.Port]Port{
		lifecycle.Configure: run.Configure, lifecycle.Expose: run.Expose, lifecycle.Integrate: run.Integrate,
	}[a.Port]
	if port == nil {
		return lifecycle.Report{}, nil
	}
	basePath := strings.TrimSpace(untyped.Field[string](u, "spec", "basePath"))
	agentURL := "http://" + u.GetName() + ":8080/" + strings.TrimLeft(basePath, "/")
	ctx, cancel := context.WithTimeout(ctx, run.PortTimeout)
	defer cancel()
	return port(ctx, Jenkins{Object: u.DeepCopy(), Console: jenkins, URL: a.URL, ExternalURL: a.ExternalURL, AgentURL: agentURL})
}

// connect makes a client for one action, so that no two resources ever share an address or a login.
func (b *binding) connect(url string, login credentials) (*console.Client, error) {
	return console.New(console.Config{
		URL: url, Username: login.username, Password: login.password,
		Timeouts: b.Timeouts, Transport: b.Transport, Bulkhead: b.bulkhead,
	})
}
