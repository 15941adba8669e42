package config

import (
	"cmp"
	"slices"
	"strings"
)

// Nearest returns the one of known, which is not empty, that word is most likely a misspelling of.
func Nearest(word string, known []string) string {
	word = strings.ToLower(word)
	return slices.MinFunc(known, func(a, b string) int { return cmp.Compare(distance(word, a), distance(word, b)) })
}

// distance counts insertions and deletions, so that a longer or shorter form of a key stays near it.
func distance(a, b string) int {
	common := make([]int, len(b)+1)
	for i := range len(a) {
		diagonal := 0
		for j := range len(b) {
			length := max(common[j], common[j+1])
			if a[i] == b[j] {
				length = diagonal + 1
			}
			diagonal, common[j+1] = common[j+1], length
		}
	}
	return len(a) + len(b) - 2*common[len(b)]
}
