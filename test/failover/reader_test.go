//go:build long

package failover

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/test/history"
)

// DialContext reaches a member of the replica set through its port on loopback, which is another at each start.
func (s *stack) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	service, port, _ := strings.Cut(address, ":")
	member, err := s.find(ctx, service)
	if err != nil {
		return nil, err
	}
	published, err := member.MappedPort(ctx, port+"/tcp")
	if err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, network, "127.0.0.1:"+published.Port())
}

// readerOptions log in with what the deployment gives to readers.
func (s *stack) readerOptions(t *testing.T) *options.ClientOptions {
	t.Helper()
	files := s.files(t, "setup", "/keys/reader")
	url, _, _ := strings.Cut(string(files["url"]), "&tlsCAFile=")
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(files["database-ca.pem"])
	return options.Client().ApplyURI(url).SetTLSConfig(&tls.Config{RootCAs: roots}).SetDialer(s).
		SetHeartbeatInterval(time.Second).SetConnectTimeout(3 * time.Second)
}

func connect(t *testing.T, o *options.ClientOptions) *mongo.Database {
	t.Helper()
	client, err := mongo.Connect(o)
	must(t, err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), time.Second)
		defer cancel()
		_ = client.Disconnect(ctx)
	})
	return client.Database("holdfast")
}

// reader notes when each message shows on the change stream. That is when a majority has it,
// whereas storedAt is from before the write, however long that hangs.
type reader struct {
	mutex sync.Mutex
	seen  map[history.Identity]time.Time
	err   error
}

// callTimeout ends a call to a frozen member, which would otherwise never be answered. A live one answers within a second.
const callTimeout = 3 * time.Second

func follow(t *testing.T, database *mongo.Database) *reader {
	r, messages := &reader{seen: map[history.Identity]time.Time{}}, database.Collection("messages")
	stream, err := messages.Watch(t.Context(), mongo.Pipeline{})
	must(t, err)
	var following sync.WaitGroup
	t.Cleanup(following.Wait)
	following.Go(func() {
		var position bson.Raw
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if err == nil {
				position, err = r.read(ctx, stream)
			}
			r.mutex.Lock()
			r.err = err
			r.mutex.Unlock()
			call, cancel := context.WithTimeout(ctx, callTimeout)
			stream, err = messages.Watch(call, mongo.Pipeline{}, options.ChangeStream().SetResumeAfter(position))
			cancel()
		}
	})
	return r
}

func (r *reader) read(ctx context.Context, stream *mongo.ChangeStream) (position bson.Raw, err error) {
	defer func() {
		call, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		_ = stream.Close(call)
	}()
	for ctx.Err() == nil && stream.Err() == nil && stream.ID() != 0 {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		arrived := stream.TryNext(call)
		cancel()
		if !arrived {
			continue
		}
		var change struct {
			Document history.Identity `bson:"fullDocument"`
		}
		if err := stream.Decode(&change); err != nil {
			return stream.ResumeToken(), err
		}
		r.mutex.Lock()
		if _, known := r.seen[change.Document]; !known {
			r.seen[change.Document] = time.Now()
		}
		r.mutex.Unlock()
	}
	return stream.ResumeToken(), stream.Err()
}

// storedAt is zero until the message has shown.
func (r *reader) storedAt(message history.Identity) time.Time {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.seen[message]
}

func (r *reader) lastError() error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.err
}
