package userconfig

import (
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/settle/settle/statemachine"
)

// mountName is the name under which a Secret's mount is recorded. It is the original operator's.
const mountName = "synchronizing-secret.groovy"

// fileAction is a CheckMount or an Apply.
type fileAction interface {
	statemachine.Action
	// item is what the action's success is recorded as.
	item() Item
}

func (a CheckMount) item() Item { return Item{a.Step, a.Secret, mountName, digest(a.Digest)} }

func (a Apply) item() Item {
	return Item{a.Step, a.ConfigMap, a.Key, contentDigest(a.Unescape, a.SecretDigest, a.Digest)}
}

// files lists all the work of StepCasC or StepGroovy, in order.
func (v *view) files(step Step) (files []fileAction) {
	b := v.Observed.block(step)
	pod := v.Observed.Pod.UID
	if b.Secret.Name != "" {
		files = append(files, CheckMount{pod, step, b.Secret.Name, b.Secret.Digest})
	}
	seen := map[string]bool{}
	for _, configMap := range b.ConfigMaps {
		if seen[configMap.Name] {
			continue
		}
		seen[configMap.Name] = true
		for _, key := range slices.Sorted(maps.Keys(configMap.Files)) {
			if isFileOf(step, key) {
				unescape := step == StepCasC && v.reading().decodes(configMap.Escaped[key])
				files = append(files, Apply{pod, step, configMap.Name, key, configMap.Files[key], b.Secret.Digest, unescape})
			}
		}
	}
	return files
}

func isFileOf(step Step, key string) bool {
	extension := path.Ext(key)
	if step == StepGroovy {
		return extension == ".groovy"
	}
	return extension == ".yaml" || extension == ".yml"
}

// nextFile returns the step's first file that is not applied as it is now, or nil.
func (v *view) nextFile(step Step) fileAction {
	upToDate := v.Records.Pod.upToDate()
	for _, file := range v.files(step) {
		if !upToDate[file.item()] {
			return file
		}
	}
	return nil
}

func (v *view) noteFile(item Item, outcome statemachine.Outcome) {
	v.noteAttempt(string(item.Step), item.input(), outcome)
	if outcome.Err == nil {
		v.markApplied(item)
		return
	}
	v.countOwnFailure(string(item.Step), reasonScriptFailed)
}

// grantScriptRetry forgets the failures of scripts and YAML files for each new request.
func (v *view) grantScriptRetry() {
	pod := &v.Records.Pod
	if v.Observed.RetryScripts.isNew(&pod.RetriedScripts) {
		delete(pod.Failures, string(StepCasC))
		delete(pod.Failures, string(StepGroovy))
	}
}

func (v *view) planFiles(step Step) stepPlan {
	next := v.nextFile(step)
	if next == nil {
		return finished("Applied", "")
	}
	// What a script does before it throws is done again at each attempt, so the attempts end.
	failure := v.Records.Pod.Failures[string(step)]
	if failure.Own >= v.ScriptAttempts {
		return blocked(reasonScriptStalled, fmt.Sprintf("%s; after %d attempts, it runs again only when it or the pod changes%s",
			failure.Message, failure.Own, v.Observed.RetryScripts.hint()))
	}
	return v.planAttempt(string(step), next)
}
