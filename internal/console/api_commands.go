package console

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/admin"
	"github.com/holdfast-mqtt/holdfast/internal/base/paging"
	"github.com/holdfast-mqtt/holdfast/internal/command"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/devices"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
	"github.com/holdfast-mqtt/holdfast/internal/store"
)

// maxSendBytes has room for the largest command, even if JSON spells each of its bytes with six.
const maxSendBytes = 8 * store.MaxCommandBytes

var entryPattern = regexp.MustCompile(`^[0-9a-f]{32}$`)

func parseEntry(text string) (string, error) {
	if !entryPattern.MatchString(text) {
		return "", fmt.Errorf("%.40q is not the _id of a command, which has 32 hex digits", text)
	}
	return text, nil
}

func showCommand(c store.Command) shown[listing.Command] {
	var payload shownPayload
	c.Payload, payload = show(c.Payload)
	return shown[listing.Command]{Document: listing.Command(c), shownPayload: payload}
}

func (a *devicesAPI) commands(ctx context.Context, f *filters) (none list[shown[listing.Command]], _ error) {
	page := f.pageByTime()
	filter := devices.CommandFilter{
		Tenant: take(f, "tenant", parseTenant), Device: f.plainText("device"), ID: f.plainText("id"),
		State: string(take(f, "state", oneOf(store.CommandStates()...))),
	}
	filter.Since, filter.Until = f.period()
	service, err := a.checkedDevices(f)
	if err != nil {
		return none, err
	}
	answer, err := readPage(page, func(request paging.Request, add func(shown[listing.Command], paging.Point)) error {
		filter.Page = request
		return service.Commands(ctx, filter, func(one store.Command) error {
			add(showCommand(one), one.Point())
			return nil
		})
	})
	if err != nil && ranOut(ctx, time.Second) {
		return none, fromSearch(ctx, err, narrowByTime)
	}
	return answer, fromDevices(err)
}

func (a *devicesAPI) command(ctx context.Context, f *filters) (none shown[listing.Command], _ error) {
	entry, tenant := take(f, "entry", parseEntry), take(f, "tenant", parseTenant)
	if entry == "" {
		f.require("entry", errors.New("give the command's _id"))
	}
	service, err := a.checkedDevices(f)
	if err != nil {
		return none, err
	}
	found, err := service.Command(ctx, entry)
	if err == nil && tenant != "" && found.Device.Tenant != tenant {
		return none, fromDevices(devices.ErrNoCommand)
	}
	return showCommand(found), fromDevices(err)
}

// sendRequest has the names of a command's document, where its payload and correlationData are in base64 too.
type sendRequest struct {
	Tenant string `json:"tenant"`
	Device string `json:"device"`
	Topic  string `json:"topic"`
	// Text and Payload are pointers, so that an empty command is sent only on purpose.
	Text    *string `json:"text"`
	Payload *string `json:"payload"`
	ID      string  `json:"id"`
	QoS     *byte   `json:"qos"`
	TTL     string  `json:"ttl"`
	Key     string  `json:"key"`
	Once    bool    `json:"once"`

	ContentType     string     `json:"contentType"`
	ResponseTopic   string     `json:"responseTopic"`
	CorrelationData string     `json:"correlationData"`
	Properties      [][]string `json:"properties"`
}

// LogValue leaves out the payload and the properties, which may hold a device's secret.
func (r sendRequest) LogValue() slog.Value {
	return slog.StringValue(fmt.Sprintf("tenant %.80q, device %.200q, topic %.200q, id %.80q", r.Tenant, r.Device, r.Topic, r.ID))
}

func readSend(r *http.Request) (sendRequest, error) {
	return readBodyUpTo[sendRequest](r, maxSendBytes, refuse(http.StatusRequestEntityTooLarge,
		"%v: a command has %s at most; send a link to the data instead", command.ErrTooLarge, config.Size(store.MaxCommandBytes)))
}

func (r *sendRequest) request() (_ command.Request, err error) {
	request := command.Request{
		Tenant: r.Tenant, Device: r.Device, Topic: r.Topic, ID: r.ID, QoS: 1, Key: r.Key, Once: r.Once,
		ContentType: r.ContentType, ResponseTopic: r.ResponseTopic,
	}
	if r.QoS != nil {
		request.QoS = *r.QoS
	}
	if r.TTL != "" {
		request.TTL, err = config.ParseDuration(r.TTL)
		if err != nil || request.TTL <= 0 {
			return request, fmt.Errorf("the ttl %.40q is no time to live; give a duration such as 10m, or leave it out", r.TTL)
		}
	}
	for _, pair := range r.Properties {
		if len(pair) != 2 {
			return request, errors.New(`each of the properties is a pair, such as ["unit", "kWh"]`)
		}
		request.Properties = append(request.Properties, store.Property{Name: pair[0], Value: pair[1]})
	}
	if r.CorrelationData != "" {
		request.CorrelationData, err = base64.StdEncoding.DecodeString(r.CorrelationData)
		if err != nil {
			return request, fmt.Errorf("the correlationData is not base64: %w", err)
		}
	}
	request.Payload, err = r.payload()
	return request, err
}

func (r *sendRequest) payload() ([]byte, error) {
	if (r.Text == nil) == (r.Payload == nil) {
		return nil, errors.New(`give either "text", or "payload" in base64; for a command without a payload, give "text": ""`)
	}
	if r.Text != nil {
		return []byte(*r.Text), nil
	}
	payload, err := base64.StdEncoding.DecodeString(*r.Payload)
	if err != nil {
		return nil, fmt.Errorf("the payload is not base64, so correct it, or send it as text: %w", err)
	}
	return payload, nil
}

func (a *devicesAPI) sendCommand(ctx context.Context, asked sendRequest) (none listing.Sent, _ error) {
	service, err := a.devices()
	if err != nil {
		return none, err
	}
	request, err := asked.request()
	if err != nil {
		return none, badRequest(err)
	}
	request.Via, request.Sender = store.ViaHTTP, admin.UserOf(ctx)
	sent, err := service.Send(ctx, request)
	err = fromDevices(err)
	if errors.As(err, new(refusal)) {
		return none, err
	}
	if err != nil {
		return none, fmt.Errorf("the command may or may not be stored, and a request with an id is safe to repeat: %w", err)
	}
	if sent.Repeated {
		sent.Warnings = append(sent.Warnings, "an earlier request had this ID, topic and payload, so no second command was stored")
	}
	return listing.Sent(sent), nil
}

// cancelRequest has no form that means all of a device's commands.
type cancelRequest struct {
	Entry  string `json:"entry"`
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	Device string `json:"device"`
	// All allows an ID that several pending commands have.
	All bool `json:"all"`
}

func (r cancelRequest) LogValue() slog.Value {
	return slog.StringValue(fmt.Sprintf("entry %.40q, id %.80q, tenant %.80q, device %.200q, all %t", r.Entry, r.ID, r.Tenant, r.Device, r.All))
}

func (r cancelRequest) commands(ctx context.Context, service *devices.Service) ([]store.Command, error) {
	switch {
	case r.Entry == "" && r.ID != "" && r.Tenant != "":
		found, err := service.Select(ctx, devices.Selection{Tenant: r.Tenant, Device: r.Device, IDs: []string{r.ID}})
		if _, count := devices.SharedID(found); count > 0 && !r.All {
			return nil, refuse(http.StatusBadRequest, `%d pending commands have this ID; name one by "entry", which is its _id, or add "all": true`, count)
		}
		return found, fromDevices(err)
	case r.Entry == "" || r != cancelRequest{Entry: r.Entry}:
		return nil, refuse(http.StatusBadRequest, `name the command either by "entry", which is its _id, or by "id" and "tenant"`)
	}
	if _, err := parseEntry(r.Entry); err != nil {
		return nil, badRequest(err)
	}
	found, err := service.Command(ctx, r.Entry)
	return []store.Command{found}, fromDevices(err)
}

func (a *devicesAPI) cancelCommand(ctx context.Context, asked cancelRequest) (none list[listing.Cancellation], _ error) {
	service, err := a.devices()
	if err != nil {
		return none, err
	}
	chosen, err := asked.commands(ctx, service)
	if err != nil {
		return none, err
	}
	outcomes, err := service.Cancel(ctx, chosen, admin.UserOf(ctx))
	if err != nil {
		return none, fromDevices(err)
	}
	if len(outcomes) == 0 {
		return none, fromDevices(devices.ErrNoCommand)
	}
	var ended []listing.Cancellation
	for _, one := range slices.Backward(outcomes) {
		if one.Outcome != devices.Finished {
			ended = append(ended, listing.Cancellation(one))
		}
	}
	if len(ended) == 0 {
		return none, refuse(http.StatusConflict, "the command has finished already, as %s, so nothing was cancelled", outcomes[len(outcomes)-1].State)
	}
	return listOf(ended, nil), nil
}
