package controlplane

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/gateway/table"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/process"
)

// Gateway is one replica, as a process with the rights of the gateway's ServiceAccount.
type Gateway struct {
	*process.Process
	// URL is where it takes logins, and MetricsURL where it is scraped.
	URL, MetricsURL string
	// Token is its own credential, and Log is shared by all replicas of one control plane.
	Token, Log string
	// Client trusts only the CA that the hooks have published, which CAFile has too.
	Client *http.Client
	CAFile string
}

// StartGateway waits until the hooks have set a gateway up in the module's namespace, and runs it at an address.
func (p *Plane) StartGateway(ctx context.Context, program, namespace, address string) (*Gateway, error) {
	published, own := &corev1.ConfigMap{}, metav1.ObjectMeta{Namespace: namespace, Name: table.Name}
	err := p.apiServer.Await(ctx, func(ctx context.Context) error {
		if err := p.Get(ctx, client.ObjectKey{Namespace: namespace, Name: table.Name}, published); err != nil || published.Data[table.KeyConfig] == "" {
			return errors.Join(errors.New("the gateway has no configuration"), err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * 3600))}}
	if err := p.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: own}, request); err != nil {
		return nil, err
	}
	scraped, roots := process.FreeAddress(), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(published.Data["ca.crt"]))
	g := &Gateway{
		URL: "https://" + address, MetricsURL: "http://" + scraped + "/metrics", Token: request.Status.Token, Log: p.file("gateway.log"), CAFile: p.file("gateway-ca.crt"),
		Client: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 64}},
	}
	ca, caErr := cluster.ParseBundle(string(p.CA()))
	config, err := kubeconfig.Write("gateway", "", cluster.Endpoint{Server: p.URL(), CA: ca}, secret.New(g.Token))
	if err := errors.Join(caErr, err, p.write(map[string][]byte{"gateway.kubeconfig": config}), os.WriteFile(g.CAFile, []byte(published.Data["ca.crt"]), 0o600)); err != nil {
		return nil, err
	}
	g.Process, err = process.Start(g.Log, nil, program,
		"--kubeconfig", p.file("gateway.kubeconfig"), "--namespace", namespace, "--listen", address, "--metrics-listen", scraped)
	if err != nil {
		return nil, err
	}
	return g, g.Await(ctx, func(ctx context.Context) error {
		_, err := Fetch(ctx, g.Client, g.URL+"/readyz")
		return err
	})
}

// LogIn offers a proof once. The error is an *exchange.Refusal if the gateway gave one.
func (g *Gateway) LogIn(ctx context.Context, proof string, access exchange.Access) (answer exchange.Answer, err error) {
	form := exchange.Request{Proof: secret.New(proof), Access: access}.Form()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.URL+exchange.Path, strings.NewReader(form.Encode()))
	if err != nil {
		return answer, err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response, err := g.Client.Do(request)
	if err != nil {
		return answer, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		err := json.NewDecoder(response.Body).Decode(&answer)
		return answer, err
	}
	refusal := &exchange.Refusal{}
	if err := json.NewDecoder(response.Body).Decode(refusal); err != nil {
		return answer, err
	}
	return answer, refusal
}
