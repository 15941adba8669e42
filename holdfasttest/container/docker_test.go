//go:build long

package container_test

import (
	"context"
	"crypto/tls"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"

	"github.com/holdfast-mqtt/holdfast/client"
	"github.com/holdfast-mqtt/holdfast/holdfasttest/container"
	"github.com/holdfast-mqtt/holdfast/processor"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tryRun(t *testing.T, options ...testcontainers.ContainerCustomizer) (*container.Container, error) {
	t.Helper()
	image, err := container.BuildImage(t.Context())
	must(t, err)
	holdfast, err := container.Run(t.Context(), image, options...)
	testcontainers.CleanupContainer(t, holdfast)
	return holdfast, err
}

func run(t *testing.T, options ...testcontainers.ContainerCustomizer) *container.Container {
	t.Helper()
	holdfast, err := tryRun(t, options...)
	must(t, err)
	return holdfast
}

func newNetwork(t *testing.T) *testcontainers.DockerNetwork {
	t.Helper()
	made, err := network.New(t.Context())
	testcontainers.CleanupNetwork(t, made)
	must(t, err)
	return made
}

// publish returns the ID of a message that a broker has acknowledged.
func publish(t *testing.T, from *client.Client, topic string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	receipt, err := from.Publish(ctx, client.Message{Topic: topic})
	must(t, err)
	must(t, errors.Join(receipt.Wait(ctx), from.Status().Err))
	return receipt.ID().String()
}

// wantOnlyItsOwnMessage publishes one message, which must be all that is stored.
func wantOnlyItsOwnMessage(t *testing.T, holdfast *container.Container) {
	t.Helper()
	device, err := holdfast.Device(t.Context(), "1", "pump")
	must(t, err)
	id := publish(t, device, device.Topic())
	stored, err := holdfast.WaitMessages(t.Context(), 1)
	must(t, err)
	if len(stored) != 1 || stored[0].ID != id || stored[0].Client != "pump" {
		t.Errorf("got %+v", stored)
	}
}

func TestLongTheHostReachesEachListenerAndLeavesNoFile(t *testing.T) {
	ctx := t.Context()
	holdfast := run(t,
		container.WithConfig(`brokers: {b: {listeners: {second: {address: 127.0.0.1:8885}}}}`),
		container.WithConfig(`roles: {meter: {publish: ["${PREFIX}/#"]}}`),
		testcontainers.WithEnv(map[string]string{"PREFIX": "{tenant}/{name}/telemetry"}),
		network.WithNetwork([]string{"mqtt.test"}, newNetwork(t)))
	wantOnlyItsOwnMessage(t, holdfast)

	files, err := holdfast.Certificate(ctx, "2", "-gas", "meter")
	must(t, err)
	secure, err := client.LoadTLS(files.CAFile, files.CertFile, files.KeyFile)
	must(t, err)
	address, err := holdfast.Address(ctx, "b", "second")
	must(t, err)
	meter, err := client.Open(client.Options{Brokers: []string{address}, TLS: secure, Dir: t.TempDir()})
	must(t, err)
	publish(t, meter, meter.Topic())
	must(t, meter.Close())
	application, err := holdfast.Application(ctx, "2", "control")
	must(t, err)
	publish(t, application, "2/valve/telemetry")
	stored, err := holdfast.WaitMessages(ctx, 3)
	must(t, err)
	if m := stored[slices.IndexFunc(stored, func(m processor.Message) bool { return m.Client == "-gas" })]; m.Broker != "b" {
		t.Errorf("the meter's message is %+v", m)
	}

	// Another container would dial this name.
	files.TLS.ServerName = "mqtt.test"
	socket, err := tls.Dial("tcp", address, files.TLS)
	must(t, err)
	must(t, socket.Close())

	must(t, holdfast.Terminate(ctx))
	if _, err := os.Stat(files.KeyFile); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the key is left on the host: %v", err)
	}
	if _, err := application.Publish(ctx, client.Message{Topic: "2/x"}); !errors.Is(err, client.ErrClosed) {
		t.Errorf("after Terminate, a client gives %v", err)
	}
}

func TestLongARestartedContainerKeepsItsMessages(t *testing.T) {
	ctx := t.Context()
	holdfast := run(t)
	wantOnlyItsOwnMessage(t, holdfast)
	must(t, holdfast.Stop(ctx, nil))
	must(t, holdfast.Start(ctx))
	device, err := holdfast.Device(ctx, "1", "valve")
	must(t, err)
	publish(t, device, device.Topic())
	_, err = holdfast.WaitMessages(ctx, 2)
	must(t, err)
}

func TestLongABadCallNamesItsCure(t *testing.T) {
	ctx := t.Context()
	holdfast := run(t)
	device, err := holdfast.Device(ctx, "1", "pump")
	must(t, err)
	_, err = holdfast.Device(ctx, "1", "pump")
	wantError(t, err, "open already")
	_, err = holdfast.Device(ctx, "acme", "pump")
	wantError(t, err, "acme", "UUID")
	_, err = holdfast.Application(ctx, "1", "pump")
	wantError(t, err, "the role device", "another name")
	_, err = holdfast.Certificate(ctx, "1", "gas", "meter")
	wantError(t, err, `unknown role "meter"`)
	_, err = holdfast.Address(ctx, "c", "mqtts")
	wantError(t, err, `"c"`, "[a, b]")
	_, err = holdfast.Address(ctx, "a", "ws")
	wantError(t, err, `"ws"`, "[mqtts]")
	_, _, err = holdfast.Databases()
	wantError(t, err, "WithMongoDB")
	_, err = holdfast.Command(ctx, "mesages")
	wantError(t, err, "exit status", "mesages")

	refused, err := device.Publish(ctx, client.Message{Topic: "1/valve/telemetry"})
	must(t, err)
	wantError(t, refused.Wait(ctx), "refused")
	brief, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err = holdfast.WaitMessages(brief, 1)
	wantError(t, err, "0 are stored", "deadline", "not_authorized", "1/valve/telemetry")
}

func TestLongAFailedStartReturnsTheContainerAndTheCause(t *testing.T) {
	holdfast, err := tryRun(t, container.WithConfig("\nlimit: {}"))
	wantError(t, err, "overlay-1.yaml:2", "limits")
	if holdfast == nil {
		t.Error("the container is not returned, so nothing removes it")
	}
}

func TestLongAFailedBuildQuotesItsLog(t *testing.T) {
	// Holdfast's own image is at hand, and has no shell to build with.
	image, err := container.BuildImage(t.Context())
	must(t, err)
	t.Setenv("GO_IMAGE", image)
	_, err = container.BuildImage(t.Context())
	wantError(t, err, "its log ends with", "RUN export")
}
