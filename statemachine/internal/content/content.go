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

// Lasting is a digest that another process would also get: functions and channels do not count.
func Lasting(v any) Digest { return (&encoder{noAddresses: true}).digest(v) }

// Sized is [Of], and also estimates the bytes that v takes in memory.
func Sized(v any, opaque reflect.Type) (Digest, int) {
	e := encoder{opaque: opaque}
	digest := e.digest(v)
	return digest, e.size
}

// OfValue is [Of] for a value that may have come from an unexported field.
func OfValue(v reflect.Value) Digest { return (&encoder{}).digestValue(v) }

func (e *encoder) digest(v any) Digest { return e.digestValue(reflect.ValueOf(&v).Elem()) }

func (e *encoder) digestValue(v reflect.Value) Digest {
	sum := sha256.Sum256(e.append(make([]byte, 0, 1024), v))
	return Digest(sum[:])
}

type encoder struct {
	opaque      reflect.Type
	spare       bool
	noAddresses bool
	size        int
	path        []uintptr // the pointers being followed, to end cycles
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
		e.size += v.Len()
		return append(binary.AppendUvarint(b, uint64(v.Len())), v.String()...)
	case reflect.Struct:
		for i := range v.NumField() {
			b = e.append(b, v.Field(i))
		}
		return b
	case reflect.Slice, reflect.Array:
		b = binary.AppendUvarint(b, uint64(v.Len()))
		if v.Kind() == reflect.Slice {
			e.size += v.Len() * itemSize(v.Type().Elem())
		}
		if e.spare && v.Kind() == reflect.Slice {
			v = v.Slice(0, v.Cap())
		}
		for i := range v.Len() {
			b = e.append(b, v.Index(i))
		}
		return b
	case reflect.Map:
		e.size += 2 * v.Len() * (itemSize(v.Type().Key()) + itemSize(v.Type().Elem()))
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
		e.size += int(t.Size())
		b = append(b, 1)
		b = append(b, t.PkgPath()...)
		b = append(b, t.String()...)
		b = append(b, 0)
		return e.append(b, v.Elem())
	case reflect.Pointer:
		return e.appendPointer(b, v)
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		if e.noAddresses {
			return b
		}
		return binary.AppendUvarint(b, uint64(v.Pointer()))
	}
	switch {
	case v.CanInt():
		return binary.AppendVarint(b, v.Int())
	case v.CanUint():
		return binary.AppendUvarint(b, v.Uint())
	case v.CanFloat():
		return binary.AppendUvarint(b, math.Float64bits(v.Float()+0)) // adding zero turns -0 into 0
	}
	return binary.AppendUvarint(binary.AppendUvarint(b, math.Float64bits(real(v.Complex()))), math.Float64bits(imag(v.Complex())))
}

// itemSize counts small items as larger than they are, since each also takes time to digest.
func itemSize(t reflect.Type) int { return max(int(t.Size()), 8) }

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
	e.size += int(v.Type().Elem().Size())
	e.path = append(e.path, v.Pointer())
	b = e.append(append(b, 3), v.Elem())
	e.path = e.path[:len(e.path)-1]
	return b
}
