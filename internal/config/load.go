package config

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"reflect"
	"strconv"

	"github.com/holdfast-mqtt/holdfast/internal/base/textfile"
)

// Version is the newest configuration format that this release reads.
const Version = 1

const maxFileBytes = 4 << 20

// Source says where a configuration comes from.
type Source struct {
	Dir Dir
	// Base, if set, stands in for the contents of Dir.File, which need not exist yet.
	Base []byte
	// Overlays are files, merged over the base in order.
	Overlays []string
}

// Load reads, merges and checks a configuration. Warnings are about settings that work but are
// unlikely to be meant. The error is Problems.
func Load(source Source) (c *Config, warnings Problems, err error) {
	files := append([]string{source.Dir.File()}, source.Overlays...)
	r := newReport(files[0])
	root, readable := &node{kind: mapNode, position: r.position("")}, true
	for i, file := range files {
		data := source.Base
		if i > 0 || data == nil {
			data, err = readFile(file)
			if err != nil {
				r.addAt(Position{File: file}, "", "%s", explainUnreadable(err, i == 0))
				readable = false
				continue
			}
		}
		tree := parseFile(file, data, r)
		if tree == nil {
			readable = false
			continue
		}
		// A newer format has keys that this release would only report as unknown.
		if newer := newerVersion(tree); newer != nil {
			return nil, nil, newer
		}
		root = merge(root, tree)
	}
	if !readable {
		return nil, nil, r.sorted(files)
	}
	c = &Config{Version: Version, Store: Store{URL: defaultStoreURL}, Console: Console{Address: defaultConsole}, Limits: DefaultLimits(), Drops: DefaultDrops()}
	c.Commands = DefaultCommands()
	decoder{r, os.LookupEnv}.decode(root, "", reflect.ValueOf(c).Elem())
	fillDefaults(c, r)
	checker{r, c}.check()
	if len(r.problems) > 0 {
		return nil, nil, r.sorted(files)
	}
	c.Store.URL = source.Dir.ResolveStoreURL(c.Store.URL)
	c.Auth.resolvePaths(source.Dir)
	c.spellTenants()
	return c, r.warnings, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		err = errors.New("it is over " + Size(maxFileBytes).String())
	}
	return data, errors.Join(err, file.Close())
}

func explainUnreadable(err error, isBase bool) string {
	switch {
	case errors.Is(err, fs.ErrNotExist) && isBase:
		return `there is no such file; run "holdfast init" to write it, or name the right folder with --dir`
	case errors.Is(err, fs.ErrNotExist):
		return "there is no such file; check --config, whose path is relative to the current folder"
	case errors.Is(err, fs.ErrPermission):
		return "this user may not read the file; run as its owner, or give it to this user"
	default:
		return "cannot read the file (" + err.Error() + "); --dir names a folder, and --config a YAML file"
	}
}

func parseFile(file string, data []byte, r *report) *node {
	text, err := textfile.Decode(data)
	if err != nil {
		position := Position{File: file}
		if encoding, ok := errors.AsType[*textfile.EncodingError](err); ok {
			position.Line = encoding.Line
		}
		r.addAt(position, "", "%v", err)
		return nil
	}
	return parse(file, text, r)
}

func newerVersion(tree *node) Problems {
	i := tree.index("version")
	if i < 0 {
		return nil
	}
	if version, _ := strconv.Atoi(tree.children[i].text); version > Version {
		return Problems{{tree.children[i].position, "version",
			"this file has version " + strconv.Itoa(version) + ", from a newer Holdfast; this release reads version " + strconv.Itoa(Version) + ", so upgrade it"}}
	}
	return nil
}
