package container

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/moby/go-archive"
	"github.com/moby/patternmatcher/ignorefile"
)

const (
	module     = "github.com/holdfast-mqtt/holdfast"
	dockerfile = "deploy/Dockerfile"
	ignoreList = ".dockerignore"
)

// findSource asks the go command, which knows about the module cache, replacements and workspaces. The flag
// has it look past a vendor folder, which has only the packages that the caller imports.
func findSource(ctx context.Context) (string, error) {
	list := exec.CommandContext(ctx, "go", "list", "-mod=readonly", "-m", "-f", "{{.Dir}}", module)
	var complaint strings.Builder
	list.Stderr = &complaint
	output, err := list.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w; run the test with go in PATH, from a module that requires Holdfast\n%s", list, err, strings.TrimSpace(complaint.String()))
	}
	dir := strings.TrimSpace(string(output))
	if dir == "" {
		return "", errors.New(`the module's source is not on this machine; run "go mod download ` + module + `"`)
	}
	return dir, nil
}

// archiveSource returns the build's context as a tar file that depends on nothing but the files' names and contents.
// The module cache has no file that can be written, and a checkout has other times on each machine.
func archiveSource(dir string) ([]byte, error) {
	list, err := os.ReadFile(filepath.Join(dir, ignoreList))
	if err != nil {
		return nil, err
	}
	ignored, err := ignorefile.ReadAll(bytes.NewReader(list))
	if err != nil {
		return nil, err
	}
	selected, err := archive.TarWithOptions(dir, &archive.TarOptions{ExcludePatterns: ignored, IncludeFiles: []string{".", ignoreList, dockerfile}})
	if err != nil {
		return nil, err
	}
	var uniform bytes.Buffer
	err = copyUniformly(tar.NewWriter(&uniform), tar.NewReader(selected))
	return uniform.Bytes(), errors.Join(err, selected.Close())
}

// copyUniformly leaves out the folders, which Docker makes as it needs them.
func copyUniformly(to *tar.Writer, from *tar.Reader) error {
	for {
		entry, err := from.Next()
		if errors.Is(err, io.EOF) {
			return to.Close()
		}
		if err != nil {
			return err
		}
		if entry.Typeflag == tar.TypeDir {
			continue
		}
		uniform := &tar.Header{Typeflag: entry.Typeflag, Name: entry.Name, Linkname: entry.Linkname, Size: entry.Size, Mode: 0o644}
		if err := to.WriteHeader(uniform); err != nil {
			return err
		}
		if _, err := io.CopyN(to, from, entry.Size); err != nil {
			return err
		}
	}
}
