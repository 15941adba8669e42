package main

import (
	"strings"
	"testing"
)

// test/readers runs the command itself.
func TestWrongCallsOfProcess(t *testing.T) {
	s := newSite(t).initialized()
	for call, text := range map[string]string{
		"-- cat":                             "the group's name",
		"log cat":                            `after "--"`,
		"log":                                "--post URL",
		"a/b -- cat":                         "letters, digits",
		"log --post http://127.0.0.1 -- cat": "leave one out",
		"log --post me:hunter2@127.0.0.1":    "needs a URL such as",
		"log --headers absent -- cat":        "is for --post",
		"log --tenant 1,acme -- cat":         "UUID",
		"log --tenant= -- cat":               "cannot select the tenant",
		"log --start yesterday -- cat":       "oldest or end",
		"log --batch 0 -- cat":               "from 1",
		"log --keep-marks 5m -- cat":         "an hour at least",
		"log --state billing -- cat":         "SQLite store has no other databases",
	} {
		if c := s.start(strings.Fields("process "+call)...).exits(exitUsage, text); c.says("hunter2") {
			t.Errorf("an error has a password: %s", c)
		}
	}
}
