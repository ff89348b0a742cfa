package children

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
)

// Records lists what has been done for an owner and must not be done again. Store it as JSON, which is a
// stored format, and leave its entries to this package.
type Records = family.Records

// Record returns the records with the outcomes added. A machine that plans children by itself calls it
// from its own Record, stores the result, and sets Observed.Records before it plans.
func Record(stored Records, outcomes []statemachine.Outcome) Records {
	stored = family.Sorted(stored)
	var notes []family.Note
	for _, outcome := range outcomes {
		switch action := outcome.Action.(type) {
		case RunStep:
			if entry, counts := action.entryAfter(stored, outcome); counts {
				notes = append(notes, family.Note{Add: Records{entry}})
			}
		case family.Note:
			if outcome.Err == nil {
				notes = append(notes, action)
			}
		case family.NoteRemote:
			if outcome.Err == nil {
				stored = action.On(stored)
			}
		}
	}
	return family.With(stored, notes...)
}

// record plans the change of a child's entry, if it differs, and reports whether it does. What comes after
// the child waits until the entry is stored.
func (p *planner) record(n *node, entry family.Entry) bool {
	old, isRecorded := family.Find(p.Records, entry.ID)
	if isRecorded && reflect.DeepEqual(&old, &entry) || !isRecorded && !n.hasRoom {
		return false
	}
	note := &p.quietNote
	if n.form == once && !isRecorded {
		note = &p.note
	}
	note.Add = append(note.Add, entry)
	n.set(changing, family.ReasonProgressing, "it is being recorded")
	return true
}

// mustBeRecorded reports whether the child would be made or run again without its record.
func (n *node) mustBeRecorded() bool { return n.form != applied && n.form != outside }

func (n *node) wantsARecord() bool {
	return n.mustBeRecorded() || isJob(n.key) || len(n.keysToRecord()) > 0
}

func (p *planner) idOf(n *node) family.ID {
	if n.form == step {
		return n.runStep().id()
	}
	id := p.Owner.IDOf(n.key)
	if n.form == scheduled {
		id.Type = family.TypeSchedule
	}
	return id
}

// maxRecordBytes leaves a quarter of what an object's annotations may hold to others.
const maxRecordBytes = 192 << 10

// sizeOf bounds the JSON of an entry, as it may grow.
func sizeOf(id family.ID, keys []string, mayFail bool) int {
	const names, outcome, perKey = 80, 90 + longestMessage, len(`"",`)
	size := names + len(id.Kind) + len(id.Namespace) + len(id.Name) + len(id.For)
	if mayFail {
		size += outcome
	}
	for _, key := range keys {
		size += len(key) + perKey
	}
	return size
}

func sizeOfEntry(entry family.Entry) int {
	mayFail := entry.Job != "" || entry.Type == family.TypeSchedule || entry.Outcome != ""
	return sizeOf(entry.ID, entry.Keys, mayFail) + len(entry.Remote.ID) + len(entry.Remote.Info)
}

// shareOutRoom refuses to make what could not be recorded afterwards. A child of Apply goes on unrecorded.
func (p *planner) shareOutRoom() {
	p.keepsRecords = p.KeepsRecords || len(p.Records) > 0 || slices.ContainsFunc(p.nodes, (*node).mustBeRecorded)
	if !p.keepsRecords {
		return
	}
	p.room = maxRecordBytes
	for _, entry := range p.Records {
		p.room -= sizeOfEntry(entry)
	}
	for _, n := range p.nodes {
		if !n.wantsARecord() {
			continue
		}
		id := p.idOf(n)
		if _, isRecorded := family.Find(p.Records, id); isRecorded {
			continue
		}
		size := sizeOf(id, n.describedKeys(), isJob(n.key) || n.form == scheduled || n.form == step && n.optional)
		n.hasRoom = p.takeRoom(size)
		if !n.hasRoom && n.mustBeRecorded() {
			p.reject(n, fmt.Errorf("the records of Once, Step and Every would pass their limit of %d bytes", maxRecordBytes))
		}
	}
}

// takeRoom reports whether the records have room for so many more bytes. To make room, it drops the entries
// that are kept only in case their child is listed again.
func (p *planner) takeRoom(size int) bool {
	for ; p.room < size && p.searched < len(p.Records); p.searched++ {
		if entry := p.Records[p.searched]; p.invalid == nil && p.fateOf(entry) == spare {
			p.quietNote.Drop = append(p.quietNote.Drop, entry)
			p.room += sizeOfEntry(entry)
		}
	}
	if p.room < size {
		return false
	}
	p.room -= size
	return true
}

// fate says what becomes of an entry.
type fate uint8

const (
	needed fate = iota
	// spare stays until its room is needed.
	spare
	obsolete
)

func (p *planner) fateOf(entry family.Entry) fate {
	if entry.Type == family.TypeStep && p.steps[entry.ID] == nil {
		return obsolete
	}
	if entry.Type != family.TypeChild && entry.Type != family.TypeSchedule {
		return needed
	}
	key, isServed := p.Owner.KeyOf(entry.ID, p.Kinds)
	n := p.byKey[key]
	live := p.live[key]
	switch {
	case !isServed:
		return spare
	case entry.Type == family.TypeSchedule && (n == nil || n.form != scheduled):
		// Without it, a schedule that comes back would repeat its last firing.
		return spare
	case n != nil && n.wantsARecord():
		return needed
	case n != nil:
		return obsolete
	case live == nil && entry.Lasting:
		return spare
	case live == nil || p.isPrunable(live):
		return obsolete
	}
	return needed
}

// forget drops the records that are of no more use. That of a child that is kept stays with it.
func (p *planner) forget() {
	if p.invalid != nil {
		return
	}
	for _, entry := range p.Records {
		switch {
		case p.fateOf(entry) != obsolete:
		case entry.Applied:
			p.quietNote.Drop = append(p.quietNote.Drop, entry)
		default:
			p.note.Drop = append(p.note.Drop, entry)
		}
	}
}
