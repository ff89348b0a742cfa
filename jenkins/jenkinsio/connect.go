package jenkinsio

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/settle/settle/jenkins/console"
)

// connect returns a client for the pod's Jenkins. Make the request at once: connect has just checked the pod's UID, and
// counts the request as sent.
func (c *call) connect(ctx context.Context, pod types.UID) (*console.Client, error) {
	config, err := c.config(ctx, pod)
	c.sent = false // A command that has read the token is not the action's own.
	if err != nil {
		return nil, failure{reasonNoAccess, err}
	}
	config.Bulkhead = cmp.Or(config.Bulkhead, c.bulkhead)
	jenkins, err := console.New(config)
	if err != nil {
		return nil, err
	}
	if err := c.checkPod(ctx, pod, mustNotTerminate); err != nil {
		return nil, err
	}
	c.sent = true
	return jenkins, nil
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
	switch c.spec.API.Strategy {
	case "createUser", "":
		var secret corev1.Secret
		if _, err := read(ctx, c.Live(), c.Object, credentialsName(c.Object), &secret); err != nil {
			return config, err
		}
		config.Username = strings.TrimSpace(string(secret.Data["user"]))
		config.Password = strings.TrimSpace(string(secret.Data["token"]))
		if config.Username == "" || config.Password == "" {
			err = fmt.Errorf("there is no Secret %s with the keys user and token", credentialsName(c.Object))
		}
	case "serviceAccount":
		config.BearerToken, err = c.run(ctx, pod, "jenkins-master", []string{"cat", "/var/run/secrets/kubernetes.io/serviceaccount/token"})
		if err != nil {
			err = fmt.Errorf("read the pod's service account token: %w", err)
		}
	default:
		err = fmt.Errorf("jenkinsAPISettings.authorizationStrategy: %.100q is neither createUser nor serviceAccount", c.spec.API.Strategy)
	}
	return config, err
}

func (c *call) serviceURL(ctx context.Context) (string, error) {
	var service corev1.Service
	if _, err := read(ctx, c.Live(), c.Object, serviceName(c.Object), &service); err != nil {
		return "", err
	}
	if len(service.Spec.Ports) == 0 {
		return "", fmt.Errorf("there is no Service %s with a port", serviceName(c.Object))
	}
	return fmt.Sprintf("http://%s.%s:%d%s", service.Name, service.Namespace, service.Spec.Ports[0].Port, c.spec.prefix()), nil
}
