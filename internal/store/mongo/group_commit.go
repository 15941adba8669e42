package mongo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
	"go.mongodb.org/mongo-driver/v2/mongo/readconcern"
	"go.mongodb.org/mongo-driver/v2/mongo/readpref"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/holdfast-mqtt/holdfast/internal/group"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// Commit does not use the driver's WithTransaction, which would go on repeating a batch after the lease had ended.
// If the result of a commit is not known, the marks tell the next attempt.
func (m *groupMarkStore) Commit(ctx context.Context, scope group.Scope, work group.Work, effect func(context.Context) error) error {
	if err := m.endRetired(ctx); err != nil {
		return err
	}
	segments, err := m.nextSegments(scope, work.Marks)
	if err != nil {
		return err
	}
	session, err := m.session.get(m.db.Client())
	if err == nil {
		err = session.StartTransaction(options.Transaction().SetReadPreference(readpref.Primary()).SetReadConcern(readconcern.Snapshot()).SetWriteConcern(durable()))
	}
	if err != nil {
		return m.db.explain(err)
	}
	inside := mongo.NewSessionContext(ctx, session)
	err = m.db.call(inside, func(ctx context.Context) error { return blameTransaction(m.write(ctx, scope, segments, work)) })
	if err == nil && effect != nil {
		err = m.Blame(ctx, effect(inside))
	}
	isSettled := true
	if err == nil {
		err = m.db.call(ctx, func(ctx context.Context) error { return blameTransaction(session.CommitTransaction(ctx)) })
		isSettled = err == nil || errors.Is(err, group.ErrAborted) || errors.Is(err, group.ErrConflict)
	} else {
		release(ctx, session.AbortTransaction)
	}
	if !isSettled || isOutage(err) {
		m.session.retire()
		m.known = knownBuckets{} // the database may come back from an older copy
	}
	if err == nil {
		for _, s := range segments {
			m.known.add(s)
		}
		m.known.forgetIfLarge()
	}
	return err
}

func (m *groupMarkStore) write(ctx context.Context, scope group.Scope, segments []segment, work group.Work) error {
	if len(segments) > 0 {
		if _, err := m.db.Collection(groupMarks).InsertMany(ctx, segments); hasCode(err, codeDuplicateKey) {
			return group.ErrMarked
		} else if err != nil {
			return err
		}
	}
	entries := groupEntryStore{m.db}
	if err := entries.deleteDue(ctx, scope, work.Retried); err != nil {
		return err
	}
	return entries.put(ctx, scope, m.name, work.SetAside)
}

// blameTransaction names the errors after which a transaction can be tried again at once.
func blameTransaction(err error) error {
	switch {
	case err == nil || isOutage(err):
		return err
	case hasCode(err, codeNoSuchTransaction):
		return group.ErrAborted
	case hasLabel(err, driver.TransientTransactionError):
		return fmt.Errorf("%w: %w", group.ErrConflict, err)
	}
	return err
}

// Blame makes a group.Failure of the errors that a message may have caused.
func (m *groupMarkStore) Blame(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, group.ErrNotNow):
		return group.Failure{Err: err}
	case errors.Is(err, mongo.ErrWrongClient):
		return store.Permanent(errors.New("the handler has used its context with another MongoDB client, whose writes cannot commit with the marks; " +
			"use the client of Source and State, or set NoTransaction"))
	case errors.Is(err, store.ErrCommandsHidden):
		return store.Permanent(err)
	case isDenied(err):
		return store.Permanent(fmt.Errorf("the handler's MongoDB user lacks a privilege (%s); grant it the role readWrite on the databases that the handler writes to", deniedAction(err)))
	case errors.Is(err, context.DeadlineExceeded) && !isOutage(err):
		// The driver labels this as it does a conflict. A slow message and an absent shard both end so.
		if away := m.askEveryShard(ctx); away != nil {
			return fmt.Errorf("the handler has timed out, and a part of the database does not answer: %w", away)
		}
	case isOutage(err), hasLabel(err, driver.TransientTransactionError), hasCode(err, codeNoSuchTransaction):
		return blameTransaction(err)
	}
	return group.Failure{Err: err}
}

// askEveryShard returns an error only if one does not answer.
func (m *groupMarkStore) askEveryShard(ctx context.Context) error {
	const patience = 3 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	// Any user may ask this, and a router needs every shard's sizes for it.
	err := m.db.Client().Database("admin").RunCommand(ctx, doc("listDatabases", 1)).Err()
	if mongo.IsTimeout(err) || isOutage(err) {
		return err
	}
	return nil
}

func hasLabel(err error, label string) bool {
	labelled, ok := errors.AsType[mongo.LabeledError](err)
	return ok && labelled.HasErrorLabel(label)
}

// isOutage reports whether the database, and not the call, is at fault. A deadline that has passed says nothing
// either way, although the driver calls it a network error if it passes during a call.
func isOutage(err error) bool {
	if _, isAway := errors.AsType[topology.ServerSelectionError](err); isAway {
		return true
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return false
	}
	stateCodes := []int{codeHostUnreachable, codeShutdownInProgress, codeInterrupted, codeInterruptedAtShutdown, codeNoMatchingMember, codeOutOfDiskSpace}
	return mongo.IsNetworkError(err) || isNotPrimary(err) || slices.ContainsFunc(stateCodes, func(code int) bool { return hasCode(err, code) })
}

// permanentUnlessOutage is for a command that a hosted database may not offer.
func permanentUnlessOutage(err error) error {
	if _, isRefusal := errors.AsType[mongo.CommandError](err); isRefusal && !isOutage(err) && !mongo.IsTimeout(err) {
		return store.Permanent(err)
	}
	return err
}
