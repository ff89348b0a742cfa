package executor

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/internal/family"
	"github.com/settle/settle/statemachine/internal/tree"
)

// mustBeAbsent is a version that no object has. An apply with it creates an absent object, and is a
// conflict for one that exists.
const mustBeAbsent = "1"

func (r *request) write(action family.Write) error {
	c := r.child
	if action.Version == "" {
		// An observation lists only the owner's children. The next one also looks up this name.
		other, err := c.kind.get(r.ctx, r.mgr.GetCache(), r.key)
		if err == nil && other != nil && other.GetUID() != c.goneUID {
			return fmt.Errorf("the name is in use: %w", statemachine.ErrConflict)
		}
	}
	this := attempt{key: r.key, id: action.ID, drift: action.Drift, isOptional: action.Optional}
	before := c.present()
	w := &writing{request: r, Write: action, content: tree.Clone(action.Object)}
	reply, err := w.send()
	if err != nil {
		return r.noteFailure(&c.writes, this, err)
	}
	c.takeReply(reply)
	c.applied = action.ID
	c.appliedStamp = stampOf(reply)
	if err := c.see(reply); err != nil {
		return err
	}
	if field := action.Unmet(c.view); field != "" {
		message := "the server accepts the write, and " + field + " is still not as desired"
		c.writes.setBack(this, reply, r.Now(), retryRefused, family.ReasonNotConverging, message)
		return errors.New(message)
	}
	c.writes.noteSuccess(this, before, r.Now())
	return nil
}

// writing is a Write under way. Its Version follows each request that changes the child.
type writing struct {
	*request
	family.Write
	// content is the description, with a Secret's values once they are filled in.
	content tree.Map
}

func (w *writing) send() (client.Object, error) {
	if err := w.confirmOwnerIfReferred(tree.At[tree.Map](w.content, "metadata")); err != nil {
		return nil, err
	}
	var live client.Object
	if w.Version != "" && (w.TakeOver || slices.ContainsFunc(w.Fills, family.Fill.IsGenerated)) {
		var err error
		live, err = w.readLive(w.blank(), w.Version)
		if err != nil {
			return nil, err
		}
	}
	if err := w.fillValues(live); err != nil {
		return nil, err
	}
	if w.OnlyAdd {
		return w.mergePatch(w.content, w.Version, family.MarksManager(w.Name))
	}
	if w.TakeOver {
		if err := w.takeOverFields(live); err != nil {
			return nil, fmt.Errorf("take over its fields: %w", err)
		}
	}

	reply, err := w.apply()
	switch {
	case hasRepeatedKeys(err):
		return w.writeWithoutApply()
	case w.Recreate && isImmutable(err):
		// The child is about to be deleted, and an update is not checked as a new object is.
		return nil, cmp.Or(w.refusalOfCreate(), err)
	case w.mayBeInTheWay(err):
		reply, err = w.makeWayAndApply(err)
	}
	if err != nil {
		return nil, err
	}
	return w.tidyFields(reply)
}

func (w *writing) apply() (client.Object, error) {
	content := tree.Clone(w.content)
	metadata := tree.Ensure(content, "metadata")
	metadata["resourceVersion"] = mustBeAbsent
	if w.Version != "" {
		metadata["resourceVersion"] = w.Version
		// Without the UID, the apply would create an object that has gone.
		metadata["uid"] = string(w.UID)
	}
	raw, err := json.Marshal(content)
	if err != nil {
		return nil, err
	}
	reply := w.blank()
	err = w.Client.Patch(w.ctx, reply, client.RawPatch(types.ApplyPatchType, raw), client.FieldOwner(family.FieldManager(w.Name)), client.ForceOwnership)
	if err != nil {
		return nil, err
	}
	w.follow(reply)
	return reply, nil
}

// follow locks the next request on the reply to this one.
func (w *writing) follow(reply client.Object) {
	w.Version = reply.GetResourceVersion()
	w.UID = reply.GetUID()
}

// refusalOfCreate returns nil if only the child that exists is in the way of a new one.
func (w *writing) refusalOfCreate() error {
	err := w.Client.Create(w.ctx, &unstructured.Unstructured{Object: tree.Clone(w.content)}, client.DryRunAll)
	if apierrors.IsAlreadyExists(err) || apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota") {
		return nil
	}
	return err
}
