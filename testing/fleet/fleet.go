// Package fleet takes the steps of Fleet's agent and of its controller, for
// tests and the demo. It shares no code with the hook that it tests.
package fleet

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/kube"
)

// Agent is another cluster's agent, which knows nothing but its chart's values.
type Agent struct {
	APIServerURL                string `json:"apiServerURL"`
	APIServerCA                 string `json:"apiServerCA"`
	Token                       string `json:"token"`
	TokenName                   string `json:"tokenName"`
	ClusterNamespace            string `json:"clusterNamespace"`
	SystemRegistrationNamespace string `json:"systemRegistrationNamespace"`

	ClientID, ClientRandom string `json:"-"`
	api                    kube.API
}

// NewAgent reads the values.
func NewAgent(values []byte) (agent *Agent, err error) {
	agent = &Agent{ClientID: rand.Text(), ClientRandom: rand.Text()}
	if err := yaml.UnmarshalStrict(values, agent); err != nil {
		return nil, err
	}
	agent.api, err = kube.Connect(agent.Config())
	return agent, err
}

// Config is how the agent connects.
func (a *Agent) Config() *rest.Config {
	return &rest.Config{Host: a.APIServerURL, BearerToken: a.Token, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(a.APIServerCA)}}
}

// Register creates a ClusterRegistration.
func (a *Agent) Register(ctx context.Context, namespace string) error {
	registration := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"clientID": a.ClientID, "clientRandom": a.ClientRandom}}}
	registration.SetGroupVersionKind(kube.ClusterRegistration.WithVersion("v1alpha1"))
	registration.SetNamespace(namespace)
	registration.SetGenerateName("request-")
	registration.SetLabels(map[string]string{"fleet.cattle.io/registration-token": a.TokenName})
	return a.api.Create(ctx, registration)
}

// AnswerName is the Secret that the agent polls.
func (a *Agent) AnswerName() string {
	sum := sha256.Sum256([]byte(a.ClientID + a.ClientRandom))
	return "c-" + hex.EncodeToString(sum[:])[:61]
}

// Read returns the content of an answer.
func (a *Agent) Read(ctx context.Context, name string) (string, error) {
	var answer corev1.Secret
	err := a.api.Get(ctx, client.ObjectKey{Namespace: a.SystemRegistrationNamespace, Name: name}, &answer)
	return string(answer.Data["answer"]), err
}

// Answer is Fleet's controller answering an agent, in a namespace that it makes if need be.
func Answer(ctx context.Context, api client.Writer, agent *Agent, content string) error {
	err := api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: agent.SystemRegistrationNamespace}})
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return api.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: agent.SystemRegistrationNamespace, Name: agent.AnswerName()},
		StringData: map[string]string{"answer": content},
	})
}
