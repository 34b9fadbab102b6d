package deckhouse

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// script has the shape of node-manager's: it writes a second script and the token to
// files, and runs that script. Here the second only prints what it would send, and where.
const script = `#!/bin/bash

if [[ -f /var/lib/bashible/bootstrap-token ]]; then
  exit 1
fi
mkdir -p /var/lib/bashible

cat > /var/lib/bashible/bootstrap.sh <<"END"
#!/usr/bin/env bash
export PACKAGES_PROXY_TOKEN=%q
echo "$(</var/lib/bashible/bootstrap-token)" %s %s
END
chmod +x /var/lib/bashible/bootstrap.sh

cat > /var/lib/bashible/bootstrap-token <<"EOF"
%s
EOF
chmod 0600 /var/lib/bashible/bootstrap-token

/var/lib/bashible/bootstrap.sh
`

// ProxyToken is the other secret that is in every script.
const ProxyToken = "credential-of-the-package-proxy"

// JoinScript is the Secret that node-manager renders for a NodeGroup. The API servers are host:port.
func JoinScript(group, token string, apiServers ...string) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "d8-cloud-instance-manager", Name: "manual-bootstrap-for-" + group,
			Labels: map[string]string{"heritage": "deckhouse", "module": "node-manager"},
		},
		Type: corev1.SecretTypeOpaque,
		Data: map[string][]byte{
			"bootstrap.sh":       fmt.Appendf(nil, script, ProxyToken, group, strings.Join(apiServers, " "), token),
			"cloud-config":       fmt.Appendf(nil, "#cloud-config\nwrite_files: [{path: /var/lib/bashible/bootstrap-token, content: %s}]\n", token),
			"apiserverEndpoints": []byte("- " + strings.Join(apiServers, "\n- ")),
		},
	}
}
