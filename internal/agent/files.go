package agent

import (
	"errors"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxInput has room for a bundle of all public roots.
const maxInput = 1 << 20

var errTooLarge = errors.New("it is over 1 MiB")

func readBounded(in io.Reader) ([]byte, error) {
	content, err := io.ReadAll(io.LimitReader(in, maxInput+1))
	if len(content) > maxInput {
		return nil, errTooLarge
	}
	return content, err
}

// readText also reads what Windows saves: a byte order mark, and UTF-16 after one.
func readText(in io.Reader) (string, error) {
	content, err := readBounded(transform.NewReader(in, unicode.BOMOverride(transform.Nop)))
	return string(content), err
}

func readTextFile(name string) (string, error) {
	file, err := os.Open(filepath.Clean(name))
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readText(file)
}
