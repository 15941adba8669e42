// Package status joins what the brokers and the store say into one verdict on an installation.
package status

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/base/release"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/processors"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// The states of the whole, and of its parts.
const (
	OK       = "ok"
	Degraded = "degraded"

	up       = "up"
	down     = "down"
	external = "external"
	refusing = "refusing"
	starting = "starting"
	stopped  = "stopped"
	silent   = "silent"
)

// ConsoleRole is the role under which a console is listed beside the workers.
const ConsoleRole = "console"

// Report is an installation's state at one moment. Its JSON form is what "status --json" prints.
type Report struct {
	State string `json:"state"`
	// Version is that of the process that made the report: the command, or the console.
	Version string `json:"version"`
	// Causes say why the state is Degraded. Warnings do not change the state.
	Causes     []string             `json:"causes"`
	Warnings   []string             `json:"warnings"`
	Brokers    []Broker             `json:"brokers"`
	Tenants    []Share              `json:"tenants"`
	Routes     []Route              `json:"routes"`
	Store      Store                `json:"store"`
	Workers    []Worker             `json:"workers"`
	Processors []processors.Summary `json:"processors"`
	// Consoles are those that have reported in the last seconds. One that has ended is no fault.
	Consoles []Worker `json:"consoles"`
	// Devices and Commands are absent while commands are off, and where the store does not answer.
	Devices  *Devices  `json:"devices,omitempty"`
	Commands *Commands `json:"commands,omitempty"`
}

// Broker has figures only if it answered.
type Broker struct {
	Name        string            `json:"name"`
	State       string            `json:"state"`
	URL         string            `json:"url"`
	Connections int               `json:"connections"`
	Sessions    int               `json:"sessions"`
	Received    uint64            `json:"received"`
	Delivered   uint64            `json:"delivered"`
	Dropped     uint64            `json:"dropped"`
	Disk        *model.DiskStatus `json:"disk,omitempty"`
	// Version is also absent for a broker that is too old to report it.
	Version string `json:"version,omitempty"`
	// Clients counts the Connections that are not Holdfast's own.
	Clients int `json:"clients"`
	// Memory is also absent for a broker of the first release.
	Memory *model.MemoryStatus `json:"memory,omitempty"`
	// Link has an entry for each other broker, while the link is on.
	Link []model.LinkPeer `json:"link,omitempty"`
}

// Route is one route on one broker.
type Route struct {
	Broker string `json:"broker"`
	model.RouteStatus
	// Canary is absent until a running heartbeat has sent one.
	Canary *Canary `json:"canary,omitempty"`
}

// Store has figures only if it answered.
type Store struct {
	Kind       string   `json:"kind"`
	State      string   `json:"state"`
	Messages   int64    `json:"messages"`
	Failed     int64    `json:"failed"`
	Duplicates int64    `json:"duplicates"`
	Inbox      int64    `json:"inbox"`
	LagSeconds float64  `json:"lagSeconds"`
	Members    []Member `json:"members,omitempty"`
	// Pruned and PrunedFailed count what retention has taken from Messages and Failed.
	Pruned       int64 `json:"pruned"`
	PrunedFailed int64 `json:"prunedFailed"`
	// These are set where the figure is MongoDB's running total, which a crash of the database leaves wrong.
	MessagesEstimated bool `json:"messagesEstimated"`
	FailedEstimated   bool `json:"failedEstimated"`
}

// Member is a server of MongoDB's replica set.
type Member struct {
	Name       string  `json:"name"`
	State      string  `json:"state"`
	LagSeconds float64 `json:"lagSeconds"`
}

// Worker is a worker as the store last heard of it.
type Worker struct {
	Role     string    `json:"role"`
	Name     string    `json:"name"`
	State    string    `json:"state"`
	Host     string    `json:"host"`
	LastSeen time.Time `json:"lastSeen"`
	// Version is absent for a worker that is too old to report it.
	Version string `json:"version,omitempty"`
}

// Sources are where a report comes from.
type Sources struct {
	Config *config.Config
	Fleet  *fleet.Fleet
	Store  Database
}

// Database is what this package needs of the store.
type Database interface {
	processors.ListStore
	Stats(ctx context.Context) (store.Stats, error)
	Count(ctx context.Context) (store.Counts, error)
	CountFailed(ctx context.Context, query store.FailedQuery) (int64, error)
	CheckFitness(ctx context.Context) error
	CountDevices(ctx context.Context, query store.DeviceQuery) (int64, error)
	CommandStats(ctx context.Context) (store.CommandStats, error)
}

// Gather asks all sources at once. One that does not answer is a part of the report.
func Gather(ctx context.Context, sources Sources) Report {
	facts := facts{config: sources.Config}
	var asking sync.WaitGroup
	asking.Go(func() { facts.brokers = sources.Fleet.Status(ctx) })
	asking.Go(func() { facts.fitnessErr = fitness(ctx, sources.Store) })
	asking.Go(func() { facts.groups, facts.groupsErr = groups(ctx, sources) })
	asking.Go(func() { facts.devices, facts.devicesErr = countDevices(ctx, sources) })
	facts.stats, facts.storeErr = stats(ctx, sources.Store)
	facts.recount(ctx, sources.Store)
	asking.Wait()
	facts.now = time.Now()
	report := facts.judge()
	report.Version = release.Version()
	report.addShares(facts.brokers)
	return report
}

// storeTimeout is longer than the store's own wait for a server, whose error says more.
const storeTimeout = 8 * time.Second

var errFitnessUnknown = errors.New("the database was too slow for a check of its collections")

func fitness(ctx context.Context, database Database) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := database.CheckFitness(ctx)
	if err != nil && !store.IsPermanent(err) && ctx.Err() != nil {
		return errFitnessUnknown
	}
	return err
}

func stats(ctx context.Context, database Database) (store.Stats, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stats, err := database.Stats(ctx)
	if err != nil && ctx.Err() != nil {
		err = fmt.Errorf("no answer within %s: %w", storeTimeout, err)
	}
	return stats, err
}
