package mongo

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/description"
	"go.mongodb.org/mongo-driver/v2/x/mongo/driver/topology"

	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// MongoDB's error codes.
const (
	codeBadValue               = 2
	codeHostUnreachable        = 6
	codeUserNotFound           = 11
	codeUnauthorized           = 13
	codeOverflow               = 15
	codeAuthenticationFailed   = 18
	codeInvalidBSON            = 22
	codeDollarPrefixedField    = 52
	codeIndexOptionsConflict   = 85
	codeShutdownInProgress     = 91
	codeValidationFailed       = 121
	codeNoMatchingMember       = 133
	codeCappedPositionLost     = 136
	codeParallelArrays         = 171
	codeSteppedDown            = 189
	codeCannotBuildIndexKeys   = 201
	codeNoSuchTransaction      = 251
	codeStreamFatal            = 280
	codeStreamHistoryLost      = 286
	codeMechanismUnavailable   = 334
	codeCollectionUUIDMismatch = 361
	codeAtlas                  = 8000
	codeNotWritablePrimary     = 10107
	codeTooLarge               = 10334
	codeDuplicateKey           = 11000
	codeInterruptedAtShutdown  = 11600
	codeInterrupted            = 11601
	codeStateChanged           = 11602
	codeNotPrimary             = 13435
	codeNotPrimaryOrSecondary  = 13436
	codeOutOfDiskSpace         = 14031
	codeStreamNeedsReplicas    = 40573

	// Geographic, text and hashed indexes refuse a value with a code from this range.
	firstIndexKeyCode, lastIndexKeyCode = 16000, 17999
)

// blamesContent reports whether a code is the fault of a document, and not of the server's state.
func blamesContent(code int) bool {
	switch code {
	case codeBadValue, codeOverflow, codeInvalidBSON, codeDollarPrefixedField, codeValidationFailed,
		codeParallelArrays, codeCannotBuildIndexKeys, codeTooLarge, codeDuplicateKey:
		return true
	}
	return code >= firstIndexKeyCode && code <= lastIndexKeyCode
}

func hasCode(err error, codes ...int) bool {
	// A failed login is not translated into the public error types.
	if inner, ok := errors.AsType[driver.Error](err); ok && slices.Contains(codes, int(inner.Code)) {
		return true
	}
	if unconfirmed, ok := errors.AsType[*mongo.WriteConcernError](err); ok && slices.Contains(codes, unconfirmed.Code) {
		return true
	}
	server, ok := errors.AsType[mongo.ServerError](err)
	return ok && slices.ContainsFunc(codes, server.HasErrorCode)
}

// isDenied reports whether the user lacks a privilege. Atlas's small tiers have one code for that,
// for a failed login and for their quotas, so only the words tell them apart.
func isDenied(err error) bool {
	if hasCode(err, codeAtlas) {
		return strings.Contains(err.Error(), "not allowed to do action") || strings.Contains(err.Error(), "not authorized")
	}
	return hasCode(err, codeUnauthorized)
}

// refusedLoginOfAnother is what a call gets that waited for a connection while another call's login was refused.
// The driver gives it only the words of that error.
var refusedLoginOfAnother = regexp.MustCompile(`was cleared because another operation failed with: .*\((AuthenticationFailed|UserNotFound|MechanismUnavailable)\)`)

func isRefusedLogin(err error) bool {
	return hasCode(err, codeAuthenticationFailed, codeUserNotFound, codeMechanismUnavailable) ||
		strings.Contains(err.Error(), "bad auth") || refusedLoginOfAnother.MatchString(err.Error())
}

func isNotPrimary(err error) bool {
	return hasCode(err, codeNotWritablePrimary, codeNotPrimary, codeNotPrimaryOrSecondary, codeSteppedDown, codeStateChanged)
}

// visitError carries a caller's own error past explain.
type visitError struct{ error }

// explain gives an error of the driver its cost and its cure.
func (c *connection) explain(err error) error {
	if err == nil || store.IsPermanent(err) {
		return err
	}
	if own, ok := errors.AsType[visitError](err); ok {
		return own.error
	}
	if tooOld := c.versions.tooOldForDriver(); tooOld != nil {
		return tooOld
	}
	if selection, ok := errors.AsType[topology.ServerSelectionError](err); ok && !errors.Is(err, context.Canceled) {
		return fmt.Errorf("cannot reach MongoDB at %s, so nothing is stored or read: %s", c.address.hosts, whyNoPrimary(selection.Desc))
	}
	const cost = "so nothing is stored or read"
	switch {
	case isRefusedLogin(err):
		return store.Permanent(fmt.Errorf("MongoDB at %s refused the login (authentication failed), %s; check the user name and the password in store.url, and add authSource=admin if the user was created in the database admin", c.address.hosts, cost))
	case hasCode(err, codeUnauthorized) && strings.Contains(err.Error(), "requires authentication"):
		return store.Permanent(fmt.Errorf("MongoDB at %s requires authentication, %s; write store.url as mongodb://user:password@%[1]s/%[3]s", c.address.hosts, cost, c.address.database))
	case isDenied(err):
		return lacksPrivilege(err, cost, c.address.database)
	case hasCode(err, codeAtlas):
		return fmt.Errorf("MongoDB Atlas refused a call; check that the user has the privileges of the role readWrite on the database %s and on the tenants' own, and that the cluster is within its tier's limits: %w", c.address.database, err)
	case c.direct.Load() && isNotPrimary(err):
		return c.tiedToSecondary()
	case hasCode(err, codeStreamNeedsReplicas):
		return store.Permanent(errors.New(standaloneWarning))
	case hasCode(err, codeStreamHistoryLost, codeStreamFatal):
		return store.Permanent(fmt.Errorf("the oplog no longer reaches back to where following stopped; start again with --since, and enlarge the oplog: %w", err))
	case mongo.IsTimeout(err):
		return fmt.Errorf("MongoDB at %s did not answer in time; check its load, and that most of its members are up: %w", c.address.hosts, err)
	}
	return err
}

// forbidden explains a missing privilege in a tenant's own database, and passes any other error on.
func forbidden(place store.Place, err error) error {
	if place.Database != "" && isDenied(err) {
		return lacksPrivilege(err, "so this place is not usable", place.Database)
	}
	return err
}

func lacksPrivilege(err error, cost, database string) error {
	return store.Permanent(fmt.Errorf("the MongoDB user lacks a privilege (%s), %s; grant it the role readWrite on the database %s, or read if it only reads", deniedAction(err), cost, database))
}

// deniedAction is the start of a refusal. The server goes on to quote the whole command, with the messages in it.
func deniedAction(err error) string {
	refusal, _, _ := strings.Cut(err.Error(), ", ")
	if _, command, quoted := strings.Cut(refusal, "{ "); quoted {
		return command
	}
	return refusal
}

func whyNoPrimary(cluster description.Topology) string {
	if len(cluster.Servers) == 0 {
		return fmt.Sprintf("no server there belongs to the replica set %q; correct or remove replicaSet in store.url", cluster.SetName)
	}
	var states []string
	cure := "check that it runs, and the host and port in store.url"
	for _, server := range cluster.Servers {
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](server.LastError)
		state := "no answer"
		if server.LastError != nil {
			state = innermost(server.LastError).Error()
		}
		switch {
		case untrusted:
			cure = "give the CA of the server's certificate as tlsCAFile in store.url, and use a host name that the certificate has"
		case strings.Contains(state, "EOF"), strings.Contains(state, "reset by peer"), strings.Contains(state, "tls:"):
			cure = "check that MongoDB has this port, and that tls and tlsCertificateKeyFile in store.url match what it requires"
		case server.Kind == description.ServerKindRSGhost:
			state, cure = "in no replica set yet", "run rs.initiate() on one member"
		case server.Kind != description.Unknown:
			state, cure = "up, but not the primary", "a replica set needs most of its members up to elect one"
		}
		states = append(states, fmt.Sprintf("%s: %s", server.Addr, state))
	}
	return strings.Join(states, ", ") + "; " + cure
}

func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
