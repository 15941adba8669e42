//go:build long && unix

package recovery

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/testkit/target"
	"github.com/holdfast-mqtt/holdfast/test/site"
)

const (
	few, many = 50_000, 500_000
	// slackMiB is for caches and buffers of a fixed size, which the smaller run does not fill.
	slackMiB = 64
)

type cost struct{ seconds, peakMiB float64 }

// BenchmarkBackupAndRestore goes without keys, whose encryption costs the same at any size. Run it with -benchtime 1x.
func BenchmarkBackupAndRestore(b *testing.B) {
	defer target.Print()
	for _, kind := range []string{"sqlite", "mongodb"} {
		costs := map[int]map[string]cost{}
		for _, messages := range []int{few, many} {
			b.Run(fmt.Sprint(kind, "/", messages), func(b *testing.B) {
				build := site.New
				if kind == "sqlite" {
					build = site.NewWithoutDatabase
				}
				p := start(b, build(b, ""))
				for range messages / 10_000 {
					p.publish(10_000)
				}
				if p.Database != nil {
					p.AwaitDrained()
				} else {
					p.awaitStored()
				}
				kill(p.workers...)
				backup := p.measure(b, "backup", `exec holdfast backup "$BACKUPS/one" --no-keys`)
				kill(p.brokers...)
				p.destroyDatabase()
				p.must(os.RemoveAll(string(p.Dir) + "/journal"))
				restore := p.measure(b, "restore", `exec holdfast restore "$BACKUPS/one"`)
				costs[messages] = map[string]cost{"backup": backup, "restore": restore}
				b.ReportMetric(0, "ns/op")
			})
		}
		for what, large := range costs[many] {
			if small, ran := costs[few][what]; ran {
				measure := fmt.Sprintf("A %s on %s with ten times the data", what, kind)
				target.Under(b, measure+" takes", "%.1f times as long", large.seconds/small.seconds, 12)
				target.Under(b, measure+" needs", "%.0f MiB more", large.peakMiB-small.peakMiB, slackMiB)
			}
		}
	}
}

// measure reads the peak from /proc, since a child's rusage starts at its parent's size.
func (f *fixture) measure(b *testing.B, what, script string) cost {
	if runtime.GOOS != "linux" {
		b.Fatal("this benchmark needs /proc")
	}
	cmd, began := f.Shell(script, "BACKUPS="+f.backups), time.Now()
	cmd.Stderr = os.Stderr
	f.must(cmd.Start())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	var peakKiB float64
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case err := <-ended:
			f.must(err)
			b.ReportMetric(time.Since(began).Seconds(), what+"-s")
			b.ReportMetric((cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds(), what+"-cpu-s")
			b.ReportMetric(peakKiB/1024, what+"-MiB")
			return cost{time.Since(began).Seconds(), peakKiB / 1024}
		case <-tick:
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid))
			if words := strings.Fields(string(status)); slices.Contains(words, "VmHWM:") {
				_, _ = fmt.Sscan(words[slices.Index(words, "VmHWM:")+1], &peakKiB)
			}
		}
	}
}
