package jenkinsio

import (
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter/untyped"
)

// status is the part of the resource's status that the user phase reads.
type status struct {
	Applied      []applied `json:"appliedGroovyScripts"`
	Seeds        []string  `json:"createdSeedJobs"`
	Restored     int64     `json:"restoredBackup"`
	Last         int64     `json:"lastBackup"`
	Pending      int64     `json:"pendingBackup"`
	FarewellDone bool      `json:"backupDoneBeforePodDeletion"`
	UserDone     string    `json:"userConfigurationCompletedTime"`
	BaseDone     string    `json:"baseConfigurationCompletedTime"`
}

type applied struct {
	Type   string `json:"configurationType"`
	Source string `json:"source"`
	Name   string `json:"name"`
	Hash   string `json:"hash"`
}

// Records of any other type belong to someone else.
var (
	stepOf = map[string]userconfig.Step{"user-casc": userconfig.StepCasC, "user-groovy": userconfig.StepGroovy, "seed-jobs": userconfig.StepSeeds}
	typeOf = map[userconfig.Step]string{userconfig.StepCasC: "user-casc", userconfig.StepGroovy: "user-groovy", userconfig.StepSeeds: "seed-jobs"}
)

func readStatus(u *unstructured.Unstructured) (*status, error) {
	var s status
	return &s, untyped.Decode(u, "status", &s)
}

func (s *status) shared() userconfig.Status {
	shared := userconfig.Status{
		Seeds: s.Seeds, RestoredBackup: s.Restored, LastBackup: s.Last, PendingBackup: s.Pending, FarewellDone: s.FarewellDone,
	}
	for _, a := range s.Applied {
		if step, ours := stepOf[a.Type]; ours {
			shared.Applied = append(shared.Applied, userconfig.Item{Step: step, Source: a.Source, Name: a.Name, Digest: a.Hash})
		}
	}
	if s.UserDone != "" {
		// The API server allows forms that Go does not read. They still mean done.
		at, _ := time.Parse(time.RFC3339, s.UserDone)
		shared.Completed = time.Unix(max(at.Unix(), 0), 0).UTC()
	}
	return shared
}

// statusPatch returns a merge patch of the fields that differ. As in the original, zero is written as absent.
func statusPatch(u *unstructured.Unstructured, want userconfig.Status) (string, error) {
	s, err := readStatus(u)
	if err != nil {
		return "", err
	}
	has, patch := s.shared(), map[string]any{}
	set := func(field string, same, zero bool, value any) {
		if zero {
			value = nil
		}
		if !same {
			patch[field] = value
		}
	}
	var records []any
	all, _, _ := unstructured.NestedSlice(u.Object, "status", "appliedGroovyScripts") // It was decoded above.
	for i, record := range all {
		if _, ours := stepOf[s.Applied[i].Type]; !ours {
			records = append(records, record)
		}
	}
	for _, item := range want.Applied {
		records = append(records, applied{typeOf[item.Step], item.Source, item.Name, item.Digest})
	}
	set("appliedGroovyScripts", slices.Equal(has.Applied, want.Applied), len(records) == 0, records)
	set("createdSeedJobs", slices.Equal(has.Seeds, want.Seeds), len(want.Seeds) == 0, want.Seeds)
	set("restoredBackup", has.RestoredBackup == want.RestoredBackup, want.RestoredBackup == 0, want.RestoredBackup)
	set("lastBackup", has.LastBackup == want.LastBackup, want.LastBackup == 0, want.LastBackup)
	set("pendingBackup", has.PendingBackup == want.PendingBackup, want.PendingBackup == 0, want.PendingBackup)
	set("backupDoneBeforePodDeletion", has.FarewellDone == want.FarewellDone, !want.FarewellDone, true)
	set("userConfigurationCompletedTime", has.Completed.Equal(want.Completed), want.Completed.IsZero(), want.Completed.Format(time.RFC3339))
	raw, err := json.Marshal(map[string]any{"status": patch})
	return string(raw), err
}
