package inventory

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

func TestAFaultyOutputIsFoundByItsReasonWhateverTheMessagesSay(t *testing.T) {
	source := func(ready string) Source {
		object := &unstructured.Unstructured{}
		require.NoError(t, yaml.Unmarshal([]byte(`{apiVersion: latchkey.dev/v1alpha1, kind: Any, status: {
  conditions: [{type: Ready, status: "False", reason: `+ready+`, message: the source's words}],
  outputs: [{namespace: a, name: sound}, {namespace: a, name: faulty, reason: SecretConflict, message: the output's words}]}}`), object))
		return Source{Source: record.SourceOf(object), Object: object}
	}
	sound, faulty := record.Place{Namespace: "a", Name: "sound"}, record.Place{Namespace: "a", Name: "faulty"}

	require.Nil(t, source("SecretConflict").problem(sound))
	require.EqualError(t, source("SecretConflict").problem(faulty), "the output's words")
	require.Equal(t, reason.RoleNotFound, source("RoleNotFound").problem(sound).Reason)
}
