package controller_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/controller"
)

// Each of these tests has a way to delete a stranger's resource, to make a second one, or to lose track of ours.

func (v *virtual) deleteApp() {
	v.remove(v.app, metav1.DeletePropagationBackground)
	v.pass(time.Hour)
}

func TestACloneThatBearsOurTagStopsTheDeletion(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		v.start(withItem(s.driver()))
		s.edit(func() { s.items["clone"] = &found{ID: "clone", Tag: s.items["item-1"].Tag} })
		v.deleteApp()
		assert.Contains(t, v.verdict(), "Ambiguous")
		assert.Equal(t, []string{"clone", "item-1"}, s.ids())
	})
}

func TestOurResourceIsFoundWhenAStrangerHasGotItsID(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		v.start(withItem(s.driver()))
		s.edit(func() {
			s.items["moved"] = &found{ID: "moved", Tag: s.items["item-1"].Tag}
			s.items["item-1"] = &found{ID: "item-1", Tag: "theirs"}
		})
		v.deleteApp()
		assert.Equal(t, []string{"item-1"}, s.ids())
	})
}

func TestTheGraceBeginsWhenACallMustHaveEnded(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		s.intercept(func(ctx context.Context, verb string, _ call) error {
			if verb == "create" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		d := s.driver()
		d.Timeout = 10 * time.Minute
		v.start(withItem(d))
		v.start(withItem(d))
		v.pass(10 * time.Minute)
		assert.Equal(t, 1, count(s.takeCalls(), "create"))
	})
}

// blind returns a driver that finds nothing while the function says so.
func blind(d driver, isBlind func(call) bool) driver {
	get := d.Get
	d.Get = func(ctx context.Context, c call) ([]found, error) {
		if isBlind(c) {
			return nil, nil
		}
		return get(ctx, c)
	}
	return d
}

func TestALaggingReadWithinTheGraceIsNoLoss(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		began := time.Now()
		lags := func(call) bool { return time.Since(began) > 20*time.Second && time.Since(began) < 50*time.Second }
		v.start(withItem(blind(s.driver(), lags), children.Remake()))
		v.update(v.app, func() { v.app.Spec.Host = "wake" })
		v.pass(time.Hour)
		assert.Equal(t, []string{"item-1"}, s.ids())
	})
}

func TestAnOrphanThatDoesNotShowYetIsWaitedFor(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		began := time.Now()
		d := blind(s.driver(), func(c call) bool { return c.ID == "" && time.Since(began) < 50*time.Second })
		d.Orphan = func(*app) bool { return true }
		v.start(withItem(d))
		v.remove(v.app, metav1.DeletePropagationBackground)
		v.pass(5 * time.Second)
		require.True(t, v.exists(v.app))
		v.pass(time.Minute)
		v.app = v.createApp("web", "login")
		v.pass(time.Minute)
		assert.True(t, v.isReady())
		assert.Equal(t, []string{"item-1"}, s.ids())
	})
}

func TestTheLoginOfAnotherAccountCausesNoRemake(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		v.start(withItem(blind(s.driver(), func(c call) bool { return string(c.Login["token"]) == "token-two" }), children.Remake()))
		v.create(loginSecret("other", "token-two"))
		v.update(v.app, func() { v.app.Spec.Secret = "other" })
		v.pass(time.Hour)
		assert.Contains(t, v.verdict(), "Lost")
		v.deleteApp()
		assert.Empty(t, s.ids())
	})
}

func TestABetterLoginEndsARefusedDelete(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		s.intercept(func(_ context.Context, verb string, c call) error {
			if verb == "delete" && string(c.Login["token"]) == "token-one" {
				return errRefused
			}
			return nil
		})
		v.start(withItem(s.driver()))
		v.deleteApp()
		assert.Equal(t, "ChildRefused: remote item: its API refuses to delete it: refused", v.verdict())
		login := loginSecret("login", "")
		v.update(login, func() { login.Data["token"] = []byte("token-two") })
		v.pass(time.Minute)
		assert.Empty(t, s.ids())
	})
}

func TestTheStatusSaysHowToReplaceARevokedKeptLogin(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		v.start(withItem(s.driver()))
		s.edit(func() { clear(s.items) })
		s.intercept(func(_ context.Context, _ string, c call) error {
			if string(c.Login["token"]) == "token-one" {
				return errors.New("401")
			}
			return nil
		})
		v.create(loginSecret("other", "token-two"))
		v.update(v.app, func() { v.app.Spec.Secret = "other" })
		v.deleteApp()
		kept := loginSecret("web-login-83ef79cf59", "")
		assert.Contains(t, v.verdict(), "kept in the Secret "+kept.Name)
		v.update(kept, func() { kept.Data["token"] = []byte("token-two") })
		v.pass(time.Minute)
		assert.False(t, v.exists(v.app))
	})
}

func TestARemoteThatIsOnlyReadIsPolled(t *testing.T) {
	withShelf(t, func(v *virtual, _ *shelf) {
		began := time.Now()
		v.start(controller.For(planOf(func(in input) list {
			return list{children.CopyOf(in.Remote("vault", nil), "", "web-conn")}
		})).Owns(&corev1.Secret{}).Manages("vault", driver{Get: func(context.Context, call) ([]found, error) {
			if time.Since(began) < time.Minute {
				return nil, errors.New("sealed")
			}
			return []found{{Spec: "any", Values: map[string]string{"key": "value"}}}, nil
		}}))
		assert.Equal(t, "RemoteUnread: remote vault: it cannot be read: sealed", v.verdict())
		v.pass(time.Minute)
		assert.True(t, v.isReady() && v.exists(secretOf(v.app, "-conn")))
	})
}

func TestASecretThatThePlanMakesIsNotMissing(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		d := s.driver()
		d.Secret = func(*app) string { return "web-auth" }
		v.start(controller.For(planOf(func(in input) list {
			password := children.Once(secretOf(in.Object, "-auth"), children.Random("password"))
			return list{password, children.Remote("item", "", children.After(password))}
		})).Owns(&corev1.Secret{}).Manages("item", d))
		assert.True(t, v.isReady())
		assert.Empty(t, v.events.All())
	})
}

func TestWaitingForARemoteDoesNotEndTheBackOffOfAStep(t *testing.T) {
	withShelf(t, func(v *virtual, s *shelf) {
		var tries atomic.Int32
		c := controller.For(planOf(func(in input) list {
			remote := children.Remote("item", in.Object.Spec.Config)
			return list{remote, children.Step("import", children.AfterReady(remote))}
		}))
		c.Manages("item", s.driver()).Step("import", func(context.Context, *app) error {
			tries.Add(1)
			return errors.New("no room")
		})
		v.start(c)
		v.pass(30 * time.Minute)
		assert.InDelta(t, 25, tries.Load(), 10, "the wait doubles from 5 ms up to that between two polls")
	})
}
