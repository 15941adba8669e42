package model

import (
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// StuckClient is one that keeps connecting, and is disconnected each time for something that can never be accepted.
type StuckClient struct {
	Tenant   string `json:"tenant"`
	Name     string `json:"name"`
	ClientID string `json:"clientId"`
	Role     string `json:"role"`
	// Times counts its connections that have ended so. The rest is of the last one.
	Times  int           `json:"times"`
	Last   time.Time     `json:"last"`
	Reason ledger.Reason `json:"reason"`
	Cause  string        `json:"cause"`
	// CouldRecord says that "on_refusal: record" in its role would end the loop.
	CouldRecord bool `json:"couldRecord"`
}
