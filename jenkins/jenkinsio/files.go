package jenkinsio

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
)

// secret returns the Secret of a step's block, provided that it still has the digest.
func (c *call) secret(ctx context.Context, step userconfig.Step, digest string) (console.Secret, error) {
	block, mount := c.spec.block(step)
	if block.Secret.Name == "" && digest == "" {
		return console.Secret{Path: mount}, nil
	}
	var secret corev1.Secret
	found, err := read(ctx, c.Live(), c.Object, block.Secret.Name, &secret)
	if err == nil && (!found || secretDigest(&secret) != digest) {
		err = failf(reasonInputChanged, "the Secret has changed")
	}
	return console.Secret{Path: mount, Key: string(secret.UID), Data: secret.Data}, err
}

func (c *call) checkMount(ctx context.Context, a userconfig.CheckMount) error {
	secret, err := c.secret(ctx, a.Step, a.Digest)
	if err != nil {
		return err
	}
	jenkins, err := c.connect(ctx, a.Pod)
	if err != nil {
		return err
	}
	mounted, err := jenkins.SecretMounted(ctx, secret)
	if err == nil && !mounted {
		err = failf(userconfig.ReasonNotMounted, "waiting for the files in %s to match it", secret.Path)
	}
	return err
}

func (c *call) apply(ctx context.Context, a userconfig.Apply) error {
	var configMap corev1.ConfigMap
	if _, err := read(ctx, c.Live(), c.Object, a.ConfigMap, &configMap); err != nil {
		return err
	}
	text, ok := configMap.Data[a.Key]
	if !ok || textDigest(text) != a.Digest {
		return failf(reasonInputChanged, "the file has changed")
	}
	secret, err := c.secret(ctx, a.Step, a.SecretDigest)
	if err != nil {
		return err
	}
	jenkins, err := c.connect(ctx, a.Pod)
	if err != nil {
		return err
	}
	if a.Unescape {
		text, _ = userconfig.UnescapeFile(text)
	}
	if a.Step == userconfig.StepCasC {
		err = jenkins.ApplyCasC(ctx, []byte(text), secret)
	} else {
		_, err = jenkins.RunScript(ctx, text, secret)
	}
	var failed *console.Error
	if errors.As(err, &failed) {
		c.logOutput(ctx, failed.Output, text) // The file may hold a secret, and a compiler quotes it.
	}
	return err
}
