package main

import (
	"flag"
	"io"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/terraform/branchplan"
)

func parseBranchPlanFlags(args ...string) (branchPlanFlags, error) {
	var f branchPlanFlags
	set := flag.NewFlagSet("operator", flag.ContinueOnError)
	set.SetOutput(io.Discard)
	f.define(set)
	err := set.Parse(args)
	return f, err
}

func TestThePollingConfigMapIsANamespaceAndAName(t *testing.T) {
	for value, want := range map[string]branchplan.Ref{"": {}, "mine": {Name: "mine"}, " ci/mine ": {Namespace: "ci", Name: "mine"}} {
		f, err := parseBranchPlanFlags("--polling-configmap=" + value)
		require.NoError(t, err)
		require.Equal(t, want, f.configMap)
	}
}

func TestAMistypedFlagDoesNotWidenWhatIsPlanned(t *testing.T) {
	for arg, want := range map[string]string{
		"--polling-configmap=ci/":   "NAMESPACE/NAME",
		"--polling-configmap=/mine": "NAMESPACE/NAME",
		"--allowed-namespaces= , ":  "names no namespace",
	} {
		_, err := parseBranchPlanFlags(arg)
		require.ErrorContains(t, err, want)
	}
}
