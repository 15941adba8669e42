// Package setup creates what an installation lacks: its configuration, its CA and Holdfast's own certificates.
package setup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/holdfast-mqtt/holdfast/internal/base/atomicfile"
	"github.com/holdfast-mqtt/holdfast/internal/config"
	"github.com/holdfast-mqtt/holdfast/internal/ops/usage"
)

// Request is what init and up were asked for.
type Request struct {
	Source config.Source
	// StoreURL and PortOffset are unset to accept what is configured, or the default.
	StoreURL   string
	PortOffset *int
	// CheckStore, if set, is the store's own verdict on StoreURL.
	CheckStore func(url string) error
	// Hosts must be in every broker's certificate, beside the configured ones.
	Hosts []string
	// RSA gives each broker an RSA certificate beside its own.
	RSA bool
	// ValidFrom, if set, is the latest time at which the CA's and the brokers' certificates may start.
	ValidFrom time.Time
	// Reissue allows replacing a broker's certificate that lacks a host, or starts too late.
	Reissue bool
	// NeedPorts refuses to write a first configuration whose ports are taken, since --port-offset
	// could not move them afterwards.
	NeedPorts bool
	// NoConsole leaves the console's port out of that.
	NoConsole bool
}

// Result is a usable installation.
type Result struct {
	Config   *config.Config
	Warnings config.Problems
	// Written lists the new files, without the keys.
	Written []string
}

// Ensure writes what is missing and changes nothing that is there. If nothing is missing, it needs
// neither the CA's key nor the right to write.
func Ensure(request Request) (Result, error) {
	text, err := request.render()
	if err != nil {
		return Result{}, usage.Mark(err)
	}
	var result Result
	file := request.Source.Dir.File()
	if isAbsent(file) {
		// A call that is going to be refused must not leave its flags behind in a file.
		trial := request.Source
		trial.Base = text
		loaded, _, err := request.load(trial)
		if err == nil && request.NeedPorts {
			err = request.checkPortsFree(loaded)
		}
		if err != nil {
			return Result{}, err
		}
		written, err := request.writeConfig(text)
		if err != nil {
			return Result{}, fmt.Errorf("cannot write the configuration: %w; choose a folder that this user may write to, with --dir", err)
		}
		if written {
			result.Written = append(result.Written, file)
		}
	}
	result.Config, result.Warnings, err = request.load(request.Source)
	if err != nil {
		return result, err
	}
	mounted := mountedFiles{}
	certificates := &certifier{Request: request, dir: request.Source.Dir.PKI()}
	for _, id := range certificates.identities(result.Config) {
		mounted.note(certificates.dir, id)
	}
	err = certificates.ensureAll(result.Config)
	result.Warnings = append(result.Warnings, certificates.warnings...)
	for _, path := range mounted.replaced() {
		result.Warnings = append(result.Warnings, config.Problem{Position: config.Position{File: path}, Message: restartAdvice})
	}
	result.Written = append(result.Written, certificates.written...)
	return result, err
}

func (r Request) render() ([]byte, error) {
	initial := config.Initial{StoreURL: r.StoreURL, Hosts: r.Hosts}
	if r.PortOffset != nil {
		initial.PortOffset = *r.PortOffset
	}
	for _, host := range r.Hosts {
		if err := config.CheckHost(host); err != nil {
			return nil, fmt.Errorf("--hosts: %w", err)
		}
	}
	if err := r.checkStoreURL(); err != nil {
		return nil, fmt.Errorf("--store: %w", err)
	}
	return initial.Render()
}

// checkStoreURL keeps a URL that no store accepts out of the configuration.
func (r Request) checkStoreURL() error {
	if r.StoreURL == "" {
		return nil
	}
	url, err := config.Expand(r.StoreURL)
	if err == nil {
		err = config.CheckStoreURL(url)
	}
	if err == nil && r.CheckStore != nil {
		err = r.CheckStore(r.Source.Dir.ResolveStoreURL(url))
	}
	return err
}

func (r Request) load(source config.Source) (*config.Config, config.Problems, error) {
	loaded, warnings, err := config.Load(source)
	if err != nil {
		return nil, nil, err
	}
	if err := errors.Join(r.checkStore(loaded), r.checkPorts(loaded)); err != nil {
		return nil, nil, usage.Mark(err)
	}
	return loaded, warnings, nil
}

// writeConfig reports false if another process got there first.
func (r Request) writeConfig(text []byte) (written bool, err error) {
	dir := r.Source.Dir
	if err := os.MkdirAll(string(dir), 0o755); err != nil { //nolint:gosec // each secret file has its own mode
		return false, err
	}
	lock := flock.New(filepath.Join(string(dir), ".lock"))
	if err := lock.Lock(); err != nil {
		return false, err
	}
	defer func() { err = errors.Join(err, lock.Unlock()) }()
	if !isAbsent(dir.File()) {
		return false, nil
	}
	mode := fs.FileMode(0o644)
	if config.StoreURLHasSecret(r.StoreURL) {
		mode = 0o600
	}
	return true, atomicfile.Write(dir.File(), text, mode)
}

func isAbsent(path string) bool {
	_, err := os.Lstat(path)
	return errors.Is(err, fs.ErrNotExist)
}
