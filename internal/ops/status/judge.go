package status

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/mqtt"
	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/fleet"
	"github.com/holdfast-mqtt/holdfast/internal/ops/processors"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// maxLag is how long a message may wait at one stage.
	maxLag = time.Minute
	// missedFor is how long a silent worker counts as a fault. After that it has been replaced or retired.
	missedFor = 10 * time.Minute
	// firstBeat covers a worker's first report, which it makes while it is still connecting.
	firstBeat = time.Second
)

var workerRoles = []string{"ingest", "dedupe", "heartbeat"}

// facts are what the sources have answered.
type facts struct {
	config   *config.Config
	brokers  []fleet.Answer[model.Status]
	stats    store.Stats
	storeErr error
	// These are set for the figures of stats that an exact count has replaced.
	countedMessages, countedFailed bool
	// fitnessErr is why the store cannot keep the promise, or why that is not known.
	fitnessErr error
	groups     []processors.Group
	groupsErr  error
	devices    *deviceFacts
	devicesErr error
	now        time.Time
}

// storeIsUnfit reports whether the fault lies in what all tenants share.
func (f facts) storeIsUnfit() bool {
	_, ofOnePlace := errors.AsType[*store.PlaceError](f.fitnessErr)
	return f.fitnessErr != nil && !ofOnePlace && !errors.Is(f.fitnessErr, errFitnessUnknown)
}

func (f facts) judge() Report {
	// A member that is not the primary answers, but its figures and the workers' beats may be old.
	// And if there are no figures, a collection's fault is the likelier cause.
	if f.storeIsUnfit() && (f.storeErr != nil || !store.IsPermanent(f.fitnessErr)) {
		f.storeErr = f.fitnessErr
	}
	r := Report{State: OK, Causes: []string{}, Warnings: []string{}, Routes: []Route{}, Workers: []Worker{}, Consoles: []Worker{}, Processors: []processors.Summary{}}
	r.addStore(f)
	for _, answer := range f.brokers {
		r.addBroker(f, answer)
	}
	for _, name := range f.config.BrokerNames() {
		if broker := f.config.Brokers[name]; broker.External {
			r.Brokers = append(r.Brokers, Broker{Name: name, State: external, URL: broker.DialURL()})
		}
	}
	if f.storeErr == nil {
		r.addWorkers(f)
		r.addConsoles(f)
		r.addCanaries(f)
		r.addGroups(f)
		r.addDevices(f)
	}
	return r
}

func (r *Report) degrade(format string, args ...any) {
	r.State = Degraded
	r.Causes = append(r.Causes, fmt.Sprintf(format, args...))
}

func (r *Report) addStore(f facts) {
	r.Store = Store{Kind: "mongodb", State: up}
	if _, isSQLite := config.SQLitePath(f.config.Store.URL); isSQLite {
		r.Store.Kind = "sqlite"
	}
	if f.storeErr != nil {
		r.Store.State = down
		r.degrade("the database is not usable, so messages wait in the brokers: %v", f.storeErr)
		return
	}
	if errors.Is(f.fitnessErr, errFitnessUnknown) {
		r.Warnings = append(r.Warnings, f.fitnessErr.Error())
	} else if f.fitnessErr != nil {
		r.degrade("the database cannot store safely: %v", f.fitnessErr)
	}
	stats := f.stats
	r.Store.Messages, r.Store.Failed, r.Store.Duplicates, r.Store.Inbox = stats.Messages, stats.Failed, stats.Duplicates, stats.Inbox.Messages
	r.Store.Pruned, r.Store.PrunedFailed = stats.Pruned, stats.PrunedFailed
	r.Store.MessagesEstimated = stats.Estimated && !f.countedMessages
	r.Store.FailedEstimated = stats.Estimated && !f.countedFailed
	if !stats.Inbox.Oldest.IsZero() {
		r.Store.LagSeconds = max(0, f.now.Sub(stats.Inbox.Oldest).Seconds())
	}
	if r.Store.LagSeconds > maxLag.Seconds() {
		r.degrade("the inbox is %s behind; if that does not shrink, read dedupe's log, or start another dedupe", span(r.Store.LagSeconds))
	}
	for _, member := range stats.Members {
		r.Store.Members = append(r.Store.Members, Member{member.Name, member.State, member.Lag.Seconds()})
		if !member.Healthy {
			r.degrade("the database member %s is %s; bring it back before another fails", member.Name, member.State)
		}
	}
	r.Warnings = append(r.Warnings, stats.Warnings...)
	if stats.Failed > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf(`%d in failed; "holdfast failed" says why`, stats.Failed))
	}
}

func (r *Report) addBroker(f facts, answer fleet.Answer[model.Status]) {
	name, status := answer.Broker, answer.Value
	broker := Broker{Name: name, State: up, URL: f.config.Brokers[name].DialURL(), Connections: status.Connections, Sessions: status.Sessions, Disk: &status.Disk}
	switch {
	case answer.Err != nil:
		broker.State, broker.Disk = down, nil
		r.degrade("broker %s: %v", name, answer.Err)
	case status.Disk.Refusing != "":
		broker.State = refusing
		r.degrade("broker %s refuses publishes: %s", name, status.Disk.Refusing)
	}
	for _, cause := range status.Degraded {
		r.degrade("broker %s: %s", name, cause)
	}
	for _, warning := range status.Warnings {
		r.Warnings = append(r.Warnings, fmt.Sprintf("broker %s: %s", name, warning))
	}
	r.addStuck(name, &status)
	if answer.Err == nil {
		r.noteCommandsOff(f, name, status.Routes)
	}
	broker.Received, broker.Delivered, broker.Dropped = status.Received, status.Delivered, status.Dropped
	broker.Link, broker.Version, broker.Clients = status.Link, status.Version, clientsOf(&status)
	r.Brokers = append(r.Brokers, broker)
	for _, route := range status.Routes {
		r.Routes = append(r.Routes, Route{Broker: name, RouteStatus: route})
		if f.storeErr != nil || f.storeIsUnfit() {
			continue // ingest leaves the brokers while it cannot write, and another one would not help
		}
		r.judgeRoute(name, route)
	}
}

// clientsOf takes ingest's connections off the total of a broker that does not count its clients.
func clientsOf(status *model.Status) int {
	if status.Clients != nil {
		return *status.Clients
	}
	ingest := map[string]bool{}
	for _, route := range status.Routes {
		for _, clientID := range route.Members {
			ingest[clientID] = true
		}
	}
	return max(0, status.Connections-len(ingest))
}

func (r *Report) judgeRoute(broker string, route model.RouteStatus) {
	for _, clientID := range route.Slow {
		r.degrade("ingest %s is slow on route %s of broker %s, so the others take most of its share; check its links to the broker and to the database",
			mqtt.IngestName(clientID, route.Name), route.Name, broker)
	}
	switch {
	case len(route.Members) == 0:
		r.degrade(`no ingest reads route %s on broker %s, where %d wait; start "holdfast ingest", or read its log`, route.Name, broker, route.Backlog)
	case route.LagSeconds <= maxLag.Seconds():
	case len(route.Slow) > 0:
		r.degrade("route %s on broker %s is %s behind; mend its slow ingest first", route.Name, broker, span(route.LagSeconds))
	default:
		r.degrade("route %s on broker %s is %s behind; if that does not shrink, read ingest's log, or start another ingest", route.Name, broker, span(route.LagSeconds))
	}
}

func (r *Report) addWorkers(f facts) {
	roles := workerRoles
	if f.config.Commands.On() {
		roles = append(slices.Clip(roles), devices.DispatchRole)
	}
	for _, role := range roles {
		running := role == "ingest" && len(f.config.Routes) == 0 && !f.config.Commands.On()
		for _, worker := range f.stats.Workers {
			if worker.Role == role {
				state := r.judgeWorker(worker, f.now)
				running = running || !slices.Contains([]string{stopped, silent}, state)
				r.Workers = append(r.Workers, Worker{role, worker.Name, state, worker.Host, worker.LastSeen.UTC(), worker.Version})
			}
		}
		switch {
		case running:
		case role == devices.DispatchRole:
			r.degrade("no dispatch is running, so commands wait; %s", devices.DispatchCure)
		default:
			r.degrade(`no %s is running; start one with "holdfast %[1]s"`, role)
		}
	}
}

func (r *Report) addConsoles(f facts) {
	for _, w := range f.stats.Workers {
		if w.Role == ConsoleRole && w.Alive {
			r.Consoles = append(r.Consoles, Worker{w.Role, w.Name, up, w.Host, w.LastSeen.UTC(), w.Version})
		}
	}
}

func (r *Report) judgeWorker(worker store.WorkerStatus, now time.Time) (state string) {
	switch silence := now.Sub(worker.LastSeen); {
	case worker.Stopped:
		return stopped
	case !worker.Alive:
		if silence < missedFor {
			r.degrade("%s %s has been silent for %s; start it again, or read its log", worker.Role, worker.Name, span(silence.Seconds()))
		}
		return silent
	case worker.Problem == "":
		return up
	case worker.LastSeen.Sub(worker.StartedAt).Abs() < firstBeat:
		return starting
	default:
		r.degrade("%s %s: %s", worker.Role, worker.Name, worker.Problem)
		return Degraded
	}
}

// span rounds seconds for people.
func span(seconds float64) string {
	d := time.Duration(seconds * float64(time.Second))
	if d >= 10*time.Second {
		return d.Round(time.Second).String()
	}
	return d.Round(time.Millisecond).String()
}
