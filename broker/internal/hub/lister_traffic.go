package hub

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/broker/internal/hub/walks"
	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/traffic"
)

// Traffic returns the hub's report, and on a walk's later pages where the nonconformers stood on the first.
func (l *Lister) Traffic(inLoop InLoop, query traffic.Query) (traffic.Answer, error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	var whole traffic.Report
	var now time.Time
	if err := inLoop(func(h *Hub) { whole, now = h.Traffic(), h.env.now }); err != nil {
		return traffic.Answer{}, err
	}
	answer := traffic.Answer{Report: whole.Only(query.Tenant)}
	key := walks.Key{ID: query.Walk.ID, Filter: model.Digest("traffic", query.Tenant)}
	if query.Walk.Resumes {
		answer.Ranks = l.walks.Recall(key, now)
		answer.Recalled = answer.Ranks != nil
	} else if query.Walk.ID != 0 {
		l.walks.Remember(key, answer.RanksNow(), now)
	}
	return answer, nil
}
