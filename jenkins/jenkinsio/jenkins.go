package jenkinsio

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/jenkins/console"
	"github.com/settle/settle/jenkins/userconfig"
)

// connect returns a client for a request that follows at once.
func (c *call) connect(ctx context.Context, pod types.UID) (*console.Client, error) {
	config, err := c.config(ctx, pod)
	c.sent = false // Reading a token may have run a command.
	if err != nil {
		return nil, failure{reasonNoAccess, err}
	}
	config.Bulkhead = cmp.Or(config.Bulkhead, c.bulkhead)
	jenkins, err := console.New(config)
	if err == nil {
		err = c.checkPod(ctx, pod, false)
	}
	c.sent = err == nil
	return jenkins, err
}

func (c *call) config(ctx context.Context, pod types.UID) (config console.Config, err error) {
	if c.Connect != nil {
		return c.Connect(ctx, c.Object)
	}
	config = console.Config{URL: c.URL, Timeouts: c.Timeouts, Transport: c.Transport}
	if config.URL == "" {
		config.URL, err = c.serviceURL(ctx)
		if err != nil {
			return config, err
		}
	}
	switch strategy := c.spec.API.Strategy; strategy {
	case "createUser", "":
		var secret corev1.Secret
		if _, err := read(ctx, c.Env.Live, c.Object, credentialsName(c.Object), &secret); err != nil {
			return config, err
		}
		config.Username, config.Password = strings.TrimSpace(string(secret.Data["user"])), strings.TrimSpace(string(secret.Data["token"]))
		if config.Username == "" || config.Password == "" {
			err = fmt.Errorf("there is no Secret %s with the keys user and token", credentialsName(c.Object))
		}
	case "serviceAccount":
		config.BearerToken, err = c.run(ctx, pod, "jenkins-master", []string{"cat", "/var/run/secrets/kubernetes.io/serviceaccount/token"})
		if err != nil {
			err = fmt.Errorf("read the pod's service account token: %w", err)
		}
	default:
		err = fmt.Errorf("jenkinsAPISettings.authorizationStrategy: %.100q is neither createUser nor serviceAccount", strategy)
	}
	return config, err
}

func (c *call) serviceURL(ctx context.Context) (string, error) {
	var service corev1.Service
	if _, err := read(ctx, c.Env.Live, c.Object, serviceName(c.Object), &service); err != nil {
		return "", err
	}
	if len(service.Spec.Ports) == 0 {
		return "", fmt.Errorf("there is no Service %s with a port", serviceName(c.Object))
	}
	return fmt.Sprintf("http://%s.%s:%d%s", service.Name, service.Namespace, service.Spec.Ports[0].Port, c.spec.prefix()), nil
}

// prefix returns the path that Jenkins is told to serve under, with a leading slash, or nothing.
func (s *spec) prefix() (prefix string) {
	if len(s.Master.Containers) == 0 {
		return ""
	}
	for _, env := range s.Master.Containers[0].Env {
		for option := range strings.FieldsSeq(env.Value) {
			if value, ok := strings.CutPrefix(option, "--prefix="); ok && env.Name == "JENKINS_OPTS" {
				prefix = "/" + strings.Trim(value, `/"'`)
			}
		}
	}
	return prefix
}

// secret returns the Secret of a step's block, provided that it still has the digest.
func (c *call) secret(ctx context.Context, step userconfig.Step, digest string) (console.Secret, error) {
	b, mount := c.spec.block(step)
	if b.Secret.Name == "" && digest == "" {
		return console.Secret{Path: mount}, nil
	}
	var secret corev1.Secret
	found, err := read(ctx, c.Env.Live, c.Object, b.Secret.Name, &secret)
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
	if _, err := read(ctx, c.Env.Live, c.Object, a.ConfigMap, &configMap); err != nil {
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
	if a.Step == userconfig.StepCasC {
		err = jenkins.ApplyCasC(ctx, []byte(text), secret)
	} else {
		_, err = jenkins.RunScript(ctx, text, secret)
	}
	if failed, ok := err.(*console.Error); ok { //nolint:errorlint // package console returns it bare
		c.logOutput(ctx, failed.Output, text) // The file may hold a secret, and a compiler quotes it.
	}
	return err
}

func (c *call) defineSeed(ctx context.Context, a userconfig.DefineSeed) error {
	i := slices.IndexFunc(c.spec.Seeds, func(s seed) bool { return s.ID == a.ID && c.agent.seedDigest(s) == a.Digest })
	if i < 0 {
		return failf(reasonInputChanged, "the seed has changed")
	}
	job := c.spec.Seeds[i].job()
	if c.agent != nil {
		job.AgentLabel = c.agent.Label
	}
	if c.PrepareSeed != nil {
		if err := c.PrepareSeed(ctx, c.Object, &job); err != nil {
			return failure{"SeedNotPrepared", err}
		}
		job.Name = jobName(a.ID)
	}
	jenkins, err := c.connect(ctx, a.Pod)
	if err != nil {
		return err
	}
	return jenkins.DefineSeedJob(ctx, job)
}

func (c *call) followBuild(ctx context.Context, a userconfig.FollowBuild) (userconfig.Build, error) {
	build := userconfig.Build{Number: a.Number}
	jenkins, err := c.connect(ctx, a.Pod)
	if err == nil && build.Number == 0 {
		var item console.QueueItem
		var why string
		item, why, err = jenkins.ExplainQueueItem(ctx, a.Queue)
		if item.Cancelled {
			return userconfig.Build{Result: "CANCELLED"}, nil
		}
		build.Number = item.Build
		if build.Number == 0 {
			build.Why = cmp.Or(why, "Jenkins gives no cause")
		}
	}
	if err == nil && build.Number != 0 {
		var result console.Result
		result, err = jenkins.BuildResult(ctx, jobName(a.ID), build.Number)
		build.Result = string(result)
	}
	if console.ReasonOf(err) == console.NotFound {
		return userconfig.Build{Result: "UNKNOWN"}, nil
	}
	return build, err
}
