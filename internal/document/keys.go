package document

import (
	"bytes"
	"strconv"
	"unicode/utf8"
)

var replacement = []byte(string(utf8.RuneError))

func validText(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, replacement)
}

// keys keeps one map's keys apart: a reader would see only one value of a repeated key.
type keys struct {
	// few spares the usual small map a hash table.
	few   [12][]byte
	count int
	// uses holds every key once few is full or a key repeats, with the last suffix tried for it.
	uses map[string]int
}

// claim returns a name that BSON can hold and that the map does not have yet: name, or else name~2, name~3...
func (k *keys) claim(name []byte) []byte {
	name = validText(name)
	if bytes.IndexByte(name, 0) >= 0 {
		name = bytes.ReplaceAll(name, []byte{0}, replacement)
	}
	if k.uses == nil {
		if k.count < len(k.few) && !k.amongFew(name) {
			k.few[k.count] = name
			k.count++
			return name
		}
		k.uses = make(map[string]int)
		for _, earlier := range k.few[:k.count] {
			k.uses[string(earlier)] = 1
		}
	}
	free := name
	for k.uses[string(free)] > 0 {
		k.uses[string(name)]++
		free = strconv.AppendInt(append(bytes.Clone(name), '~'), int64(k.uses[string(name)]), 10)
	}
	k.uses[string(free)] = 1
	return free
}

func (k *keys) amongFew(name []byte) bool {
	for _, earlier := range k.few[:k.count] {
		if bytes.Equal(earlier, name) {
			return true
		}
	}
	return false
}
