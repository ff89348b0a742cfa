package console

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"maps"
	"slices"
)

// Secret is a Kubernetes Secret that is mounted in Jenkins' container. The zero value means none.
type Secret struct {
	// Path is the directory of the mount. It is required when there is Data.
	Path string
	// Key is the key of the digest by which the mount is compared with Data; see [Digest]. It may be empty.
	Key string
	// Data is what the mount should hold. It is never sent: it yields the digest, and is removed from output.
	Data map[string][]byte
}

// String leaves out the key and the data.
func (s Secret) String() string { return "console.Secret{Path: " + s.Path + "}" }

// Digest returns 64 hexadecimal digits that change with any name or value in data. Nil and empty data are equal.
// To keep a stored digest from being used to guess a value, choose a key that only readers of the Secret know, such
// as its UID.
//
// It is HMAC-SHA-256, keyed with "settle:" and key, over each name and its value in the names' byte order, each of
// the two preceded by its length as 8 big-endian bytes.
func Digest(key string, data map[string][]byte) string {
	mac := hmac.New(sha256.New, []byte("settle:"+key))
	for _, name := range slices.Sorted(maps.Keys(data)) {
		for _, part := range [][]byte{[]byte(name), data[name]} {
			mac.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
			mac.Write(part)
		}
	}
	return hex.EncodeToString(mac.Sum(nil))
}

// SecretMounted looks once, without waiting, at whether the files in secret.Path are exactly secret.Data. The kubelet
// updates mounts late, so on false ask again later. A directory that does not exist holds no files.
func (c *Client) SecretMounted(ctx context.Context, secret Secret) (bool, error) {
	_, err := c.run(ctx, script{
		op: "check the mounted Secret", kind: "secret", timeout: c.timeouts.Request,
		secret: secret, alwaysCheckMount: true,
	})
	if ReasonOf(err) == SecretNotMounted {
		return false, nil
	}
	return err == nil, err
}
