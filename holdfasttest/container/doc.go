// Package container is the testcontainers-go module for Holdfast. It runs "holdfast up" in one container:
// two brokers, the workers, and a store in SQLite or in a container of MongoDB.
//
//	image, err := container.BuildImage(ctx)
//	holdfast, err := container.Run(ctx, image)
//	testcontainers.CleanupContainer(t, holdfast)
//
// Use it to test the released program, or with other containers. Package holdfasttest starts sooner and needs
// no Docker. docs/testing.md is the manual.
package container
