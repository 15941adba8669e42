package config

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// maxNodes stops nested aliases from growing without bound, and maxDepth stops an alias that refers to itself.
const (
	maxNodes = 1_000_000
	maxDepth = 32
)

type nodeKind int

const (
	nullNode nodeKind = iota
	scalarNode
	listNode
	mapNode
)

// node is a YAML value that remembers its file. A map's entry also has a key, and its position is the key's.
type node struct {
	kind     nodeKind
	position Position
	key      string
	text     string
	children []*node
}

func (n *node) index(key string) int {
	return slices.IndexFunc(n.children, func(c *node) bool { return c.key == key })
}

// merge returns over laid on base: maps merge, null removes, and anything else replaces.
func merge(base, over *node) *node {
	if over.kind != mapNode {
		return over
	}
	if base == nil || base.kind != mapNode {
		base = &node{kind: mapNode, position: over.position, key: over.key}
	}
	for _, entry := range over.children {
		switch i := base.index(entry.key); {
		case i < 0 && entry.kind == nullNode:
			// It stays, so that a misspelt removal is reported.
			base.children = append(base.children, entry)
		case i < 0:
			base.children = append(base.children, merge(nil, entry))
		case entry.kind == nullNode:
			base.children = slices.Delete(base.children, i, i+1)
		default:
			base.children[i] = merge(base.children[i], entry)
		}
	}
	return base
}

type parser struct {
	*report
	file  string
	nodes int
	huge  bool
}

// parse returns nil if the file is not YAML.
func parse(file string, text []byte, r *report) *node {
	p := &parser{report: r, file: file}
	if !p.checkSpaces(text) {
		return nil
	}
	root := &node{kind: mapNode, position: Position{file, 1}}
	decoder := yaml.NewDecoder(bytes.NewReader(maskVariables(text)))
	for seen := false; ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root
		} else if err != nil {
			p.addSyntaxError(err, text)
			return nil
		}
		switch value := p.convert(document.Content[0], "", 0); {
		case p.huge:
			r.addAt(value.position, "", "the file nests too deep, or its aliases repeat without end; write the values out")
			return nil
		case value.kind == nullNode:
		case seen:
			r.addAt(value.position, "", "a second YAML document starts here; remove the --- above it, or move it to a file of its own for --config")
			return nil
		case value.kind != mapNode:
			r.addAt(value.position, "", "this is not a configuration; it needs lines of \"key: value\", as \"holdfast init\" writes them")
			return nil
		default:
			root, seen = value, true
		}
	}
}

func (p *parser) convert(source *yaml.Node, key string, depth int) *node {
	result := &node{position: Position{p.file, source.Line}}
	p.nodes++
	if p.nodes > maxNodes || depth > maxDepth {
		p.huge = true
	}
	if p.huge {
		return result
	}
	switch source.Kind {
	case yaml.AliasNode:
		return p.convert(source.Alias, key, depth+1)
	case yaml.SequenceNode:
		result.kind = listNode
		for i, item := range source.Content {
			result.children = append(result.children, p.convert(item, element(key, i), depth+1))
		}
	case yaml.MappingNode:
		result.kind = mapNode
		p.convertEntries(result, source, key, depth)
	default:
		if source.ShortTag() != "!!null" {
			result.kind, result.text = scalarNode, source.Value
		}
	}
	return result
}

func (p *parser) convertEntries(result *node, source *yaml.Node, key string, depth int) {
	var inherited []*node
	for pair := range slices.Chunk(source.Content, 2) {
		name := unmaskVariables(pair[0].Value)
		value := p.convert(pair[1], child(key, name), depth+1)
		value.key, value.position.Line = name, pair[0].Line
		switch first := result.index(name); {
		case pair[0].ShortTag() == "!!merge" && value.kind == mapNode:
			inherited = append(inherited, value)
		case pair[0].ShortTag() == "!!merge" && value.kind == listNode:
			inherited = append(inherited, value.children...)
		case first >= 0:
			p.addAt(value.position, child(key, name), "this key is already on line %d; join the two, or remove one", result.children[first].position.Line)
		default:
			result.children = append(result.children, value)
		}
	}
	for _, defaults := range inherited {
		for _, entry := range defaults.children {
			if result.index(entry.key) < 0 {
				result.children = append(result.children, entry)
			}
		}
	}
}
