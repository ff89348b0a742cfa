package requeue

import (
	"crypto/sha256"
	"encoding/binary"
	"time"
)

// Backoff doubles a delay with each failure. It holds no state: store the count and the time of the
// last failure with the object, and the wait survives restarts and early passes.
type Backoff struct {
	// Base is the delay after the first failure. Zero or less means one second.
	Base time.Duration
	// Max caps the delay. Zero or less means five minutes, or Base if that is longer.
	Max time.Duration
}

// Delay returns the wait after that many failures in a row: zero for none, and never above Max.
func (b Backoff) Delay(failures int) time.Duration {
	if failures <= 0 {
		return 0
	}
	if b.Base <= 0 {
		b.Base = time.Second
	}
	if b.Max <= 0 {
		b.Max = max(5*time.Minute, b.Base)
	}
	if b.Base > b.Max>>(failures-1) {
		return b.Max
	}
	return b.Base << (failures - 1)
}

// Next returns when the next attempt is due, given the time of the last failure. Try again when
// !now.Before(next); otherwise wake [At] it.
func (b Backoff) Next(failures int, last time.Time) time.Time {
	return last.Add(b.Delay(failures))
}

// Jitter returns a delay of whole seconds in [0, limit) that depends only on the key, such as an
// object's UID. It spreads objects out and keeps a decision repeatable. A limit of a second or less
// gives zero.
func Jitter(key string, limit time.Duration) time.Duration {
	if limit <= time.Second {
		return 0
	}
	sum := sha256.Sum256([]byte(key))
	return (time.Duration(binary.BigEndian.Uint64(sum[:])>>1) % limit).Truncate(time.Second)
}
