package branchplan

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
)

const (
	// DefaultConfigMap is the name of the planner's ConfigMap in the runtime namespace, unless the user
	// names another. The runtime namespace is the one that tofu-controller runs in.
	DefaultConfigMap = "branch-planner"

	defaultSecret = "branch-planner-token"
)

// Config is what the planner's ConfigMap says, in the format of tofu-controller's. The zero value lists nothing.
type Config struct {
	// Resources holds the entries of the key "resources". One with an empty name stands for a whole namespace.
	Resources map[Ref]bool
	// Gap is for Observed.ConfigGap, and Credentials for Observed.Credentials.
	Gap         ConfigGap
	Credentials Ref
	// Warning describes the first entry that has a key with nothing after it, and so may cover more than its
	// writer meant. The entry counts all the same. It is empty if there is none.
	Warning string
}

// Lists reports whether an entry covers the primary, for Observed.Listed.
func (c Config) Lists(primary Ref) bool {
	return c.Resources[primary] || c.Resources[Ref{Namespace: primary.Namespace}]
}

// MissingConfig returns the Config that stands for a ConfigMap that does not exist. In the place of the
// default one, it lists all of the runtime namespace.
func MissingConfig(configMap Ref, runtimeNamespace string) Config {
	c := Config{
		Gap:         ConfigGap{configGap{Missing: configMap, RuntimeNamespace: runtimeNamespace}},
		Credentials: Ref{runtimeNamespace, defaultSecret},
	}
	if c.Gap.Err() == nil {
		c.Resources = map[Ref]bool{{Namespace: runtimeNamespace}: true}
	}
	return c
}

// ParseConfig reads the data of the planner's ConfigMap. A namespace that is left out is the runtime
// namespace. An error names the key and the line at fault, and comes with the zero Config; the caller then
// sets Observed.ConfigUnreadable. A list that is absent or blank is no error here, but sets Gap.
func ParseConfig(data map[string]string, runtimeNamespace string) (Config, error) {
	secret := Ref{
		Namespace: cmp.Or(trim(data["secretNamespace"]), runtimeNamespace),
		Name:      cmp.Or(trim(data["secretName"]), defaultSecret),
	}
	if err := secret.Validate(); err != nil {
		return Config{}, fmt.Errorf("secretNamespace and secretName: %w", err)
	}
	c, err := parseResources(data["resources"], runtimeNamespace)
	if err != nil {
		return Config{}, fmt.Errorf("resources: %w", err)
	}
	c.Credentials = secret
	c.Gap.Blank = c.Resources == nil
	return c, nil
}

// parseResources leaves Resources nil if the text holds no list. It walks YAML's syntax tree, because
// decoding into values would turn a name such as "no" or "007" into a boolean or a number.
func parseResources(list, runtimeNamespace string) (Config, error) {
	var c Config
	documents := yaml.NewDecoder(strings.NewReader(list))
	for {
		var document yaml.Node
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return c, nil
		}
		if err != nil {
			return Config{}, err
		}
		root := document.Content[0]
		if root.Kind == yaml.ScalarNode && root.Tag == "!!null" {
			continue
		}
		if root.Kind != yaml.SequenceNode {
			return Config{}, fmt.Errorf(`line %d: expected a list, as in "- namespace: infra"`, root.Line)
		}
		if c.Resources == nil {
			c.Resources = map[Ref]bool{}
		}
		for _, entry := range root.Content {
			ref, err := parseEntry(followAlias(entry), runtimeNamespace)
			if err != nil {
				return Config{}, fmt.Errorf("line %d: %w", entry.Line, err)
			}
			c.Resources[ref] = true
			if c.Warning == "" {
				c.Warning = describeForgottenValue(followAlias(entry), ref)
			}
		}
	}
}

// parseEntry refuses a key that it does not know. If it skipped a misspelt "name", the entry would
// stand for a whole namespace.
func parseEntry(entry *yaml.Node, runtimeNamespace string) (Ref, error) {
	if entry.Kind != yaml.MappingNode {
		return Ref{}, errors.New(`expected an entry with "namespace", "name" or both`)
	}
	var ref Ref
	unset := map[string]*string{"namespace": &ref.Namespace, "name": &ref.Name}
	for i := 0; i+1 < len(entry.Content); i += 2 {
		key := strings.ToLower(entry.Content[i].Value)
		value := followAlias(entry.Content[i+1])
		switch {
		case unset[key] == nil:
			return Ref{}, fmt.Errorf(`the key %.64q is unknown or repeated; an entry has one "namespace" and one "name"`, entry.Content[i].Value)
		case value.Kind != yaml.ScalarNode:
			return Ref{}, fmt.Errorf("%q must be a single value", key)
		case value.Tag != "!!null":
			*unset[key] = trim(value.Value)
		}
		delete(unset, key)
	}
	ref.Namespace = cmp.Or(ref.Namespace, runtimeNamespace)
	return ref, ref.Validate()
}

// describeForgottenValue describes the first key that has nothing after it, or returns "". An explicit
// null or "" is taken as meant.
func describeForgottenValue(entry *yaml.Node, meaning Ref) string {
	for i := 0; i+1 < len(entry.Content); i += 2 {
		key := entry.Content[i]
		value := followAlias(entry.Content[i+1])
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

// followAlias returns the node that "*name" refers to, and any other node as it is.
func followAlias(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }

// trim removes what editors put around a value: space, line ends and a byte order mark.
func trim(s string) string {
	return strings.TrimFunc(s, func(c rune) bool { return unicode.IsSpace(c) || c == '\uFEFF' })
}
