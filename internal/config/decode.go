package config

import (
	"fmt"
	"net/netip"
	"reflect"
	"strconv"
	"strings"
	"time"
)

// decoder fills a Config from a tree. The YAML library's own decoding knows neither which file a
// value came from nor the keys that were allowed.
type decoder struct {
	*report
	lookupEnv func(string) (string, bool)
}

func (d decoder) decode(n *node, key string, target reflect.Value) {
	d.positions[key] = n.position
	switch kind := target.Kind(); {
	case kind == reflect.Struct && target.Type() != reflect.TypeFor[netip.Prefix]():
		d.decodeStruct(n, key, target)
	case kind == reflect.Map:
		d.decodeMap(n, key, target)
	case kind == reflect.Slice:
		d.decodeList(n, key, target)
	default:
		d.decodeScalar(n, key, target)
	}
}

func (d decoder) decodeStruct(n *node, key string, target reflect.Value) {
	known := keysOf(target.Type())
	if n.kind != mapNode {
		d.add(key, "this needs keys of its own, each as \"key: value\"; they are %s", strings.Join(known, ", "))
		return
	}
	for _, entry := range n.children {
		field := target.FieldByNameFunc(func(name string) bool {
			field, _ := target.Type().FieldByName(name)
			return field.Tag.Get("yaml") == entry.key
		})
		if !field.IsValid() {
			d.addUnknownKey(n, entry, key, known)
		} else if entry.kind != nullNode {
			d.decode(entry, child(key, entry.key), field)
		}
	}
}

func (d decoder) addUnknownKey(siblings, entry *node, key string, known []string) {
	nearest := Nearest(entry.key, known)
	d.addAt(entry.position, key, "unknown key %q; the nearest known key is %q (here: %s)", entry.key, nearest, strings.Join(known, ", "))
	if siblings.index(nearest) < 0 {
		d.faulty[child(key, nearest)] = true
	}
}

func keysOf(structure reflect.Type) []string {
	var keys []string
	for field := range structure.Fields() {
		keys = append(keys, field.Tag.Get("yaml"))
	}
	return keys
}

func (d decoder) decodeMap(n *node, key string, target reflect.Value) {
	if n.kind != mapNode {
		d.add(key, "this needs named entries; write each as \"name:\" with its settings indented below, and no dash")
		return
	}
	target.Set(reflect.MakeMap(target.Type()))
	for _, entry := range n.children {
		if entry.kind == nullNode {
			d.warnings = append(d.warnings, Problem{entry.position, printable(child(key, entry.key)),
				"this entry is empty and removes nothing; check its name, or give it settings"})
			continue
		}
		if err := CheckName(entry.key); err != nil {
			d.addAt(entry.position, key, "%v", err)
		}
		value := reflect.New(target.Type().Elem()).Elem()
		d.decode(entry, child(key, entry.key), value)
		target.SetMapIndex(reflect.ValueOf(entry.key), value)
	}
}

func (d decoder) decodeList(n *node, key string, target reflect.Value) {
	items := n.children
	switch n.kind {
	case scalarNode:
		items = []*node{n}
	case mapNode:
		if target.Type() == reflect.TypeFor[ReadRules]() {
			d.add(key, "this needs a list of rules; start each with a dash, as in \"- match: +/+/telemetry/#\"")
			return
		}
		d.add(key, "this needs a list, such as [\"one\", \"two\"]; put a value that starts with { in quotes")
		return
	default:
	}
	target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
	for i, item := range items {
		d.decode(item, element(key, i), target.Index(i))
	}
}

func (d decoder) decodeScalar(n *node, key string, target reflect.Value) {
	if n.kind != scalarNode {
		d.add(key, "this needs a single value; put one that starts with {, [ or # in quotes")
		return
	}
	text, err := expand(n.text, d.lookupEnv)
	if err == nil {
		if text != n.text {
			d.written[text] = unmaskVariables(n.text)
		}
		err = setScalar(target, key, text)
	}
	if err != nil {
		d.add(key, "%v", err)
	}
}

func setScalar(target reflect.Value, key, text string) (err error) {
	switch value := target.Addr().Interface().(type) {
	case *Size:
		*value, err = ParseSize(text)
	case *time.Duration:
		// MQTT counts keep-alive in seconds, so there alone a bare number has one meaning.
		if _, bare := strconv.ParseUint(text, 10, 64); bare == nil && key == "limits.max_keep_alive" {
			text += "s"
		}
		*value, err = ParseDuration(text)
	case *netip.Prefix:
		*value, err = parseNetwork(text)
	case *bool:
		*value, err = parseBool(text)
	case *int, *int64:
		number, failure := strconv.ParseInt(strings.ReplaceAll(strings.TrimSpace(text), "_", ""), 10, target.Type().Bits())
		if failure != nil || number < 0 {
			return fmt.Errorf("%q is not a whole number from 0 up; write digits alone, such as 1000", text)
		}
		target.SetInt(number)
	default:
		target.SetString(text)
	}
	return err
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	default:
		return false, fmt.Errorf("%q is neither true nor false; write one of those", text)
	}
}
