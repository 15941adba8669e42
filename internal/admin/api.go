// Package admin defines a broker's admin API, which is JSON over mTLS, and a client for it.
package admin

// The API's routes.
const (
	PathStatus = "/v1/status" // GET: Status
	PathSeek   = "/v1/seek"   // POST SeekRequest: SeekResult

	PathReload = "/v1/reload" // POST: Reloaded

	PathChannels   = "/v1/channels"            // GET ?limit=: []ChannelStatus with their consumers
	PathSessions   = "/v1/sessions"            // GET ?tenant=&client=&name=&limit=: []Session
	PathRemove     = "/v1/sessions/remove"     // POST Owner: Removed
	PathDisconnect = "/v1/sessions/disconnect" // POST SessionQuery: the []Session that were disconnected
)

// Problem is the body of every answer that is not a success.
type Problem struct {
	Error string `json:"error"`
}
