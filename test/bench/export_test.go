package bench

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

// lineCounter counts the lines that are written to it.
type lineCounter int

func (c *lineCounter) Write(data []byte) (int, error) {
	*c += lineCounter(bytes.Count(data, []byte("\n")))
	return len(data), nil
}

type processID int

func (p processID) PID() int { return int(p) }

// printCSV returns the command's peak memory. It looks while the command waits to print its last lines.
func printCSV(b *testing.B, s *site.Site, messages int, printed *lineCounter) float64 {
	command := s.Shell("exec holdfast messages --csv")
	output, err := command.StdoutPipe()
	must(b, err)
	must(b, command.Start())
	for int(*printed) < messages-1000 {
		_, err := io.CopyN(printed, output, 4096)
		must(b, err)
	}
	peak := peakMemory(b, processID(command.Process.Pid))
	_, err = io.Copy(printed, output)
	must(b, errors.Join(err, command.Wait()))
	return peak
}

// exportMemory returns the peak megabytes of a new console, and of the command, that export all messages.
func exportMemory(b *testing.B, s *site.Site, messages int) (ofConsole, ofCommand, perSecond float64) {
	console := s.StartConsole()
	defer console.Stop()
	var sheet, lines, printed lineCounter
	caller, started := logIn(b, s), time.Now()
	caller.call(http.MethodGet, "messages/export", "", &sheet)
	perSecond = float64(messages) / time.Since(started).Seconds()
	caller.call(http.MethodGet, "messages/export?format=jsonl&by=created", "", &lines)
	ofCommand = printCSV(b, s, messages, &printed)
	if int(sheet) != messages+1 || int(lines) != messages || printed != sheet {
		b.Fatalf("%d messages gave %d, %d and %d lines", messages, sheet, lines, printed)
	}
	return peakMemory(b, console) / megabyte, ofCommand / megabyte, perSecond
}

// BenchmarkExport compares the memory of exporting 1,000,000 messages with that of 100,000.
func BenchmarkExport(b *testing.B) {
	for _, kind := range storeKinds {
		b.Run(kind.name, func(b *testing.B) {
			s := kind.site(b, "")
			few, many := scaled(100_000), scaled(1_000_000)
			fillArchive(b, s.OpenStore(), 0, few)
			console, command, _ := exportMemory(b, s, few)
			fillArchive(b, s.OpenStore(), few, many)
			consoleAfter, commandAfter, perSecond := exportMemory(b, s, many)
			target.Note("CSV from "+kind.name, "%.0f/s", perSecond)
			for _, who := range []struct {
				name         string
				small, large float64
			}{{"the console", console, consoleAfter}, {"the command", command, commandAfter}} {
				target.Note(fmt.Sprintf("Peak memory of %s, exporting 100,000 from %s", who.name, kind.name), "%.0f MB", who.small)
				target.Under(b, "Exporting ten times as many, against that", "%.2f times", who.large/who.small, 1.25)
			}
		})
	}
}
