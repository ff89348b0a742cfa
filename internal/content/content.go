// Package content digests any Go value by what it holds, unexported fields included.
package content

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"reflect"
	"slices"
	"time"
)

// Digest is equal for two values that are deeply equal, and for times that are the same instant.
type Digest [16]byte

// Of digests v. Functions and channels count by address, and so do pointers of the opaque type.
func Of(v any, opaque reflect.Type) Digest {
	return (&encoder{opaque: opaque}).digest(v)
}

// WithSpare digests v together with the spare capacity of its slices, where a careless append lands.
func WithSpare(v any) Digest { return (&encoder{spare: true}).digest(v) }

func (e *encoder) digest(v any) Digest {
	sum := sha256.Sum256(e.append(make([]byte, 0, 1024), reflect.ValueOf(&v).Elem()))
	return Digest(sum[:])
}

type encoder struct {
	opaque reflect.Type
	spare  bool
	path   []uintptr // the pointers being followed, to end cycles
}

var locationType = reflect.TypeFor[*time.Location]()

func (e *encoder) append(b []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.Bool:
		if v.Bool() {
			return append(b, 1)
		}
		return append(b, 0)
	case reflect.String:
		return append(binary.AppendUvarint(b, uint64(v.Len())), v.String()...)
	case reflect.Struct:
		for i := range v.NumField() {
			b = e.append(b, v.Field(i))
		}
		return b
	case reflect.Slice, reflect.Array:
		b = binary.AppendUvarint(b, uint64(v.Len()))
		if e.spare && v.Kind() == reflect.Slice {
			v = v.Slice(0, v.Cap())
		}
		for i := range v.Len() {
			b = e.append(b, v.Index(i))
		}
		return b
	case reflect.Map:
		entries := make([][]byte, 0, v.Len())
		for it := v.MapRange(); it.Next(); {
			entries = append(entries, e.append(e.append(nil, it.Key()), it.Value()))
		}
		slices.SortFunc(entries, bytes.Compare)
		return append(binary.AppendUvarint(b, uint64(v.Len())), bytes.Join(entries, nil)...)
	case reflect.Interface:
		if v.IsNil() {
			return append(b, 0)
		}
		t := v.Elem().Type()
		return e.append(append(append(append(append(b, 1), t.PkgPath()...), t.String()...), 0), v.Elem())
	case reflect.Pointer:
		return e.appendPointer(b, v)
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return binary.AppendUvarint(b, uint64(v.Pointer()))
	}
	switch {
	case v.CanInt():
		return binary.AppendVarint(b, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(b, v.Uint())
	case v.CanFloat():
		return binary.AppendUvarint(b, math.Float64bits(v.Float()))
	}
	return binary.AppendUvarint(binary.AppendUvarint(b, math.Float64bits(real(v.Complex()))), math.Float64bits(imag(v.Complex())))
}

func (e *encoder) appendPointer(b []byte, v reflect.Value) []byte {
	switch {
	case v.IsNil() || v.Type() == locationType:
		return append(b, 0)
	case v.Type() == e.opaque:
		return binary.AppendUvarint(append(b, 1), uint64(v.Pointer()))
	}
	// A struct and its first field share an address, so only a third visit is surely a cycle.
	if first := slices.Index(e.path, v.Pointer()); first >= 0 && slices.Contains(e.path[first+1:], v.Pointer()) {
		return binary.AppendUvarint(append(b, 2), uint64(first))
	}
	e.path = append(e.path, v.Pointer())
	b = e.append(append(b, 3), v.Elem())
	e.path = e.path[:len(e.path)-1]
	return b
}
