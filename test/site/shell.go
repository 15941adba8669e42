package site

import (
	"os"
	"os/exec"
	"path/filepath"
)

// Shell returns a script that finds the binary as holdfast, and this site through its variables.
func (s *Site) Shell(script string, variables ...string) *exec.Cmd {
	s.t.Helper()
	holdfast := s.command()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Env = append(holdfast.Env, "PATH="+filepath.Dir(holdfast.Path)+string(os.PathListSeparator)+os.Getenv("PATH"),
		"HOLDFAST_DIR="+string(s.Dir), "HOLDFAST_CONFIG="+s.overlay)
	cmd.Env = append(cmd.Env, variables...)
	return cmd
}
