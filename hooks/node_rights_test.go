package hooks

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRevokingDoesNotWaitForAnAnswerAboutKubeSystem(t *testing.T) {
	h := nodes(t, worker("")).Run()
	leaked := token(joinWorker(h))
	h.Remove(joinRBAC)
	h.Refuse = func(write string) error {
		if strings.HasPrefix(write, "create Role") {
			return errors.New("failed calling webhook")
		}
		return nil
	}
	h.Apply(worker("latchkey.dev/revoke: '1'"))
	require.False(t, h.Run().LogsIn(leaked))
	require.Equal(t, leaked, token(joinWorker(h)), "no token is issued without its rights")
}
