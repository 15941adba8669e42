package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"reflect"
	"slices"

	"github.com/testcontainers/testcontainers-go"
	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"

	"github.com/holdfast-mqtt/holdfast/holdfasttest/internal/databases"
)

const mongoPort = "27017"

// MongoDB is a container whose server listens on port 27017, such as the one that Run returns in
// github.com/testcontainers/testcontainers-go/modules/mongodb.
type MongoDB interface {
	testcontainers.Container
	// ConnectionString is the URL by which the host reaches the server.
	ConnectionString(ctx context.Context) (string, error)
}

// isNil also sees the nil pointer that a failed mongodb.Run leaves in the interface.
func isNil(server MongoDB) bool {
	value := reflect.ValueOf(server)
	return !value.IsValid() || value.Kind() == reflect.Pointer && value.IsNil()
}

// Databases returns what processor.Options needs, on one client of the host that Terminate closes. Source has the
// container's messages. State starts empty, is for this container alone, and is dropped by Terminate, so it also
// suits the handler's own collections. It is an error unless the container was started WithMongoDB.
func (c *Container) Databases() (source, state *mongo.Database, err error) {
	if c.mongo == nil {
		return nil, nil, errNoMongo
	}
	return c.mongo.pair.Source, c.mongo.pair.State, nil
}

// StoreURL is the URL by which another program on the host reaches Holdfast's database. It is an error unless
// the container was started WithMongoDB.
func (c *Container) StoreURL() (string, error) {
	if c.mongo == nil {
		return "", errNoMongo
	}
	return c.mongo.pair.URL, nil
}

var errNoMongo = errors.New("the host cannot reach this container's store; start it with WithMongoDB")

// mongoLink is the use that one Holdfast makes of a container of MongoDB.
type mongoLink struct {
	server MongoDB
	pair   *databases.Pair
	closed bool
}

func linkMongo(ctx context.Context, server MongoDB) (*mongoLink, error) {
	if !server.IsRunning() {
		return nil, errors.New("its container is not running; start that first")
	}
	text, err := server.ConnectionString(ctx)
	if err != nil {
		return nil, err
	}
	direct, err := connectDirectly(text)
	if err != nil {
		return nil, err
	}
	pair, err := databases.Open(direct)
	if err != nil {
		return nil, err
	}
	if err := checkReplicaSet(ctx, pair.Source); err != nil {
		return nil, errors.Join(err, pair.Close())
	}
	return &mongoLink{server: server, pair: pair}, nil
}

// connectDirectly keeps the driver from going on to the address that the member gives for itself. That is the
// container's own, which the host cannot reach where Docker runs in a virtual machine.
func connectDirectly(text string) (string, error) {
	parsed, err := url.Parse(text)
	if err != nil {
		return "", errors.New("its ConnectionString is no URL") // the parser's error would repeat the password
	}
	query := parsed.Query()
	query.Set("directConnection", "true")
	parsed.RawQuery = query.Encode()
	parsed.Path = cmp.Or(parsed.Path, "/")
	return parsed.String(), nil
}

func checkReplicaSet(ctx context.Context, database *mongo.Database) error {
	var hello struct {
		Set string `bson:"setName"`
	}
	if err := database.RunCommand(ctx, bson.D{{Key: "hello", Value: 1}}).Decode(&hello); err != nil {
		return fmt.Errorf("the host cannot use the server: %w", err)
	}
	if hello.Set == "" {
		return errors.New(`the server is no replica set, which processors need; start it with mongodb.WithReplicaSet("rs0")`)
	}
	return nil
}

// join puts Holdfast on a network of MongoDB's, and gives it the server's address there.
func (m *mongoLink) join(ctx context.Context) testcontainers.CustomizeRequestOption {
	return func(request *testcontainers.GenericContainerRequest) error {
		if request.Reuse {
			return errors.New("a reused container would keep an earlier database; leave out WithMongoDB or WithReuseByName")
		}
		details, err := m.server.Inspect(ctx)
		if err != nil {
			return fmt.Errorf("cannot inspect MongoDB's container: %w", err)
		}
		networks := details.NetworkSettings.Networks
		// A network that Holdfast has already comes first.
		for _, name := range slices.Concat(request.Networks, slices.Sorted(maps.Keys(networks))) {
			if networks[name] == nil || !networks[name].IPAddress.IsValid() {
				continue
			}
			inside, _ := url.Parse(m.pair.URL) // it was made from a parsed one
			inside.Host = net.JoinHostPort(networks[name].IPAddress.String(), mongoPort)
			request.Cmd = append(request.Cmd, "--store", inside.String())
			if !slices.Contains(request.Networks, name) {
				request.Networks = append(request.Networks, name)
			}
			return nil
		}
		return errors.New("MongoDB's container has no address that another can reach; run it on a bridge network, which is the default")
	}
}

func (m *mongoLink) close(ctx context.Context) (err error) {
	if m.closed {
		return nil
	}
	m.closed = true
	if m.server.IsRunning() {
		err = m.pair.Drop(ctx)
	}
	return errors.Join(err, m.pair.Close())
}
