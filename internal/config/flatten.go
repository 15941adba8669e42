package config

import "go.yaml.in/yaml/v3"

// Flatten merges configuration texts in order, as Load does, into the text of one file. It keeps each
// ${NAME} and drops the comments. It checks only the syntax, so Load the texts first for errors with their places.
func Flatten(texts ...[]byte) ([]byte, error) {
	const file = "the configuration"
	r := newReport(file)
	root := &node{kind: mapNode}
	for _, text := range texts {
		tree := parseFile(file, text, r)
		if tree == nil {
			return nil, r.sorted([]string{file})
		}
		root = merge(root, tree)
	}
	return yaml.Marshal(root.asYAML())
}

func (n *node) asYAML() *yaml.Node {
	switch n.kind {
	case nullNode:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Value: "null"}
	case scalarNode:
		return quoted(unmaskVariables(n.text))
	case listNode:
		list := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range n.children {
			list.Content = append(list.Content, item.asYAML())
		}
		return list
	default:
		entries := &yaml.Node{Kind: yaml.MappingNode}
		for _, entry := range n.children {
			entries.Content = append(entries.Content, quoted(entry.key), entry.asYAML())
		}
		return entries
	}
}

// quoted is safe for every scalar, because Load goes by a key's type and not by how its value is written.
// The encoder adds quotes wherever plain text would be read as anything else.
func quoted(text string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: text}
}
