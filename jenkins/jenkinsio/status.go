package jenkinsio

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/settle/settle/jenkins/userconfig"
	"github.com/settle/settle/statemachine/adapter"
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

// These translate applied.Type. Entries of any other type belong to someone else, such as the base phase, and are kept.
var (
	stepOf = map[string]userconfig.Step{"user-casc": userconfig.StepCasC, "user-groovy": userconfig.StepGroovy, "seed-jobs": userconfig.StepSeeds}
	typeOf = map[userconfig.Step]string{userconfig.StepCasC: "user-casc", userconfig.StepGroovy: "user-groovy", userconfig.StepSeeds: "seed-jobs"}
)

// spoiledType is that of the entry whose hash lists the spoiled backups, as JSON. The CRD has no other field in the
// status for them, and the original operator keeps an entry whose type it does not know.
const spoiledType = "settle-spoiled"

func readStatus(jenkins *unstructured.Unstructured) (*status, error) {
	var s status
	return &s, untyped.Decode(jenkins, "status", &s)
}

func (s *status) shared() userconfig.Status {
	shared := userconfig.Status{
		Seeds: s.Seeds, RestoredBackup: s.Restored, LastBackup: s.Last, PendingBackup: s.Pending, FarewellDone: s.FarewellDone,
	}
	for _, a := range s.Applied {
		if step, ours := stepOf[a.Type]; ours {
			shared.Applied = append(shared.Applied, userconfig.Item{Step: step, Source: a.Source, Name: a.Name, Digest: a.Hash})
		}
		if a.Type == spoiledType {
			_ = json.Unmarshal([]byte(a.Hash), &shared.Spoiled) // It is only a copy, so a damaged one is replaced.
		}
	}
	if s.UserDone != "" {
		// The API server allows forms that Go does not read. They still mean done.
		at, _ := time.Parse(time.RFC3339, s.UserDone)
		shared.Completed = time.Unix(max(at.Unix(), 0), 0).UTC()
	}
	return shared
}

// publish patches the fields that differ. As in the original operator, a zero value is written as an absent field.
func publish(ctx context.Context, on *adapter.Target[*unstructured.Unstructured], want userconfig.Status) error {
	status, err := readStatus(on.Object)
	if err != nil {
		return err
	}
	var entries []any
	for i, entry := range untyped.Field[[]any](on.Object, "status", "appliedGroovyScripts") {
		_, isItem := stepOf[status.Applied[i].Type]
		if !isItem && status.Applied[i].Type != spoiledType {
			entries = append(entries, entry)
		}
	}
	for _, item := range want.Applied {
		entries = append(entries, applied{typeOf[item.Step], item.Source, item.Name, item.Digest})
	}
	if len(want.Spoiled) > 0 {
		list, _ := json.Marshal(want.Spoiled) // Numbers always encode.
		entries = append(entries, applied{spoiledType, "backups", "spoiled", string(list)})
	}
	patch := map[string]any{}
	set := func(field string, same, zero bool, value any) {
		if zero {
			value = nil
		}
		if !same {
			patch[field] = value
		}
	}
	has := status.shared()
	sameEntries := slices.Equal(has.Applied, want.Applied) && slices.Equal(has.Spoiled, want.Spoiled)
	set("appliedGroovyScripts", sameEntries, len(entries) == 0, entries)
	set("createdSeedJobs", slices.Equal(has.Seeds, want.Seeds), len(want.Seeds) == 0, want.Seeds)
	set("restoredBackup", has.RestoredBackup == want.RestoredBackup, want.RestoredBackup == 0, want.RestoredBackup)
	set("lastBackup", has.LastBackup == want.LastBackup, want.LastBackup == 0, want.LastBackup)
	set("pendingBackup", has.PendingBackup == want.PendingBackup, want.PendingBackup == 0, want.PendingBackup)
	set("backupDoneBeforePodDeletion", has.FarewellDone == want.FarewellDone, !want.FarewellDone, true)
	set("userConfigurationCompletedTime", has.Completed.Equal(want.Completed), want.Completed.IsZero(), want.Completed.Format(time.RFC3339))
	return on.PatchStatus(ctx, nil, patch)
}
