package kubeconfig

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/testing/pki"
)

func file(cluster, user string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Config
current-context: main
contexts: [{name: main, context: {cluster: main, user: main}}, {name: other, context: {cluster: main, user: other}}]
clusters: [{name: main, cluster: {%s}}]
users: [{name: main, user: {%s}}, {name: other, user: {exec: {command: SECRET}}}]
`, cluster, user)
}

func TestWhatIsRefusedIsNamedAndNeverQuoted(t *testing.T) {
	const server, token = "server: 'https://SECRET'", "token: SECRET"
	for want, content := range map[string]string{
		"exec is not allowed":          file(server, "exec: {command: SECRET}"),
		"auth-provider is not allowed": file(server, "auth-provider: {name: SECRET}"),
		"path tokenFile":               file(server, token+", tokenFile: /SECRET"),
		"path client-certificate":      file(server, "client-certificate: /SECRET"),
		"path client-key":              file(server, "client-key: /SECRET"),
		"path certificate-authority":   file(server+", certificate-authority: /SECRET", token),
		"insecure-skip-tls-verify":     file(server+", insecure-skip-tls-verify: true", token),
		"plain http":                   file("server: 'HTTP://SECRET'", token),
		"impersonation":                file(server, token+", as: SECRET"),
		"username and password":        file(server, "username: a, password: SECRET"),
		"must be an https URL":         file("server: SECRET", token),
		"must have no user":            file("server: 'https://a:SECRET@b'", token),
		"proxy-url must be":            file(server+", proxy-url: 'ftp://SECRET'", token),
		"certificate-authority-data":   file(server+", certificate-authority-data: U0VDUkVU", token),
		"client-certificate-data":      file(server, "client-key-data: U0VDUkVU"),
		"has no credential":            file(server, ""),
		"not a kubeconfig":             "token: [SECRET",
		"no such context":              "",
	} {
		_, err := Read([]byte(content), "")
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error(), "SECRET")
	}
}

func TestTheContextCanBeChosen(t *testing.T) {
	content := []byte(file("server: 'https://a', tls-server-name: b, proxy-url: 'socks5://c'", "token: d"))
	_, err := Read(content, "other")
	require.ErrorContains(t, err, "exec")

	login, err := Read(content, "main")
	require.NoError(t, err)
	written, err := Write("x", "", login.Endpoint, login.Token)
	require.NoError(t, err)
	require.Contains(t, string(written), "tls-server-name: b")
	require.Contains(t, string(written), "proxy-url: socks5://c")
}

// The layouts follow the files that each tool writes.
func TestKubeconfigsAsToolsWriteThem(t *testing.T) {
	authority, err := pki.NewAuthority("ca")
	require.NoError(t, err)
	admin, err := authority.Sign("admin")
	require.NoError(t, err)
	encode := base64.StdEncoding.EncodeToString
	const layout = `apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: %s
    server: %s
  name: %s
contexts:
- context:
    cluster: %[3]s
    user: %[4]s
  name: %[5]s
current-context: %[5]s
kind: Config
preferences: {}
users:
- name: %[4]s
  user:
    client-certificate-data: %[6]s
    client-key-data: %[7]s
`
	for tool, f := range map[string]struct {
		server, cluster, user, context string
		chain                          []byte
	}{
		"kubeadm":     {"https://192.0.2.1:6443", "kubernetes", "kubernetes-admin", "kubernetes-admin@kubernetes", nil},
		"k3s":         {"https://[::1]:6443", "default", "default", "default", authority.Cert},
		"kind":        {"https://kind-control-plane:6443", "kind-kind", "kind-kind", "kind-kind", nil},
		"Cluster API": {"https://edge.example.com:6443", "edge", "edge-admin", "edge-admin@edge", nil},
	} {
		plain := fmt.Sprintf(layout, encode(authority.Cert), f.server, f.cluster, f.user, f.context, encode(append(admin.Cert, f.chain...)), encode(admin.Key))
		asJSON, err := yaml.YAMLToJSON([]byte(plain))
		require.NoError(t, err)
		for _, content := range []string{plain, string(asJSON), "\ufeff" + string(asJSON), "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n")} {
			login, err := Read([]byte(content), "")
			require.NoError(t, err, tool)
			require.Equal(t, f.server, login.Server)
			require.Equal(t, authority.Cert, login.CA.PEM())
			require.Equal(t, string(admin.Key), login.Key.Reveal())
		}
	}
}

func FuzzReadTakesOnlyWhatIsInline(f *testing.F) {
	f.Add(file("server: 'https://a'", "token: b"))
	f.Add(file("server: 'https://a', proxy-url: 'http://c'", "tokenFile: b"))
	f.Fuzz(func(t *testing.T, content string) {
		if login, err := Read([]byte(content), ""); err == nil {
			require.True(t, strings.HasPrefix(login.Config().Host, "https://"))
			require.NotEmpty(t, login.Token.Reveal()+login.Key.Reveal())
		}
	})
}
