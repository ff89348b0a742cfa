package tofu

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/settle/settle/terraform/branchplan"
)

func parseConfig(data map[string]string, runtimeNamespace string) (config, error) {
	secret := branchplan.Ref{
		Namespace: cmp.Or(trim(data["secretNamespace"]), runtimeNamespace),
		Name:      cmp.Or(trim(data["secretName"]), defaultSecret),
	}
	if err := checkRef(secret); err != nil {
		return config{}, fmt.Errorf("secretNamespace and secretName: %w", err)
	}
	c, err := parseResources(data["resources"], runtimeNamespace)
	if err != nil {
		return config{}, fmt.Errorf("resources: %w", err)
	}
	if c.resources == nil {
		// This is more often an accident than a wish to remove every copy.
		return config{}, errors.New(`the key "resources" is missing or blank; to plan nothing, set it to "[]"`)
	}
	c.secret = secret
	return c, nil
}

// parseResources walks the syntax tree, where a name such as "no" or "007" is still what was typed.
// The resources are nil if the text holds no list.
func parseResources(list, runtimeNamespace string) (c config, _ error) {
	for documents := yaml.NewDecoder(strings.NewReader(list)); ; {
		var document yaml.Node
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return c, nil
		} else if err != nil {
			return config{}, err
		}
		root := document.Content[0]
		if root.Kind == yaml.ScalarNode && root.Tag == "!!null" {
			continue
		}
		if root.Kind != yaml.SequenceNode {
			return config{}, fmt.Errorf(`line %d: expected a list, as in "- namespace: infra"`, root.Line)
		}
		if c.resources == nil {
			c.resources = map[branchplan.Ref]bool{}
		}
		for _, entry := range root.Content {
			ref, err := parseEntry(cmp.Or(entry.Alias, entry), runtimeNamespace)
			if err != nil {
				return config{}, fmt.Errorf("line %d: %w", entry.Line, err)
			}
			c.resources[ref] = true
			if c.doubt == "" {
				c.doubt = forgottenValue(cmp.Or(entry.Alias, entry), ref)
			}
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

// forgottenValue describes a key that has nothing after it. An explicit null or "" is taken as meant.
func forgottenValue(entry *yaml.Node, meaning branchplan.Ref) string {
	for i := 0; i+1 < len(entry.Content); i += 2 {
		key, value := entry.Content[i], cmp.Or(entry.Content[i+1].Alias, entry.Content[i+1])
		isExplicit := value.Tag == "!!str" && value.Value == ""
		if isExplicit || trim(value.Value) != "" {
			continue
		}
		covered := "every Terraform object in the namespace " + meaning.Namespace
		if meaning.Name != "" {
			covered = meaning.String()
		}
		return fmt.Sprintf("line %d: %q has no value, so the entry stands for %s", key.Line, key.Value, covered)
	}
	return ""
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
