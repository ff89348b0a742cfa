package automation

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

const (
	// maxJobBytes keeps a job well inside the 1.5 MiB that etcd accepts by default.
	maxJobBytes = 1 << 20
	// reservedBytes is room for the finalizer, and for the UID, version and times that a server adds.
	reservedBytes = 512

	violationsKey = "policy_violations"
	null          = "null"
)

// setVariables puts the context on top of the user's variables, with as much of its records as fits.
// It says what it has left out, if anything.
func (j *AnsibleJob) setVariables(user map[string]json.RawMessage, c variables) (omitted string, _ error) {
	vars := map[string]json.RawMessage{}
	maps.Copy(vars, user)

	// First build the job without the records, to learn how much room is left for them.
	records := c.PolicyViolations
	c.PolicyViolations = nil
	// A playbook gets these two as empty lists, never as null.
	c.TargetClusters = append([]string{}, c.TargetClusters...)
	c.PolicySets = append([]string{}, c.PolicySets...)
	if err := json.Unmarshal(encode(c), &vars); err != nil {
		return "", err
	}
	j.Spec.ExtraVars = encode(vars)
	size := len(encode(j)) + reservedBytes
	if size > maxJobBytes {
		return "", fmt.Errorf("spec.automationDef.extra_vars and the target clusters alone take more than the %d bytes that a job may have", maxJobBytes)
	}

	clusters := slices.Sorted(maps.Keys(records))
	room := maxJobBytes - size + len(null) // the records take the place of a null
	object, kept := encodeRecords(clusters, records, room)
	if kept < len(clusters) {
		object, kept = encodeRecords(clusters, newestOnly(records), room)
		omitted = fmt.Sprintf("each history has only its newest item and %d records of policy_violations were dropped", len(clusters)-kept)
	}
	if kept > 0 {
		vars[violationsKey] = object
		j.Spec.ExtraVars = encode(vars)
	}
	return omitted, nil
}

// encodeRecords returns a JSON object of as many of the first clusters' records as fit in room bytes.
func encodeRecords(clusters []string, records map[string]violation, room int) (object []byte, kept int) {
	separator := byte('{')
	for _, cluster := range clusters {
		key := encode(cluster)
		value := encode(records[cluster])
		if len(object)+len(key)+len(value)+len(",:}") > room {
			break
		}
		object = append(object, separator)
		object = append(object, key...)
		object = append(object, ':')
		object = append(object, value...)
		separator = ','
		kept++
	}
	return append(object, '}'), kept
}

// newestOnly returns the records with each history cut to its newest item.
func newestOnly(records map[string]violation) map[string]violation {
	short := make(map[string]violation, len(records))
	for cluster, v := range records {
		v.Details = slices.Clone(v.Details)
		for i, d := range v.Details {
			if len(d.History) > 1 {
				v.Details[i].History = d.History[:1]
			}
		}
		short[cluster] = v
	}
	return short
}

// encode is for values made of strings, integers and JSON that has been checked, which cannot fail.
func encode(v any) []byte {
	raw, _ := json.Marshal(v)
	return raw
}
