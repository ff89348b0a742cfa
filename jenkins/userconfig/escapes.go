package userconfig

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/settle/settle/conditions"
)

// The original operator pastes a seed's fields and each YAML file into a Groovy string, so Groovy decodes their
// backslashes: its users write \n for a new line and \\ for a backslash. This machine can also pass text on as it is.
// The wrong reading can do harm. Job DSL deletes every generated job if its targets match no script.
//
// So each resource has a reading, which is settled when the machine first sees it:
//
//	the text                   readOriginal    not known      readLiteral
//	escapedSurely              decoded         decoded        as it is
//	escapedPerhaps             decoded         refused        as it is
//	escapedInPart              refused         as it is       as it is
//	escapedCode                refused         refused        as it is

// reading says how a resource's backslashes are read.
type reading string

// The readings.
const (
	readOriginal reading = "original"
	readLiteral  reading = "literal"
	// readingUnknown is that of a resource that gave no sign of either.
	readingUnknown reading = "unknown"
)

// Escapes holds the user's choice of a reading.
type Escapes struct {
	// Choice is "original", "literal" or empty. It overrules the reading in the records.
	Choice string `json:"choice,omitempty"`
	// Annotation is where the host reads Choice. The message of a refusal names it.
	Annotation string `json:"annotation,omitempty"`
}

// Escaped describes a text that the original operator would read differently. The zero value is any other text.
// A host gets it from [UnescapeFile] or [UnescapeSeed], and passes it on.
type Escaped struct {
	Form escapeForm `json:"form,omitempty"`
	// Field names a seed's field, and is empty for a file.
	Field string `json:"field,omitempty"`
}

// escapeForm says which readings a text allows.
type escapeForm string

// The forms.
const (
	// escapedSurely makes sense only when it is decoded.
	escapedSurely escapeForm = "surely"
	// escapedPerhaps makes sense either way.
	escapedPerhaps escapeForm = "perhaps"
	// escapedInPart has escapes, but also something that Groovy would not have compiled.
	escapedInPart escapeForm = "inPart"
	// escapedCode holds a Groovy expression, which the original operator would have run.
	escapedCode escapeForm = "code"
)

// reading returns the one that is in force.
func (v *view) reading() reading {
	escapes := v.Observed.Escapes
	switch {
	case escapes == nil:
		return readLiteral
	case escapes.Choice != "":
		return reading(escapes.Choice)
	case v.Records.Escapes == "":
		return readingUnknown
	}
	return v.Records.Escapes
}

func (r reading) decodes(text Escaped) bool {
	return text.Form == escapedSurely && r != readLiteral || text.Form == escapedPerhaps && r == readOriginal
}

// objection returns why the text cannot be applied and what to do, as the end of a sentence, or "" if it can.
func (r reading) objection(text Escaped, annotation string) string {
	setIt := "set the annotation " + annotation + " to "
	switch {
	case r == readLiteral:
		return ""
	case text.Form == escapedCode:
		return "holds Groovy code, which only the original operator runs: write its value, or " + setIt + `"literal"`
	case text.Form == escapedInPart && r == readOriginal:
		return "mixes the original operator's escapes with text that it cannot read: correct it, or " + setIt + `"literal"`
	case text.Form == escapedPerhaps && r != readOriginal:
		return "has backslashes that the original operator would decode: " + setIt + `"original" for that, or to "literal" to keep them`
	}
	return ""
}

// escapedText is a file or a seed that has escapes.
type escapedText struct {
	Escaped
	// name is for messages.
	name string
	// literal and decoded are the items that the two readings would be recorded as.
	literal, decoded Item
}

func (o *Observed) escapedTexts() (texts []escapedText) {
	for _, configMap := range o.CasC.ConfigMaps {
		for _, key := range slices.Sorted(maps.Keys(configMap.Escaped)) {
			if !isFileOf(StepCasC, key) {
				continue
			}
			apply := Apply{Step: StepCasC, ConfigMap: configMap.Name, Key: key, Digest: configMap.Files[key], SecretDigest: o.CasC.Secret.Digest}
			text := escapedText{Escaped: configMap.Escaped[key], literal: apply.item()}
			text.name = fmt.Sprintf("configurationAsCode: %q of ConfigMap %q", key, configMap.Name)
			apply.Unescape = true
			text.decoded = apply.item()
			texts = append(texts, text)
		}
	}
	for i := range o.Seeds {
		seed := &o.Seeds[i]
		if seed.Escaped.Form != "" {
			name := fmt.Sprintf("seedJobs[%d].%s", i, seed.Escaped.Field)
			texts = append(texts, escapedText{seed.Escaped, name, seed.item(false), seed.item(true)})
		}
	}
	return texts
}

// escapeProblems lists the texts that cannot be applied until the user chooses or corrects something.
func (v *view) escapeProblems() (found problems) {
	escapes := v.Observed.Escapes
	if escapes == nil {
		return nil
	}
	if !slices.Contains([]reading{"", readOriginal, readLiteral}, reading(escapes.Choice)) {
		found.add(`the annotation %s is %.40q, and must be "original" or "literal"`, escapes.Annotation, escapes.Choice)
		return found
	}
	for _, text := range v.Observed.escapedTexts() {
		objection := v.reading().objection(text.Escaped, escapes.Annotation)
		found.addIf(objection != "", "%s %s", text.name, objection)
	}
	return found
}

// ownDigest matches the digests of this machine. The original operator's are in base64, and longer.
var ownDigest = regexp.MustCompile(`^[0-9a-f]{32}$`)

// settleReading records the resource's reading, from who has applied its items and how. A takeover always records one.
// Records without one are from a release that took all text literally, and get theirs when it first matters.
func (v *view) settleReading() {
	if v.Observed.Escapes == nil || !v.Records.Started || v.Records.Escapes != "" {
		return
	}
	texts := v.Observed.escapedTexts()
	isTakeover := !v.Stored.Started
	if len(texts) == 0 && !isTakeover {
		return
	}
	applied := v.Observed.Status.Applied
	if !isTakeover {
		applied = v.Records.Pod.appliedItems()
	}
	byOriginal := false
	literally := false
	has := make(map[Item]bool, len(applied))
	for _, item := range applied {
		has[item] = true
		byOriginal = byOriginal || !ownDigest.MatchString(item.Digest)
	}
	for _, text := range texts {
		byOriginal = byOriginal || has[text.decoded]
		literally = literally || has[text.literal]
	}
	valid, _ := conditions.Get(v.Conditions, conditionValid)
	neverApplied := valid.Status == metav1.ConditionFalse && len(applied) == 0
	switch {
	case byOriginal && !literally:
		v.Records.Escapes = readOriginal
	case byOriginal, !literally && (isTakeover || neverApplied):
		v.Records.Escapes = readingUnknown
	default:
		v.Records.Escapes = readLiteral
	}
}
