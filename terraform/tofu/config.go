package tofu

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/settle/settle/internal/names"
	"github.com/settle/settle/internal/text"
	"github.com/settle/settle/terraform/branchplan"
)

const (
	configName    = "branch-planner"
	defaultSecret = "branch-planner-token"
)

// config is the ConfigMap. The zero value covers nothing.
type config struct {
	// resources has an empty name for a whole namespace.
	resources map[branchplan.Ref]bool
	secret    branchplan.Ref
	// doubt describes the first entry that may cover more than its writer meant.
	doubt string
}

func (c config) covers(primary branchplan.Ref) bool {
	return c.resources[primary] || c.resources[branchplan.Ref{Namespace: primary.Namespace}]
}

// configMap returns the ConfigMap's name, with the defaults filled in.
func (o Options) configMap() branchplan.Ref {
	return branchplan.Ref{Namespace: cmp.Or(o.ConfigMap.Namespace, o.runtimeNamespace()), Name: cmp.Or(o.ConfigMap.Name, configName)}
}

func (o Options) hasUsualConfigMap() bool {
	return o.configMap() == branchplan.Ref{Namespace: o.runtimeNamespace(), Name: configName}
}

// readConfig asks the server once a poll, and again before a write. One request is cheaper than a
// watch of all ConfigMaps, and needs the right to read only this one.
func (p *planner) readConfig(ctx context.Context, fresh bool) (config, error) {
	if fresh {
		p.poll.forget(configName)
	}
	return oncePerPoll(ctx, p.poll, configName, func() (c config, err error) {
		var cm corev1.ConfigMap
		key := client.ObjectKey(p.opts.configMap())
		err = p.env.Live.Get(ctx, key, &cm)
		// Any other ConfigMap must exist, or a typo in its name would plan a whole namespace.
		if apierrors.IsNotFound(err) && p.opts.hasUsualConfigMap() {
			cm.Data, err = map[string]string{"resources": "[{}]"}, nil
		}
		if err == nil {
			c, err = parseConfig(cm.Data, p.opts.runtimeNamespace())
		}
		cm.Namespace, cm.Name = key.Namespace, key.Name
		switch {
		case ctx.Err() != nil: // That says nothing about the ConfigMap.
		case err != nil:
			p.reportConfig(ctx, &cm, "ConfigUnreadable", fmt.Sprintf("cannot read the ConfigMap %s, so nothing is changed: %v", key, err))
		case c.doubt != "":
			p.reportConfig(ctx, &cm, "ConfigValueMissing", fmt.Sprintf("the ConfigMap %s: resources: %s", key, c.doubt))
		default:
			p.configFault.Store("")
		}
		return c, err
	})
}

// reportConfig speaks of the ConfigMap, since without it nobody knows which objects are primaries.
func (p *planner) reportConfig(ctx context.Context, cm *corev1.ConfigMap, reason, fault string) {
	fault = text.Cut(fault, 1024)
	last := p.configFault.Swap(fault)
	if last == fault {
		return
	}
	log.FromContext(ctx).Error(errors.New(fault), "Check the configuration", "reason", reason)
	if p.env.Events != nil {
		p.env.Events.Eventf(cm, nil, corev1.EventTypeWarning, reason, "Read-"+names.Hash(fault, 8), "%s", fault)
	}
}
