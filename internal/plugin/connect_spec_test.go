package plugin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
)

func TestGrantsAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]v1alpha1.Grant{
		"view":             {ClusterRole: "view"},
		"system:node":      {ClusterRole: "system:node"},
		"apps / edit":      {Namespace: "apps", ClusterRole: "edit"},
		"apps/role/deploy": {Namespace: "apps", Role: "deploy"},
		"apps/Role/deploy": {Namespace: "apps", Role: "deploy"},
	} {
		grants, err := withGrants(nil, []string{text, text})
		require.NoError(t, err, text)
		require.Equal(t, []v1alpha1.Grant{want}, grants, text)
	}
	for _, text := range []string{"", "/admin", "apps/", "apps/user/x", "a/role/b/c"} {
		_, err := withGrants(nil, []string{text})
		require.ErrorContains(t, err, "is not CLUSTERROLE", text)
	}
}
