package tofu

import "slices"

// ParseConfig returns the ConfigMap's Secret and its sorted resources, each as "namespace/name".
func ParseConfig(data map[string]string) (secret string, resources []string, err error) {
	c, err := parseConfig(data, "flux-system")
	for ref := range c.resources {
		resources = append(resources, ref.String())
	}
	slices.Sort(resources)
	return c.secret.String(), resources, err
}
