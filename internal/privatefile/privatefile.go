// Package privatefile writes files that hold credentials. It imports nothing of Latchkey's.
package privatefile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Write replaces a file by renaming, so that it is never partial, and never readable by others whatever its mode was.
func Write(name string, content []byte) error {
	// Run as root, the rename would put the credential in the place of a device such as /dev/null.
	if existing, err := os.Stat(name); err == nil && !existing.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, and was left as it is", name)
	}
	private, err := os.CreateTemp(filepath.Dir(name), ".latchkey-")
	if err != nil {
		return err
	}
	defer os.Remove(private.Name())
	_, err = private.Write(content)
	if err := errors.Join(err, private.Sync(), private.Close()); err != nil {
		return err
	}
	return os.Rename(private.Name(), name)
}
