package container

import (
	"context"
	"fmt"
	"strings"

	"github.com/moby/moby/api/pkg/stdcopy"
)

// Command runs the holdfast command in the container, as in Command(ctx, "failed", "--json"), and returns its
// standard output. If the command fails, the error has what it wrote to standard error.
func (c *Container) Command(ctx context.Context, args ...string) (string, error) {
	line := append([]string{"holdfast"}, args...)
	status, streams, err := c.Exec(ctx, line)
	if err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(line, " "), err)
	}
	var output, complaint strings.Builder
	if _, err := stdcopy.StdCopy(&output, &complaint, streams); err != nil {
		return "", fmt.Errorf("%s: %w", strings.Join(line, " "), err)
	}
	if status != 0 {
		return output.String(), fmt.Errorf("%s: exit status %d: %s", strings.Join(line, " "), status, strings.TrimSpace(complaint.String()))
	}
	return output.String(), nil
}
