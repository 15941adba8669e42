// Package install installs Holdfast in the ways of docs/install.md, and runs it outside the
// checkout. Its tests need the build tag long, git and tar, and no network once the modules are
// downloaded.
package install
