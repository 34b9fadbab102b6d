package tools

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
)

// released is the commit of the last release. What it stored must open in every later one.
const released = "fbe2ae4"

// ErrNoHistory is a copy of the source from which the last release cannot be built.
var ErrNoHistory = errors.New("this copy of the source has no commit " + released + ": clone the repository with its history")

// UnpackRelease writes the source of the last release into a directory.
func UnpackRelease(ctx context.Context, dir string) error {
	if Run(ctx, "git", "cat-file", "-e", released) != nil {
		return ErrNoHistory
	}
	archive := filepath.Join(dir, "source.tar")
	if err := Run(ctx, "git", "archive", "--output="+archive, released); err != nil {
		return err
	}
	return Run(ctx, "tar", "-xf", archive, "-C", dir)
}

// Run runs a program in the repository's root.
func Run(ctx context.Context, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s %v: %w\n%s", name, args, err, output)
	}
	return nil
}
