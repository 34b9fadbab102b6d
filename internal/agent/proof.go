package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

// proofSource is where a job's OIDC token is. With neither field, the runner is asked for one.
type proofSource struct{ file, variable string }

const standardInput = "-"

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// bearerToken is the syntax of RFC 6750, which has nothing that could end a header or a runner's command.
	bearerToken = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)
	// pastedJWT is a token where its file's name should be. An error about that file would print it.
	pastedJWT = regexp.MustCompile(`^\s*eyJ[\w-]+\.[\w-]+\.`)
)

func (s proofSource) check() error {
	switch {
	case s.file != "" && s.variable != "":
		return errors.New("give either --jwt-file or --jwt-env")
	case s.variable != "" && !variableName.MatchString(s.variable):
		return errors.New("--jwt-env takes the name of a variable, with no $ before it")
	case pastedJWT.MatchString(s.file):
		return errors.New("--jwt-file takes the name of a file, and was given a token: for one in a variable, use --jwt-env NAME")
	default:
		return nil
	}
}

func (s proofSource) read(ctx context.Context, in io.Reader, audience string, retrier retrier) (_ secret.Value, err error) {
	var text, where string
	switch {
	case s.variable != "":
		if text, where = os.Getenv(s.variable), "the variable "+s.variable; text == "" {
			return secret.Value{}, fmt.Errorf("%s is not set, or empty: in GitLab, list it under the job's id_tokens, with aud: %s", where, audience)
		}
	case s.file == standardInput:
		where = "standard input"
		text, err = readText(in)
	case s.file != "":
		where = "the file " + s.file
		text, err = readTextFile(s.file)
	default:
		where = "the runner's answer"
		text, err = askRunner(ctx, audience, retrier)
	}
	switch text = strings.TrimSpace(text); {
	case err != nil:
		return secret.Value{}, fmt.Errorf("get the job's OIDC token: %w", err)
	case text == "":
		return secret.Value{}, fmt.Errorf("%s has no OIDC token", where)
	case !bearerToken.MatchString(text):
		return secret.Value{}, fmt.Errorf("%s must hold an OIDC token and nothing else: no quotes, JSON or line breaks within", where)
	default:
		return secret.New(text), nil
	}
}

// again is the flags with which another run, in another directory, reads the same source.
func (s proofSource) again() ([]string, error) {
	switch {
	case s.variable != "":
		return []string{"--jwt-env=" + s.variable}, nil
	case s.file == "":
		return nil, nil
	}
	if info, err := os.Stat(s.file); s.file == standardInput || (err == nil && !info.Mode().IsRegular()) {
		return nil, errors.New("--exec reads the OIDC token for each login, so it cannot come from a pipe: give a file, or --jwt-env")
	}
	// Links are not resolved, since a kubelet renews a pod's token by moving one.
	file, err := filepath.Abs(s.file)
	return []string{"--jwt-file=" + file}, err
}
