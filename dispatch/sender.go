package dispatch

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/model/handover"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

const (
	// The store is asked for new commands every pollInterval, every quietPollInterval once it has had none for
	// quietAfter, and every idlePollInterval while no device listens.
	pollInterval      = 25 * time.Millisecond
	quietPollInterval = 75 * time.Millisecond
	quietAfter        = 2 * time.Second
	idlePollInterval  = 250 * time.Millisecond
	// horizonPause is the least between two questions for the horizon that bring nothing. It doubles up to pollInterval.
	horizonPause = 2 * time.Millisecond
	// drainTimeout is how long a stopping worker waits for the answers to what it has sent.
	drainTimeout = time.Second
)

// sender moves the commands of its partitions. One pass takes each due device one step on, so each call of the store serves many devices.
type sender struct {
	*Worker
	settings command.Settings
	leases   *leases
	brokers  *fleet
	agenda   *agenda

	// terms are those of the current pass.
	terms    handover.Terms
	nextPoll time.Time
	// lastNew is when a poll last found a command.
	lastNew time.Time
	// lastAdvance is how long it last took to plan and save.
	lastAdvance time.Duration
	// inFlight has the devices whose attempts this worker has made and not settled yet.
	inFlight map[store.DeviceID]bool
	// isDraining means that it settles attempts, and makes no more.
	isDraining bool
	offering   sync.WaitGroup
}

func (s *sender) run(ctx context.Context) {
	s.inFlight = map[store.DeviceID]bool{}
	work, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer s.offering.Wait()
	defer abort()
	defer context.AfterFunc(ctx, func() {
		s.agenda.signal()
		time.AfterFunc(drainTimeout, abort)
	})()
	pause := horizonPause
	for work.Err() == nil {
		s.isDraining = ctx.Err() != nil
		if s.isDraining && len(s.inFlight) == 0 {
			return
		}
		looked, err := s.pass(work)
		if err != nil {
			s.contact.Note(work, err)
			store.Sleep(work, store.RetryInterval)
			continue
		}
		pause = min(2*pause, pollInterval)
		if looked {
			pause = horizonPause
		}
		s.await(work, pause)
	}
}

func (s *sender) await(ctx context.Context, horizonPause time.Duration) {
	wait := time.Until(s.nextPoll)
	if s.agenda.holdsBack() {
		wait = min(wait, horizonPause)
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-s.agenda.wake:
	case <-ctx.Done():
	}
}

func (s *sender) isMine(device store.DeviceID) bool { return s.terms[device.Partition()] != 0 }

// pass reports whether it has looked at any device's queue.
func (s *sender) pass(work context.Context) (looked bool, _ error) {
	ctx, cancel := context.WithTimeout(work, storeTimeout)
	defer cancel()
	s.takeTerms()
	unseen, err := s.poll(ctx)
	if err != nil || !s.agenda.needsLook() {
		return false, err
	}
	now, err := s.store.Now(ctx)
	if err != nil {
		return false, err
	}
	// The horizon comes first, so that the queues have all that it vouches for.
	horizon := s.brokers.horizon(ctx, now)
	devices := s.agenda.take(horizon, s.isMine)
	if len(devices) > 0 {
		saved, err := s.advance(ctx, work, devices, horizon)
		if err != nil {
			s.agenda.add(devices...)
			return false, err
		}
		unseen = slices.DeleteFunc(unseen, func(key string) bool { return saved[key] })
	}
	if len(unseen) > 0 {
		err = s.store.MarkSeen(ctx, unseen)
	}
	return len(devices) > 0, err
}

// takeTerms has the agenda look at every listener of a partition that is new, since another worker may have seen its commands.
func (s *sender) takeTerms() {
	before := s.terms
	s.terms = s.leases.current()
	if s.terms == before {
		return
	}
	s.metrics.noteTerms(s.terms)
	maps.DeleteFunc(s.inFlight, func(device store.DeviceID, _ bool) bool { return !s.isMine(device) })
	s.agenda.add(slices.DeleteFunc(s.brokers.devices(), func(device store.DeviceID) bool {
		return s.terms[device.Partition()] == before[device.Partition()]
	})...)
}

// poll puts the devices of new commands on the agenda, and returns the commands' keys.
func (s *sender) poll(ctx context.Context) (keys []string, _ error) {
	if time.Now().Before(s.nextPoll) {
		return nil, nil
	}
	s.nextPoll = time.Now().Add(s.pollPause())
	var partitions []int
	for partition, term := range s.terms {
		if term != 0 {
			partitions = append(partitions, partition)
		}
	}
	if len(partitions) == 0 {
		return nil, nil
	}
	unseen, err := s.store.UnseenCommands(ctx, partitions, store.MaxDevicesPerCall)
	// A worker that was frozen during the call must not mark commands as seen that its successor has yet to see.
	if err != nil || s.leases.current() != s.terms {
		return nil, err
	}
	if len(unseen) == store.MaxDevicesPerCall {
		s.nextPoll = time.Time{}
	}
	for _, ref := range unseen {
		s.agenda.add(ref.Device)
		keys = append(keys, ref.Key)
		s.lastNew = time.Now()
	}
	return keys, nil
}

func (s *sender) pollPause() time.Duration {
	switch {
	case !s.brokers.hasListeners():
		return idlePollInterval
	case time.Since(s.lastNew) > quietAfter:
		return quietPollInterval
	}
	return pollInterval
}

// move is a step that has to be saved.
type move struct {
	step
	command store.Command
}

// advance takes each device one step on, and returns the keys of the commands that it has saved. Offers end with work.
func (s *sender) advance(ctx, work context.Context, devices []store.DeviceID, horizon int64) (saved map[string]bool, _ error) {
	started := time.Now()
	moves, err := s.plan(ctx, devices, horizon)
	if err != nil || len(moves) == 0 {
		return nil, err
	}
	commands := make([]store.Command, len(moves))
	for i := range moves {
		commands[i] = moves[i].command
	}
	swapped, err := s.store.SwapCommands(ctx, commands)
	if err != nil {
		return nil, err
	}
	s.lastAdvance = time.Since(started)
	saved = map[string]bool{}
	var offered []store.Command
	for i, m := range moves {
		if !swapped[i] || m.again == 0 {
			s.agenda.add(m.command.Device)
		} else {
			s.agenda.addAfter(m.command.Device, m.again)
		}
		if !swapped[i] {
			continue
		}
		saved[m.command.Key] = true
		s.metrics.noteSaved(&m.command)
		if m.offers {
			s.inFlight[m.command.Device] = true
			offered = append(offered, m.command)
		}
	}
	s.offer(work, offered)
	return saved, nil
}

// offerLife grows on a slow database, where an offer's time would otherwise be up before its attempt is saved.
func (s *sender) offerLife() time.Duration {
	return max(s.timing.offerLife, 2*min(s.lastAdvance, storeTimeout))
}

// plan decides on each device. It returns the steps that have to be saved, and carries out the others.
func (s *sender) plan(ctx context.Context, devices []store.DeviceID, horizon int64) (moves []move, _ error) {
	queues, err := s.store.Queues(ctx, devices)
	if err != nil {
		return nil, err
	}
	now, err := s.store.Now(ctx)
	if err != nil {
		return nil, err
	}
	for _, device := range devices {
		delete(s.inFlight, device)
	}
	for _, queue := range queues {
		device := queue.Head.Device
		known := situation{
			CommandQueue: queue, targets: s.brokers.targets(device), horizon: horizon, now: now,
			filter: s.settings.Filter, timeout: s.settings.Timeout, offerLife: s.offerLife(),
		}
		if attempt := queue.Head.Attempt; attempt != nil {
			known.outcome = s.brokers.outcomeOf(attempt)
		}
		next := known.decide()
		if next.mayBlock {
			next, err = s.unblock(ctx, &known)
			if err != nil {
				return nil, err
			}
		}
		switch {
		case next.offers && s.isDraining:
		case next.saves:
			moves = append(moves, move{next, known.Head})
		case next.heldBack:
			s.agenda.holdBack(device, queue.Head.Arrived)
		case next.again > 0:
			s.agenda.addAfter(device, next.again)
		}
		if queue.Head.Attempt != nil && !next.saves {
			s.inFlight[device] = true
		}
	}
	return moves, nil
}

var errFound = errors.New("found")

// unblock rejects a head that the device has not subscribed to, if that lets another command go. It looks only
// at the newest few, so that one device's long queue does not hold up the other devices.
func (s *sender) unblock(ctx context.Context, known *situation) (step, error) {
	const newest = 16
	device := known.Head.Device
	err := s.store.Commands(ctx, store.CommandQuery{Tenant: device.Tenant, Device: device.Name, State: store.CommandPending, Limit: newest}, func(c store.Command) error {
		if known.isSubscribed(c.Topic) {
			return errFound
		}
		return nil
	})
	if !errors.Is(err, errFound) {
		return step{}, err
	}
	known.Head.End(known.now, store.CommandRejected, notSubscribed+", and other commands were waiting behind it")
	return step{saves: true}, nil
}
