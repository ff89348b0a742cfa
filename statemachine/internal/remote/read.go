package remote

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine/internal/family"
)

// login is the content of a Secret. The zero value is that of a driver that needs none.
type login struct {
	// name is that of the Secret which the spec names, or has named.
	name   string
	values map[string][]byte
	// digest never leaves the process.
	digest string
	isKept bool
}

func digestOf(values map[string][]byte) string {
	if len(values) == 0 {
		return ""
	}
	raw, _ := json.Marshal(values) // Bytes always encode.
	sum := sha256.Sum256(raw)
	return string(sum[:])
}

// question is all that goes into a reading.
type question struct {
	basis   basis
	tag, id string
	// logins holds the one that the spec names, the kept one, or both in that order.
	logins []login
	secret map[string][]byte
}

// basis changes when a person changes something that may change an answer.
type basis struct {
	generation            int64
	adopt, logins, secret string
	precedesDelete        bool
}

// answer is the result of a reading.
type answer struct {
	family.Reading
	question question
	// login is the one that has led to the answer.
	login login
	// arrived is when it came, and usedAt when its first pass ended.
	arrived, usedAt time.Time
	use             use
	// pausedUntil is set if the API has asked for a pause.
	pausedUntil time.Time
}

// use says whether a pass has decided on an answer.
type use uint8

const (
	unused use = iota
	inUse
	used
)

const (
	// longestWait is how long an answer may wait for its pass.
	longestWait = 30 * time.Second
	// echoTime is how long after that pass it also serves later ones. Those are usually woken by the first one's own writes.
	echoTime = time.Second
)

// serves reports whether the answer, which may be nil, is fresh and fits the question.
func (a *answer) serves(q question, now time.Time) bool {
	if a == nil || a.question.basis != q.basis {
		return false
	}
	if a.Sight == family.Throttled {
		return now.Before(a.pausedUntil)
	}
	if now.Sub(a.arrived) >= longestWait || a.use == used && now.Sub(a.usedAt) >= echoTime {
		return false
	}
	// A reading that has found nothing by an id has tried the tag too.
	hasFoundIt := slices.ContainsFunc(a.Found, func(found family.Resource) bool { return found.ID == q.id })
	return a.question.id == q.id || hasFoundIt || q.id == "" && len(a.Found) == 0
}

// secrets lists all the values that a driver's error might quote.
func (m *memory) secrets(q question) (all []map[string][]byte) {
	for _, l := range q.logins {
		all = append(all, l.values)
	}
	for _, found := range m.lastFound {
		all = append(all, family.ValuesOf(found))
	}
	return append(all, q.secret)
}

// startReading needs the lock.
func (k *Keeper) startReading(d *Driver, owner client.Object, m *memory, q question) {
	r := reading{Keeper: k, driver: d, owner: owner.DeepCopyObject().(client.Object), question: q, secrets: m.secrets(q)}
	k.startCall(owner, m, func(ctx context.Context) func() {
		next := r.run(ctx)
		return func() { m.takeAnswer(next) }
	})
}

func (m *memory) takeAnswer(next *answer) {
	last := m.answer
	isRepeat := last != nil && last.Sight == next.Sight && last.question.basis == next.question.basis
	if !isRepeat {
		m.readings = family.Streak{}
	}
	m.readings = m.readings.After(next.Trouble)
	next.Trouble = m.readings.Trouble
	m.answer = next
	if len(next.Found) > 0 {
		m.lastFound = next.Found
	}
	if m.lastWrite.hasTakenEffect(next) {
		m.lastWrite = nil
	}
}

// reading is one question under way.
type reading struct {
	*Keeper
	driver   *Driver
	owner    client.Object
	question question
	secrets  []map[string][]byte
}

// run prefers the login that the spec names. But that may be for another account, where nothing of ours is found. So
// it proves no absence, unless the kept login has been revoked and the same Secret now holds its successor.
func (r *reading) run(ctx context.Context) *answer {
	logins := r.question.logins
	named := r.askWith(ctx, logins[0])
	if len(logins) == 1 || r.hasOurs(named.Found) {
		return named
	}
	kept := r.askWith(ctx, logins[1])
	wasRotated := kept.Sight == family.Denied && logins[0].name == logins[1].name
	if wasRotated && named.Sight == family.Read {
		return named
	}
	return kept
}

func (r *reading) hasOurs(all []family.Resource) bool {
	return slices.ContainsFunc(all, func(found family.Resource) bool { return r.driver.Create == nil || found.Tag == r.question.tag })
}

// askWith looks for the known id, then for the tag, and then for the id to adopt, until it has found ours. Before a delete
// it looks for the tag in any case: a clone of the resource may bear that too, and must not be deleted after it.
func (r *reading) askWith(ctx context.Context, l login) *answer {
	q := r.question
	ids := slices.Compact([]string{q.id, ""})
	if q.basis.adopt != "" && q.basis.adopt != q.id {
		ids = append(ids, q.basis.adopt)
	}
	a := &answer{question: q, login: l}
	a.ByKeptLogin = l.isKept
	a.AskedTag = q.basis.precedesDelete
	var ended result
	for _, id := range ids {
		ended = r.ask(ctx, a, id)
		if ended.sight != family.Read || r.hasOurs(a.Found) && !a.AskedTag {
			break
		}
	}
	if ended.sight != family.Read {
		a.Found = nil
	}
	a.Sight = ended.sight
	a.Trouble = ended.trouble
	a.arrived = r.Now()
	a.pausedUntil = a.arrived.Add(ended.pause)
	return a
}

// ask makes one call, and adds what is new among its results to the answer.
func (r *reading) ask(ctx context.Context, a *answer, id string) result {
	call := Call{Object: r.owner, ID: id, Tag: r.question.tag, Login: clone(a.login.values), Secret: clone(r.question.secret)}
	return r.limits.read(ctx, groupOf(r.driver, r.owner, a.login), r.Now, func() result {
		if a.At.IsZero() {
			a.At = r.Now().Truncate(time.Second).UTC()
		}
		return r.driver.attempt(ctx, r.secrets, func(ctx context.Context) error {
			found, err := r.get(ctx, call)
			isKnown := func(next family.Resource) bool {
				return slices.ContainsFunc(a.Found, func(known family.Resource) bool { return known.ID == next.ID })
			}
			a.Found = append(a.Found, slices.DeleteFunc(found, isKnown)...)
			return err
		})
	})
}

// clone keeps a driver from changing the cache's Secret.
func clone(values map[string][]byte) map[string][]byte { return family.NewLiteral(values).Reveal() }

// The limits on what a driver returns, which the owner's records must hold.
const (
	longestID   = 2 << 10
	longestInfo = 8 << 10
)

// get returns nothing beside an error.
func (r *reading) get(ctx context.Context, call Call) (resources []family.Resource, _ error) {
	all, err := r.driver.Get(ctx, call)
	if err != nil {
		return nil, err
	}
	for _, found := range all {
		resource, err := resourceOf(found)
		if err == nil && r.driver.Create != nil {
			err = checkID("Get", found.ID)
		}
		if err != nil {
			return nil, err
		}
		resources = append(resources, resource)
	}
	if r.driver.Create != nil {
		return resources, nil
	}
	if len(resources) > 1 {
		return nil, fault{"its driver has no Create, so its Get must return one result"}
	}
	for i := range resources {
		resources[i].ID = ""
	}
	return resources, nil
}

func checkID(function, id string) error {
	if id == "" || len(id) > longestID {
		return fault{fmt.Sprintf("its driver's %s has returned an id of %d bytes, and it must have from 1 to %d", function, len(id), longestID)}
	}
	return nil
}

func resourceOf(found Found) (resource family.Resource, err error) {
	resource = family.Resource{ID: found.ID, Tag: found.Tag, Busy: found.Busy, Keys: slices.Sorted(maps.Keys(found.Values))}
	resource.Spec, err = family.SpecOf(found.Spec)
	if err == nil && found.Info != nil {
		resource.Info, err = json.Marshal(found.Info)
	}
	if err != nil {
		return resource, fault{"its driver's Get has returned what JSON cannot hold: " + err.Error()}
	}
	if len(resource.Info) > longestInfo {
		return resource, fault{fmt.Sprintf("its driver's Get has returned %d bytes of Info, and the limit is %d", len(resource.Info), longestInfo)}
	}
	values := map[string][]byte{}
	for key, value := range found.Values {
		values[key] = []byte(value)
	}
	family.SetValues(&resource, values)
	return resource, nil
}
