package tofu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"unicode"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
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
}

func (c config) covers(primary branchplan.Ref) bool {
	return c.resources[primary] || c.resources[branchplan.Ref{Namespace: primary.Namespace}]
}

// configState remembers the last fault, to report it once.
type configState struct {
	mu    sync.Mutex
	fault string
}

// readConfig asks the server once a poll, and again before a write. One request is cheaper than a
// watch of all ConfigMaps, and needs the right to read only this one.
func (p *planner) readConfig(ctx context.Context, fresh bool) (config, error) {
	if fresh {
		p.poll.forget(configName)
	}
	return oncePerPoll(ctx, p.poll, configName, func() (c config, err error) {
		var cm corev1.ConfigMap
		key := client.ObjectKey{Namespace: p.namespace, Name: configName}
		if err = p.env.Live.Get(ctx, key, &cm); apierrors.IsNotFound(err) {
			cm.Data, err = map[string]string{"resources": "[{}]"}, nil
		}
		if err == nil {
			c, err = parseConfig(cm.Data, p.namespace)
		}
		cm.Namespace, cm.Name = key.Namespace, key.Name
		p.reportConfig(ctx, &cm, err)
		return c, err
	})
}

// reportConfig speaks of the ConfigMap, since without it nobody knows which objects are primaries.
func (p *planner) reportConfig(ctx context.Context, cm *corev1.ConfigMap, err error) {
	var fault string
	if err != nil {
		fault = text.Cut(fmt.Sprintf("cannot read the ConfigMap %s/%s, so nothing is changed: %v", cm.Namespace, cm.Name, err), 1024)
	}
	p.config.mu.Lock()
	known := fault == p.config.fault
	p.config.fault = fault
	p.config.mu.Unlock()
	if known || err == nil {
		return
	}
	log.FromContext(ctx).Error(errors.New(fault), "Configuration unreadable")
	if p.env.Events != nil {
		p.env.Events.Eventf(cm, nil, corev1.EventTypeWarning, "ConfigUnreadable", "Read-"+names.Hash(fault, 8), "%s", fault)
	}
}

func parseConfig(data map[string]string, runtimeNamespace string) (config, error) {
	secret := branchplan.Ref{
		Namespace: cmp.Or(trim(data["secretNamespace"]), runtimeNamespace),
		Name:      cmp.Or(trim(data["secretName"]), defaultSecret),
	}
	if err := checkRef(secret); err != nil {
		return config{}, fmt.Errorf("secretNamespace and secretName: %w", err)
	}
	resources, err := parseResources(data["resources"], runtimeNamespace)
	if err != nil {
		return config{}, fmt.Errorf("resources: %w", err)
	}
	if resources == nil {
		// This is more often an accident than a wish to remove every copy.
		return config{}, errors.New(`the key "resources" is missing or blank; to plan nothing, set it to "[]"`)
	}
	return config{resources, secret}, nil
}

// parseResources walks the syntax tree, where a name such as "no" or "007" is still what was typed.
// It returns nil if the text holds no list.
func parseResources(list, runtimeNamespace string) (resources map[branchplan.Ref]bool, _ error) {
	for documents := yaml.NewDecoder(strings.NewReader(list)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return resources, nil
		} else if err != nil {
			return nil, err
		}
		root := document.Content[0]
		if root.Kind == yaml.ScalarNode && root.Tag == "!!null" {
			continue
		}
		if root.Kind != yaml.SequenceNode {
			return nil, fmt.Errorf(`line %d: expected a list, as in "- namespace: infra"`, root.Line)
		}
		if resources == nil {
			resources = map[branchplan.Ref]bool{}
		}
		for _, entry := range root.Content {
			ref, err := parseEntry(cmp.Or(entry.Alias, entry), runtimeNamespace)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w", entry.Line, err)
			}
			resources[ref] = true
		}
	}
}

// parseEntry is strict, since an entry whose name is overlooked means a whole namespace.
func parseEntry(entry *yaml.Node, runtimeNamespace string) (ref branchplan.Ref, err error) {
	if entry.Kind != yaml.MappingNode {
		return ref, errors.New(`expected an entry with "namespace", "name" or both`)
	}
	unset := map[string]*string{"namespace": &ref.Namespace, "name": &ref.Name}
	for i := 0; i+1 < len(entry.Content); i += 2 {
		key, value := strings.ToLower(entry.Content[i].Value), cmp.Or(entry.Content[i+1].Alias, entry.Content[i+1])
		switch {
		case unset[key] == nil:
			return ref, fmt.Errorf(`the key %.64q is unknown or repeated; an entry has one "namespace" and one "name"`, entry.Content[i].Value)
		case value.Kind != yaml.ScalarNode:
			return ref, fmt.Errorf("%q must be a single value", key)
		case value.Tag != "!!null":
			*unset[key] = trim(value.Value)
		}
		delete(unset, key)
	}
	ref.Namespace = cmp.Or(ref.Namespace, runtimeNamespace)
	return ref, checkRef(ref)
}

func checkRef(ref branchplan.Ref) error {
	if len(validation.IsDNS1123Label(ref.Namespace)) > 0 {
		return fmt.Errorf("%.64q is not a namespace's name", ref.Namespace)
	}
	if ref.Name != "" && len(validation.IsDNS1123Subdomain(ref.Name)) > 0 {
		return fmt.Errorf("%.64q is not an object's name", ref.Name)
	}
	return nil
}

// trim removes what editors put around a value: space, line ends and a byte order mark.
func trim(s string) string {
	return strings.TrimFunc(s, func(c rune) bool { return unicode.IsSpace(c) || c == '\uFEFF' })
}
