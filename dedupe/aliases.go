package dedupe

import (
	"context"
	"maps"
	"slices"

	"github.com/holdfast-mqtt/holdfast/internal/rules"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// aliasIndex finds messages by the keys that they have under other read rules. The zero value is ready.
type aliasIndex map[store.Key][]indexedAlias

type indexedAlias struct {
	message int
	*rules.Alias
}

func (x *aliasIndex) add(message int, aliases []rules.Alias) {
	for i := range aliases {
		if *x == nil {
			*x = aliasIndex{}
		}
		for key := range aliases[i].StoreKeys {
			(*x)[key] = append((*x)[key], indexedAlias{message, &aliases[i]})
		}
	}
}

// lookUp visits each message with each key under which it is stored.
func (x aliasIndex) lookUp(ctx context.Context, s messageStore, visit func(message int, key store.Key)) error {
	if len(x) == 0 {
		return nil
	}
	return s.Lookup(ctx, slices.Collect(maps.Keys(x)), func(stored store.Copy) {
		for _, alias := range x[stored.Key] {
			if alias.Holds(&stored) {
				visit(alias.message, stored.Key)
			}
		}
	})
}

// dropStoredAliases makes duplicates of the pending messages that are stored under an earlier rule.
func (d *deduplicator) dropStoredAliases(ctx context.Context, set *workset) error {
	var index aliasIndex
	for i, owner := range set.owners {
		// Most changes of a rule leave the key as it was, and the insert then finds the copy.
		owner.aliases = slices.DeleteFunc(owner.aliases, func(a rules.Alias) bool { return a.Document.Key == set.messages[i].Key })
		index.add(i, owner.aliases)
	}
	if len(index) == 0 {
		return nil
	}
	err := index.lookUp(ctx, d.store, func(message int, _ store.Key) { set.owners[message].outcome = duplicate })
	set.keepPending(func(i int) bool { return set.owners[i].isOpen() })
	return err
}
