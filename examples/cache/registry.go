package cache

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// Finalizer holds a Cache until it has left the registry.
const Finalizer = "example.settle.settle.github.io/registry"

// Registry is an outside system that lists the Caches.
type Registry struct {
	URL *url.URL
	// Transport is nil for the default one.
	Transport http.RoundTripper
}

// Register lists the Cache. It is safe to repeat.
func (r Registry) Register(ctx context.Context, c *Cache) error {
	return r.send(ctx, http.MethodPut, c)
}

// Deregister takes the Cache off the list, if it is there.
func (r Registry) Deregister(ctx context.Context, c *Cache) error {
	return r.send(ctx, http.MethodDelete, c)
}

func (r Registry) send(ctx context.Context, method string, c *Cache) error {
	req, err := http.NewRequestWithContext(ctx, method, r.URL.JoinPath("caches", c.Namespace, c.Name).String(), nil)
	if err != nil {
		return err
	}
	client := http.Client{
		Transport: cmp.Or(r.Transport, http.DefaultTransport), Timeout: 10 * time.Second,
		// A redirect would turn the request into a GET, which succeeds and does nothing.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	wasNotListed := method == http.MethodDelete && resp.StatusCode == http.StatusNotFound
	if resp.StatusCode/100 != 2 && !wasNotListed {
		return fmt.Errorf("the registry answers %s", resp.Status)
	}
	return nil
}
