package dispatch

import "time"

// timing holds the times that tests shorten.
type timing struct {
	// leaseTerm is how long a dead or frozen worker holds up its devices.
	leaseTerm time.Duration
	// offerLife is for how long a broker may take an offer.
	offerLife time.Duration
	// A broker that does not answer holds newer commands back for orderPatience, since it may have older ones.
	// After lostAfter its devices are offline, and what was in flight there is unanswered.
	orderPatience, lostAfter time.Duration
	// stuckAfter is the age at which a broker's backlog of commands is a problem.
	stuckAfter time.Duration
}

func defaultTiming() timing {
	return timing{
		leaseTerm:     6 * time.Second,
		offerLife:     4 * time.Second,
		orderPatience: 3 * time.Second,
		lostAfter:     8 * time.Second,
		stuckAfter:    30 * time.Second,
	}
}

// silence adds up how long a broker has failed to answer. Each failed call counts for no more than its time limit,
// so a worker that was frozen itself does not blame the broker when it wakes.
type silence struct {
	length time.Duration
	cause  error
	// noted is when the last call ended.
	noted time.Time
}

func (s *silence) note(err error, limit time.Duration) {
	switch {
	case err == nil:
		s.length = 0
	case !s.noted.IsZero():
		s.length += min(time.Since(s.noted), limit)
	}
	s.cause, s.noted = err, time.Now()
}
