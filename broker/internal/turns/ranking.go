package turns

import (
	"container/heap"
	"slices"
	"time"
)

// To work a debt off, all the others must have had as much. Among thousands, one long turn would so cost a
// minute. Whoever has had no turn for a whole period is therefore forgiven. A period lasts for shortestPeriod,
// and until there has been a turn for each competitor.
const shortestPeriod = time.Second

const maxSpares = 1024

// ranking orders competitors by the time that they have had. This is start-time fair queuing: whoever
// comes back from a pause starts level with the one being served, so a pause earns no credit and clears no debt.
type ranking[V any] struct {
	byKey   map[string]*competitor[V]
	order   competitors[V]
	current *competitor[V]
	waiting int
	// level is where a newcomer starts, and highest is the most that anyone has had.
	level, highest time.Duration
	tickets        uint64
	period         period
	// spares are forgotten competitors. In a fleet, nearly each item is the only one of its name.
	spares []*competitor[V]
}

// period counts the turns and their time since the ticket firstTicket was given out.
type period struct {
	firstTicket uint64
	turns       int
	spent       time.Duration
}

type competitor[V any] struct {
	key     string
	value   V
	waiting int
	served  time.Duration
	// ticket breaks ties, in favour of the one that has waited longest.
	ticket uint64
	index  int
}

// join counts one more item for the key, and returns where its items are kept.
func (r *ranking[V]) join(key string) *V {
	c := r.byKey[key]
	if c == nil {
		c = r.add(key)
	} else if c.waiting == 0 {
		c.served = max(c.served, r.level)
		r.renewTicket(c)
	}
	c.waiting++
	r.waiting++
	return &c.value
}

func (r *ranking[V]) add(key string) *competitor[V] {
	if r.byKey == nil {
		r.byKey = map[string]*competitor[V]{}
	}
	r.tickets++
	c := r.takeSpare()
	c.key, c.served, c.ticket = key, r.level, r.tickets
	r.byKey[key] = c
	heap.Push(&r.order, c)
	return c
}

func (r *ranking[V]) takeSpare() *competitor[V] {
	last := len(r.spares) - 1
	if last < 0 {
		return new(competitor[V])
	}
	c := r.spares[last]
	r.spares = r.spares[:last]
	return c
}

// next takes one item from the count of the competitor whose turn it is.
func (r *ranking[V]) next() *competitor[V] {
	// One that comes first with nothing to do has no debt left, and can be forgotten.
	for r.order[0].competitor.waiting == 0 {
		r.forget(r.order[0].competitor)
	}
	r.current = r.order[0].competitor
	r.level = max(r.level, r.current.served)
	r.current.waiting--
	r.waiting--
	return r.current
}

func (r *ranking[V]) forget(first *competitor[V]) {
	delete(r.byKey, first.key)
	heap.Pop(&r.order)
	if len(r.spares) < maxSpares {
		*first = competitor[V]{}
		r.spares = append(r.spares, first)
	}
}

func (r *ranking[V]) charge(spent time.Duration) {
	r.current.served += spent
	r.highest = max(r.highest, r.current.served)
	r.renewTicket(r.current)
	if r.waiting == 0 {
		r.level = r.highest // time that no one else wanted is no debt
	}
	r.period.turns++
	r.period.spent += spent
	if r.period.spent >= shortestPeriod && r.period.turns >= len(r.order) {
		r.endPeriod()
	}
}

func (r *ranking[V]) endPeriod() {
	for i := range r.order {
		if c := r.order[i].competitor; c.ticket < r.period.firstTicket {
			c.served = min(c.served, r.level)
			r.order[i] = c.rank()
		}
	}
	heap.Init(&r.order)
	r.period = period{firstTicket: r.tickets + 1}
}

func (r *ranking[V]) renewTicket(c *competitor[V]) {
	r.tickets++
	c.ticket = r.tickets
	r.order[c.index] = c.rank()
	heap.Fix(&r.order, c.index)
}

// rank has a copy of what competitors are compared by. Among thousands, following a pointer for each comparison
// would take most of a turn's time.
type rank[V any] struct {
	served     time.Duration
	ticket     uint64
	competitor *competitor[V]
}

func (c *competitor[V]) rank() rank[V] { return rank[V]{c.served, c.ticket, c} }

// competitors is a heap.
type competitors[V any] []rank[V]

func (h *competitors[V]) Len() int { return len(*h) }

func (h *competitors[V]) Less(i, j int) bool {
	a, b := &(*h)[i], &(*h)[j]
	return a.served < b.served || a.served == b.served && a.ticket < b.ticket
}

func (h *competitors[V]) Swap(i, j int) {
	all := *h
	all[i], all[j] = all[j], all[i]
	all[i].competitor.index, all[j].competitor.index = i, j
}

func (h *competitors[V]) Push(value any) {
	c := value.(*competitor[V])
	c.index = len(*h)
	*h = append(*h, c.rank())
}

func (h *competitors[V]) Pop() any {
	last := len(*h) - 1
	c := (*h)[last].competitor
	*h = slices.Delete(*h, last, last+1)
	return c
}
