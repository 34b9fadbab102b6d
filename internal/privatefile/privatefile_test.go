package privatefile

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFileThatOthersCouldReadBecomesPrivate(t *testing.T) {
	dir := t.TempDir()
	name := filepath.Join(dir, "kubeconfig")
	require.NoError(t, os.WriteFile(name, []byte("a longer, older text"), 0o600))
	require.NoError(t, syscall.Chmod(name, 0o644))
	require.NoError(t, Write(name, []byte("new")))

	content, err := fs.ReadFile(os.DirFS(dir), "kubeconfig")
	require.NoError(t, err)
	require.Equal(t, "new", string(content))
	info, err := os.Stat(name)
	require.NoError(t, err)
	require.Equal(t, fs.FileMode(0o600), info.Mode())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, left, 1)
}

func TestWhatIsNoRegularFileIsLeftAsItIs(t *testing.T) {
	dir := t.TempDir()
	pipe, link := filepath.Join(dir, "pipe"), filepath.Join(dir, "link")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	require.NoError(t, os.Symlink(pipe, link))
	for name, kind := range map[string]fs.FileMode{dir: fs.ModeDir, pipe: fs.ModeNamedPipe, link: fs.ModeSymlink} {
		require.ErrorContains(t, Write(name, []byte("secret")), "is not a regular file")
		info, err := os.Lstat(name)
		require.NoError(t, err)
		require.Equal(t, kind, info.Mode().Type())
	}
}
