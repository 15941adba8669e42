package audit

import (
	"context"
	"errors"
)

// Trace finds the copies of a message.
func Trace(context.Context, Sources, Query) (Trail, error) { return Trail{}, errors.ErrUnsupported }
