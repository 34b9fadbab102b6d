package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

const (
	// The test has a network namespace of its own, so this port is free.
	gatewayHost    = "127.0.0.1"
	gatewayAddress = gatewayHost + ":8443"
	gatewayURL     = "https://" + gatewayAddress

	logIn = "latchkey-agent login --gateway " + gatewayURL + " --ca-file ~/gateway-ca.crt --access access/deploy -n apps --kubeconfig ~/job.kubeconfig --jwt-file "
	asJob = "kubectl --kubeconfig ~/job.kubeconfig --request-timeout=10s get deployments"
)

// enableGateway makes this cluster its own issuer. There is no DNS, so the settings have its keys.
func enableGateway(c cluster) {
	issuer := gjson.Get(c.sh("kubectl get --raw /.well-known/openid-configuration"), "issuer").Str
	settings := fmt.Sprintf("gateway: {enabled: true, url: %q, issuers: {own: {url: %q, identifiedBy: [sub], jwks: %q}}}",
		gatewayURL, issuer, c.sh("kubectl get --raw /openid/v1/jwks"))
	require.NoError(c.t, os.WriteFile(c.file("gateway.yaml"), []byte(settings), 0o600))
	c.sh("kubectl latchkey settings set -f ~/gateway.yaml")
}

func gatewayServes(c cluster) {
	c.sh(`kubectl -n apps create serviceaccount deployer
		kubectl -n apps create role deployer --verb=list --resource=deployments
		kubectl -n apps create rolebinding deployer --role=deployer --serviceaccount=apps:deployer
		kubectl -n ci create token default --audience=%s >~/proof
		kubectl -n apps create token default --audience=%[1]s >~/strangers-proof`, gatewayURL)
	// The upgrade has brought this kind, which is refused until its policy is in force.
	c.eventually(`kubectl apply -f - <<'END'
---
{apiVersion: latchkey.dev/v1alpha1, kind: Access, metadata: {name: deploy, namespace: apps}, spec: {serviceAccountName: deployer,
  logins: [{issuer: own, claims: {sub: "system:serviceaccount:ci:default", kubernetes.io/namespace: ci}}]}}
END`)

	pods := c.endpoints("latchkey-gateway")
	listener, err := new(net.ListenConfig).Listen(c.t.Context(), "tcp", gatewayAddress)
	require.NoError(c.t, err)
	defer listener.Close()
	go c.balance(listener, pods)
	c.sh(`kubectl -n latchkey get configmap latchkey-gateway -o jsonpath='{.data.ca\.crt}' >~/gateway-ca.crt`)
	// That is one login at each pod.
	c.eventually("%s ~/proof && %[1]s ~/proof && %s", logIn, asJob)

	c.step("with exactly the grants", hasExactlyTheGrants)
	c.step("while its certificate rotates", func(c cluster) { rotateCertificate(c, pods) })
	c.step("and each pod has the series that are monitored", func(c cluster) { servesMetrics(c, pods) })
	c.eventually("%s ~/proof && %s", logIn, asJob)
}

func hasExactlyTheGrants(c cluster) {
	rights := func(flags string) []string {
		return strings.Split(c.sh("kubectl auth can-i --list --no-headers %s | tr -s ' '", flags), "\n")
	}
	anyAccounts := rights("--as=system:serviceaccount:ci:default -n apps")
	gained := slices.DeleteFunc(rights("--kubeconfig ~/job.kubeconfig"), func(right string) bool { return slices.Contains(anyAccounts, right) })
	require.Equal(c.t, []string{"deployments.apps [] [] [list]"}, gained)
	require.ElementsMatch(c.t, anyAccounts, rights("--kubeconfig ~/job.kubeconfig -n ci"))

	refusal, err := c.try(logIn + "~/strangers-proof")
	require.Error(c.t, err)
	require.Contains(c.t, refusal, "the gateway refused the login")
}

func rotateCertificate(c cluster, pods []string) {
	before := c.served(pods[0])
	require.Equal(c.t, before, c.served(pods[1]))
	c.sh("kubectl -n latchkey delete secret latchkey-gateway-tls")

	logins, started := 0, time.Now()
	// The interval keeps the logins below the gateway's rate limit.
	err := wait.PollUntilContextTimeout(c.t.Context(), 200*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		first, second := c.served(pods[0]), c.served(pods[1])
		// The agent would get over a failure, but not in silence.
		require.NotContains(c.t, c.sh("%s ~/proof && %[1]s ~/proof", logIn), "Trying again")
		logins += 2
		return first != before && second == first, nil
	})
	require.NoError(c.t, err, "the pods do not both serve a new certificate")
	c.t.Logf("both pods served a new certificate after %s, and %d logins", time.Since(started).Round(time.Millisecond), logins)
}

// served is the serial number of a pod's certificate, which must be from the CA that was first published.
func (c cluster) served(pod string) string {
	c.t.Helper()
	ca, err := os.ReadFile(c.file("gateway-ca.crt"))
	require.NoError(c.t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: gatewayHost}}
	connection, err := dialer.DialContext(c.t.Context(), "tcp", pod)
	require.NoError(c.t, err)
	defer connection.Close()
	return connection.(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.String()
}

func servesMetrics(c cluster, pods []string) {
	// The hooks set latchkey_gateway_enabled.
	monitored := regexp.MustCompile(`latchkey_gateway_\w+`).FindAllString(c.sh("sed s/latchkey_gateway_enabled// monitoring/*"), -1)
	require.NotEmpty(c.t, monitored)
	port := c.sh(`kubectl -n latchkey get deployment latchkey-gateway -o jsonpath='{..ports[?(@.name=="http")].containerPort}'`)
	for _, pod := range pods {
		ip, _, _ := net.SplitHostPort(pod)
		scraped, err := controlplane.Fetch(c.t.Context(), &http.Client{Transport: &http.Transport{}}, "http://"+net.JoinHostPort(ip, port)+"/metrics")
		require.NoError(c.t, err)
		for _, series := range monitored {
			require.Regexp(c.t, "\n"+series+"[ {]", scraped)
		}
		require.Regexp(c.t, `logins_total{result="granted"} [1-9]`, scraped)
	}
}
