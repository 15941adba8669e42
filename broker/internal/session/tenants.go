package session

import (
	"fmt"
	"maps"

	"github.com/holdfast-mqtt/holdfast/broker/internal/journal"
	"github.com/holdfast-mqtt/holdfast/broker/internal/wire"
	"github.com/holdfast-mqtt/holdfast/internal/config"
)

// usage is what one tenant's quota is compared with.
type usage struct {
	quota                 config.Quota
	connections, sessions int
	// bytes are those of its records in the channels, and of its clients' queues.
	bytes    int64
	retained journal.Retention
}

func (h *Hub) usageOf(tenant string) *usage {
	u := h.tenants[tenant]
	if u == nil {
		u = &usage{quota: config.QuotaOf(tenant, h.config.Tenants, &h.config.Limits), retained: journal.Retention{Tenant: tenant}}
		h.tenants[tenant] = u
	}
	return u
}

func (h *Hub) charge(tenant string, bytes int64) { h.usageOf(tenant).bytes += bytes }

func (h *Hub) refund(tenant string, bytes int64) { h.charge(tenant, -bytes) }

// countRetained adds a retained message to the totals, or with -1 takes it out.
func (h *Hub) countRetained(r *journal.Record, sign int) {
	u, size := h.usageOf(r.Publisher.Tenant), int64(sign)*r.Size()
	u.retained.Messages, u.retained.Bytes = u.retained.Messages+sign, u.retained.Bytes+size
	h.counters.Retained, h.counters.RetainedBytes = h.counters.Retained+sign, h.counters.RetainedBytes+size
	h.unsavedTenants[u] = struct{}{}
}

func (h *Hub) forgetIdleTenants() {
	maps.DeleteFunc(h.tenants, func(_ string, u *usage) bool {
		_, unsaved := h.unsavedTenants[u]
		return u.sessions == 0 && u.bytes == 0 && u.retained.Messages == 0 && !unsaved
	})
}

// checkTenant refuses a CONNECT that the tenant has no right to, or no room for. old may be nil.
func (h *Hub) checkTenant(tenant string, old *session) *wire.Error {
	switch u := h.usageOf(tenant); {
	case !config.Serves(h.config.Serves, tenant):
		return notServed(tenant)
	case u.quota.Connections > 0 && u.connections >= u.quota.Connections && (old == nil || old.conn == nil):
		return overQuota(tenant, int64(u.connections), "connections", "connections")
	case u.quota.Sessions > 0 && u.sessions >= u.quota.Sessions && old == nil:
		return overQuota(tenant, int64(u.sessions), "sessions", "sessions")
	}
	return nil
}

func notServed(tenant string) *wire.Error {
	return &wire.Error{Reason: wire.NotAuthorized, Detail: fmt.Sprintf("this broker does not serve tenant %q; connect to one of that tenant's", tenant)}
}

// checkJournalQuota refuses size more bytes where the tenant has no room for them.
func (h *Hub) checkJournalQuota(tenant string, size int64) *wire.Error {
	u := h.usageOf(tenant)
	if held := u.bytes + u.retained.Bytes; u.quota.Journal > 0 && held+size > int64(u.quota.Journal) {
		return overQuota(tenant, held, "bytes in the journal", "journal")
	}
	return nil
}

func overQuota(tenant string, held int64, what, key string) *wire.Error {
	return &wire.Error{Reason: wire.QuotaExceeded, Detail: fmt.Sprintf("tenant %s has %d %s, and its quota.%s allows no more", tenant, held, what, key)}
}
