package processor_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"strings"

	"go.mongodb.org/mongo-driver/v2/bson"
	"go.mongodb.org/mongo-driver/v2/mongo"
	"go.mongodb.org/mongo-driver/v2/mongo/options"

	"github.com/holdfast-mqtt/holdfast/processor"
)

// Each reading adds to its meter's total exactly once, however many copies of this program run.
func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	client, err := mongo.Connect(options.Client().ApplyURI(os.Getenv("MONGODB_URL")))
	if err != nil {
		log.Print(err)
		return
	}
	billing := client.Database("billing")

	err = processor.Run(ctx, processor.Options{
		Group:  "billing",
		Source: client.Database("holdfast"),
		State:  billing,
		Topic:  "+/+/telemetry/energy",
	}, func(ctx context.Context, batch []processor.Message) error {
		for _, message := range batch {
			var reading struct {
				WattHours int64 `json:"wh"`
			}
			if err := message.Decode(&reading); err != nil {
				return err
			}
			meter := message.Tenant + "/" + message.Client
			add := bson.M{"$inc": bson.M{"wh": reading.WattHours}}
			if _, err := billing.Collection("totals").UpdateByID(ctx, meter, add, options.UpdateOne().SetUpsert(true)); err != nil {
				return fmt.Errorf("add to the total of %s: %w", meter, err)
			}
		}
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}

// An effect outside MongoDB happens at least once, and the other side tells a repetition by its key.
func ExampleErrNotNow() {
	var client *mongo.Client // connected as above

	err := processor.Run(context.Background(), processor.Options{
		Group: "alarms", Source: client.Database("holdfast"), State: client.Database("alarms"),
		NoTransaction: true, StartAtEnd: true,
	}, func(ctx context.Context, batch []processor.Message) error {
		for _, message := range batch {
			request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost:8000/alarms", strings.NewReader(message.Topic))
			if err != nil {
				return err
			}
			request.Header.Set("Idempotency-Key", message.Key)
			response, err := http.DefaultClient.Do(request)
			if err != nil {
				return fmt.Errorf("%w: %w", processor.ErrNotNow, err)
			}
			_ = response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return fmt.Errorf("the alarm was refused: %s", response.Status)
			}
		}
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}

func ExampleMessage_Decode() {
	var reading struct {
		Value float64 `json:"value"`
	}
	err := processor.Message{Payload: []byte("21.5")}.Decode(&reading)
	fmt.Println(reading.Value, err)
	// Output: 21.5 <nil>
}

// A meter's supply is marked as cut, and the command to cut it is stored, both or neither.
func ExampleSend() {
	var client *mongo.Client // connected as above
	prepaid := client.Database("prepaid")

	err := processor.Run(context.Background(), processor.Options{
		Group: "prepaid", Source: client.Database("holdfast"), State: prepaid, Topic: "+/+/telemetry/empty",
	}, func(ctx context.Context, batch []processor.Message) error {
		for _, message := range batch {
			meter := message.Tenant + "/" + message.Client
			if _, err := prepaid.Collection("meters").UpdateByID(ctx, meter, bson.M{"$set": bson.M{"supply": "off"}}); err != nil {
				return fmt.Errorf("cut off %s: %w", meter, err)
			}
			// With the key, a meter that is away gets only the latest decision about its supply.
			err := processor.Send(ctx, processor.Command{Tenant: message.Tenant, Device: message.Client, Topic: "supply", Payload: []byte("off"), Key: "supply"})
			if err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}
