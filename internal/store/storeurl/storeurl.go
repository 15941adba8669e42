// Package storeurl opens the store that a URL names.
package storeurl

import (
	"github.com/holdfast-mqtt/holdfast/internal/config"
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
