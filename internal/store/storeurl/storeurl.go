// Package storeurl opens the store that a URL names.
package storeurl

import (
	"context"
	"fmt"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
	"github.com/holdfast-mqtt/holdfast/internal/store/mongo"
	"github.com/holdfast-mqtt/holdfast/internal/store/sqlite"
)

// Open returns the store at sqlite:PATH, mongodb://… or mongodb+srv://…, without waiting for it.
// An error means that the URL is wrong, and never holds a password.
func Open(url string) (store.Store, error) {
	if err := config.CheckStoreURL(url); err != nil {
		return nil, store.Permanent(err)
	}
	if path, ok := config.SQLitePath(url); ok {
		return asStore(sqlite.Open(path))
	}
	return asStore(mongo.Open(url))
}

func asStore[S store.Store](s S, err error) (store.Store, error) {
	if err != nil {
		return nil, err
	}
	return s, nil
}

// groupHost is what both stores are. It is no part of store.Store, because package group builds on package store.
type groupHost interface {
	OpenGroup(ctx context.Context, id store.GroupID) (group.Backend, error)
}

// OpenGroup gives one instance of a processor group its access to a store that Open has returned.
func OpenGroup(ctx context.Context, s store.Store, id store.GroupID) (group.Backend, error) {
	host, ok := s.(groupHost)
	if !ok {
		return nil, fmt.Errorf("a %T has no processor groups", s)
	}
	return host.OpenGroup(ctx, id)
}
