package admin

import (
	"context"
	"fmt"
	"net/http"

	"github.com/holdfast-mqtt/holdfast/internal/model"
	"github.com/holdfast-mqtt/holdfast/internal/model/ledger"
)

// PathDrops takes GET ?run=&revision= of a ledger.Mark, and &walk=&resumes= of a model.Walk.
const PathDrops = "/v1/drops"

// Binary is an answer that travels as CBOR, because it can be large.
type Binary interface{ TravelsAsCBOR() }

// ContentTypeCBOR marks a Binary answer.
const ContentTypeCBOR = "application/cbor"

// DropChanges is the answer at PathDrops.
type DropChanges struct{ ledger.Changes }

// TravelsAsCBOR marks an answer that can be large.
func (DropChanges) TravelsAsCBOR() {}

// Drops returns how the broker's ledger has changed since a mark. The walk is zero for a reader without pages.
func (c *Client) Drops(ctx context.Context, since ledger.Mark, walk model.Walk) (DropChanges, error) {
	path := fmt.Sprintf("%s?run=%d&revision=%d&walk=%d&resumes=%t", PathDrops, since.Run, since.Revision, uint64(walk.ID), walk.Resumes)
	return call[DropChanges](ctx, c, http.MethodGet, path, nil)
}
