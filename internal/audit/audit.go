package audit

import (
	"context"
	"errors"
)

// Run audits the brokers' records.
func Run(context.Context, Sources, Options) (Report, error) { return Report{}, errors.ErrUnsupported }
