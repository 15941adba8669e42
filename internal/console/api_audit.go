package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-mqtt/holdfast/internal/ops/audit"
	"github.com/holdfast-mqtt/holdfast/internal/ops/listing"
)

// maxMissing bounds the records without a state that an audit keeps. Its sums count all.
const maxMissing = 200

// auditSources takes the routes, tenants, commands and retention from the configuration as it is now. The
// brokers stay those that the console is connected to.
func (c *Console) auditSources() (audit.Sources, error) {
	current, err := c.currentConfig()
	if err != nil {
		return audit.Sources{}, err
	}
	rules := *c.Config
	rules.Store.Keep, rules.Store.KeepFailed = current.Store.Keep, current.Store.KeepFailed
	rules.Tenants, rules.Routes, rules.Commands = current.Tenants, current.Routes, current.Commands
	return audit.Sources{Config: &rules, Fleet: c.Fleet, Store: c.Store}, nil
}

func (c *Console) trace(ctx context.Context, f *filters) (audit.Trail, error) {
	sources, err := c.auditSources()
	if err != nil {
		return audit.Trail{}, err
	}
	query := audit.Query{Tenant: take(f, "tenant", parseTenant)}
	if sources.Config.Commands.On() {
		// A command that was published may have any text as its ID, so the trace judges it.
		query.ID = strings.TrimSpace(f.plainText("id"))
	} else {
		query.ID = c.takeID(ctx, f, query.Tenant)
	}
	query.Since, query.Until = f.period()
	if err := f.check(); err != nil {
		return audit.Trail{}, err
	}
	if query.ID == "" || query.Tenant == "" {
		return audit.Trail{}, refuse(http.StatusBadRequest, "give the filter id and the filter tenant, since an ID is unique only within its tenant")
	}
	trail, err := audit.Trace(ctx, sources, query)
	if errors.As(err, new(audit.QueryError)) {
		err = badRequest(err)
	}
	return trail, err
}

// auditor runs one audit at a time, apart from any request, since it can take minutes.
type auditor struct {
	// jobs has room for the one audit that is about to run.
	jobs chan auditJob

	mutex sync.Mutex
	last  auditAnswer
	stop  context.CancelFunc
}

type auditRequest struct {
	Broker string `json:"broker"`
	Route  string `json:"route"`
	Since  string `json:"since"`
}

type auditJob struct {
	sources audit.Sources
	options audit.Options
	// stopped ends when a user stops the audit.
	stopped context.Context
}

// auditAnswer is the running audit, or the last. Once that has ended, it has a Report or an Error.
type auditAnswer struct {
	Running bool          `json:"running"`
	Asked   auditRequest  `json:"asked"`
	Done    uint64        `json:"done"`
	Total   uint64        `json:"total"`
	Missing []audit.Copy  `json:"missing,omitempty"`
	Report  *audit.Report `json:"report,omitempty"`
	Error   string        `json:"error,omitempty"`
}

func (a *auditor) update(change func(*auditAnswer)) auditAnswer {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	change(&a.last)
	return a.last
}

func (c *Console) lastAudit(_ context.Context, f *filters) (auditAnswer, error) {
	return c.audit.update(func(*auditAnswer) {}), f.check()
}

func (c *Console) startAudit(_ context.Context, asked auditRequest) (_ auditAnswer, err error) {
	options := audit.Options{Broker: asked.Broker, Route: asked.Route}
	if asked.Since != "" {
		options.Since, err = listing.ParseTime(asked.Since, time.Now())
		if err != nil {
			return auditAnswer{}, badRequest(fmt.Errorf("the filter since: %w", err))
		}
	}
	sources, err := c.auditSources()
	if err != nil {
		return auditAnswer{}, err
	}
	if err := audit.Check(sources, options); err != nil {
		return auditAnswer{}, badRequest(err)
	}
	answer := c.audit.update(func(last *auditAnswer) {
		if last.Running {
			err = refuse(http.StatusConflict, "an audit is running already; wait for its end, or stop it")
			return
		}
		job := auditJob{sources: sources, options: options}
		job.stopped, c.audit.stop = context.WithCancel(context.Background())
		*last = auditAnswer{Running: true, Asked: asked}
		c.audit.jobs <- job
	})
	return answer, err
}

func (c *Console) stopAudit(context.Context, struct{}) (auditAnswer, error) {
	return c.audit.update(func(last *auditAnswer) {
		if last.Running {
			c.audit.stop()
		}
	}), nil
}

func (c *Console) runAudits(ctx context.Context) {
	for {
		select {
		case job := <-c.audit.jobs:
			c.runAudit(ctx, job)
		case <-ctx.Done():
			return
		}
	}
}

func (c *Console) runAudit(ctx context.Context, job auditJob) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(job.stopped, cancel)()
	job.options.OnProgress = func(done, total uint64) {
		c.audit.update(func(last *auditAnswer) { last.Done, last.Total = done, total })
	}
	job.options.OnMissing = func(record audit.Copy) error {
		c.audit.update(func(last *auditAnswer) {
			if len(last.Missing) < maxMissing {
				last.Missing = append(last.Missing, record)
			}
		})
		return nil
	}
	report, err := audit.Run(ctx, job.sources, job.options)
	c.audit.update(func(last *auditAnswer) {
		last.Running = false
		switch {
		case ctx.Err() != nil:
			last.Error = "the audit was stopped"
		case err != nil:
			last.Error = err.Error()
		default:
			last.Report = &report
		}
	})
}
