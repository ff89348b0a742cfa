package userconfig_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/settle/settle/jenkins/userconfig"
)

func machine(t *testing.T, opts userconfig.Options) userconfig.Machine {
	t.Helper()
	m, err := userconfig.New(opts)
	require.NoError(t, err)
	return m
}

func backupOn() userconfig.Backup {
	return userconfig.Backup{Container: "backup", RestoreContainer: "backup", HasBackup: true, HasRestore: true, IntervalSeconds: 3600}
}

func scripts(keys ...string) userconfig.Block {
	files := map[string]string{}
	for _, key := range keys {
		files[key] = "v1"
	}
	return userconfig.Block{ConfigMaps: []userconfig.ConfigMap{{Name: "scripts", Files: files}}}
}

func seed(id string) userconfig.Seed {
	return userconfig.Seed{ID: id, Digest: "v1", RepositoryURL: "https://git.example/jobs", Branch: "main", Targets: "*.groovy"}
}
