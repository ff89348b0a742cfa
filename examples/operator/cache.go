package main

import (
	"context"
	"errors"
	"flag"
	"net/url"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/settle/settle/examples/cache"
	"github.com/settle/settle/statemachine/adapter"
)

type cacheFlags struct {
	registryURL string
}

func (f *cacheFlags) define(set *flag.FlagSet) {
	set.StringVar(&f.registryURL, "registry-url", "", "cache: base URL of the registry that lists the Caches")
}

func setupCache(_ context.Context, mgr manager.Manager, env adapter.Env, f *flags) error {
	address, err := url.Parse(strings.TrimSpace(f.registryURL))
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		// The value is not repeated, as it may hold a password.
		return errors.New("--registry-url must be a URL that starts with http:// or https://")
	}
	if err := cache.AddToScheme(mgr.GetScheme()); err != nil {
		return err
	}
	return cache.Controller(cache.Registry{URL: address}).Env(env).Timeout(f.passTimeout).Setup(mgr)
}
