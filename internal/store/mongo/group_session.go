package mongo

import (
	"context"
	"encoding/hex"
	"sync"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"
)

// groupSession is the one session in which an instance runs its transactions, so that the others can abort them.
type groupSession struct {
	mutex   sync.Mutex
	current *mongo.Session
	// retired is a session whose transaction may still be open on the server.
	retired *mongo.Session
}

// Session is empty if the client has been disconnected, which the next call reports.
func (m *groupMarkStore) Session() string {
	session, err := m.session.get(m.db.Client())
	if err != nil {
		return ""
	}
	return sessionName(session)
}

func sessionName(session *mongo.Session) string {
	_, id, _ := session.ID().Lookup("id").BinaryOK()
	return hex.EncodeToString(id)
}

func (s *groupSession) get(client *mongo.Client) (_ *mongo.Session, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.current == nil {
		s.current, err = client.StartSession(options.Session().SetCausalConsistency(false))
	}
	return s.current, err
}

// retire is for after an outage, when neither the driver nor the server need have ended the transaction.
func (s *groupSession) retire() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.retired, s.current = s.current, nil
}

// endRetired hands the session back to the client only now that no record names it. Another instance could
// otherwise interrupt whatever the client uses it for next.
func (m *groupMarkStore) endRetired(ctx context.Context) error {
	retired := m.session.retired
	if retired == nil {
		return nil
	}
	if err := m.Interrupt(ctx, sessionName(retired)); isOutage(err) {
		return err
	}
	endSession(ctx, retired)
	m.session.retired = nil
	return nil
}

// Interrupt needs no privilege for a session of the same user.
func (m *groupMarkStore) Interrupt(ctx context.Context, session string) error {
	id, _ := hex.DecodeString(session) // one that Holdfast did not write names no session
	if len(id) == 0 {
		return nil
	}
	command := doc("killSessions", bson.A{doc("id", bson.Binary{Subtype: bson.TypeBinaryUUID, Data: id})})
	return m.db.call(ctx, func(ctx context.Context) error {
		return permanentUnlessOutage(m.db.Client().Database("admin").RunCommand(ctx, command).Err())
	})
}

func (m *groupMarkStore) Close(ctx context.Context) {
	for _, session := range []*mongo.Session{m.session.retired, m.session.current} {
		if session != nil {
			endSession(ctx, session)
		}
	}
}

func endSession(ctx context.Context, session *mongo.Session) {
	release(ctx, func(ctx context.Context) error {
		session.EndSession(ctx)
		return nil
	})
}
