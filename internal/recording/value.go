package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/settle/settle/statemachine"
)

// Value is a Go value together with the name of its type. Nil is a nil interface.
type Value struct {
	Type string `json:"type"`
	// Value is the JSON of all but the parts below.
	Value json.RawMessage `json:"value,omitempty"`
	// Fields holds a struct's fields of interface type, and Items the actions of a Try.
	Fields map[string]*Value `json:"fields,omitempty"`
	Items  []*Value          `json:"items,omitempty"`
}

func encode(v any) (out *Value, err error) {
	if v == nil {
		return nil, nil
	}
	out = &Value{Type: reflect.TypeOf(v).String()}
	if group, ok := v.(statemachine.Try); ok {
		d, err := EncodeDecision(statemachine.Decision{Actions: group})
		out.Items = d.Actions
		return out, err
	}
	rest := reflect.New(reflect.TypeOf(v)).Elem()
	rest.Set(reflect.ValueOf(withoutSecret(v)))
	for i := 0; rest.Kind() == reflect.Struct && i < rest.NumField(); i++ {
		f := rest.Field(i)
		if f.Kind() != reflect.Interface || f.IsNil() || !f.CanSet() {
			continue
		}
		if merge := rest.FieldByName("Merge"); isSecret(f.Interface()) && merge.Kind() == reflect.String {
			merge.SetString("{}") // an adapter.Patch of a Secret
		}
		if out.Fields == nil {
			out.Fields = map[string]*Value{}
		}
		if out.Fields[rest.Type().Field(i).Name], err = encode(f.Interface()); err != nil {
			return nil, err
		}
		f.SetZero()
	}
	out.Value, err = json.Marshal(rest.Interface())
	return out, err
}

// Types finds a type by the name that a recording gives it.
type Types map[string]reflect.Type

// NewTypes knows the types of the values, and a few basic ones.
func NewTypes(values []any) Types {
	types := Types{}
	for _, v := range append([]any{"", false, 0, int64(0), []string{}, []byte{}, time.Time{}, &unstructured.Unstructured{}}, values...) {
		if t := reflect.TypeOf(v); t != nil {
			types[t.String()] = t
		}
	}
	return types
}

func (t Types) action(v *Value) (statemachine.Action, error) {
	decoded, err := t.decode(v)
	if err != nil {
		return nil, fmt.Errorf("action: %w", err)
	}
	action, ok := decoded.(statemachine.Action)
	if !ok {
		return nil, errors.New("action: missing, or of a type that is no action")
	}
	return action, nil
}

func (t Types) decode(v *Value) (any, error) {
	if v == nil {
		return nil, nil
	}
	if v.Type == reflect.TypeFor[statemachine.Try]().String() {
		var group statemachine.Try
		for _, item := range v.Items {
			action, err := t.action(item)
			if err != nil {
				return nil, err
			}
			group = append(group, action)
		}
		return group, nil
	}
	typ, ok := t[v.Type]
	if !ok {
		return nil, fmt.Errorf("unknown type %q: add a value of it to Machine.Types", v.Type)
	}
	out := reflect.New(typ)
	if err := kjson.Unmarshal(v.Value, out.Interface()); err != nil {
		return nil, fmt.Errorf("%s: %w", v.Type, err)
	}
	for name, field := range v.Fields {
		part, err := t.decode(field)
		if err != nil {
			return nil, err
		}
		var f reflect.Value
		if typ.Kind() == reflect.Struct {
			f = out.Elem().FieldByName(name)
		}
		if !f.CanSet() || part == nil || !reflect.TypeOf(part).AssignableTo(f.Type()) {
			return nil, fmt.Errorf("%s has no field %q for a %T", v.Type, name, part)
		}
		f.Set(reflect.ValueOf(part))
	}
	return out.Elem().Interface(), nil
}
