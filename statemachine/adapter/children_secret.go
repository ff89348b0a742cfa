package adapter

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/settle/settle/statemachine"
	"github.com/settle/settle/statemachine/children"
	"github.com/settle/settle/statemachine/internal/tree"
)

// fillValues puts the values into a desired Secret. Live is the Secret that exists, or nil.
func (c *Children) fillValues(ctx context.Context, owner client.Object, w children.Write, live client.Object, content tree.Map) error {
	values := w.Literal.Reveal()
	var existing tree.Map
	if live != nil {
		liveContent, err := tree.Of(live)
		if err != nil {
			return err
		}
		existing = tree.At[tree.Map](liveContent, "data")
	}
	for _, fill := range w.Fills {
		isComplete := !slices.ContainsFunc(fill.Keys, func(key string) bool { return existing[key] == nil })
		if isComplete && fill.FromKey == "" {
			for _, key := range fill.Keys {
				tree.Ensure(content, "data")[key] = existing[key]
			}
			continue
		}
		made, err := c.makeValues(ctx, owner, fill)
		if err != nil {
			return err
		}
		for _, key := range fill.Keys {
			value, isMade := made[key]
			if !isMade {
				return misuse("the generator %q has made no value for the key %q", fill.Function, key)
			}
			values[key] = value
		}
	}
	for key, value := range values {
		tree.Ensure(content, "data")[key] = base64.StdEncoding.EncodeToString(value)
	}
	return nil
}

func (c *Children) makeValues(ctx context.Context, owner client.Object, fill children.Fill) (map[string][]byte, error) {
	switch {
	case fill.FromKey != "":
		value, err := c.copyValue(ctx, fill)
		return map[string][]byte{fill.Keys[0]: value}, err
	case fill.Function == "":
		return map[string][]byte{fill.Keys[0]: []byte(rand.Text())}, nil
	case c.Generators[fill.Function] == nil:
		return nil, misuse("there is no generator %q", fill.Function)
	}
	return c.Generators[fill.Function](ctx, owner)
}

// copyValue fails with a conflict unless the source is as the decision saw it.
func (c *Children) copyValue(ctx context.Context, fill children.Fill) ([]byte, error) {
	source := &corev1.Secret{}
	found, err := Get(ctx, c.env.Live, fill.From.Namespace, fill.From.Name, source)
	if err != nil {
		return nil, fmt.Errorf("read the Secret %s: %w", fill.From.Name, err)
	}
	seen, err := children.See(children.Kind{APIVersion: "v1", Kind: "Secret"}, source)
	if err != nil {
		return nil, err
	}
	if !found || seen.Secret().Digest != fill.From.Digest {
		return nil, statemachine.ErrConflict
	}
	return source.Data[fill.FromKey], nil
}
