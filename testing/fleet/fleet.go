// Package fleet takes the steps of Fleet's agent and of its controller, for
// tests and the demo. It shares no code with the hook that it tests.
package fleet

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/capability/invitation"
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

	Labels map[string]string `json:"labels"`

	// Old is an agent before Fleet 0.16, whose chart has no tokenName.
	Old                    bool   `json:"-"`
	ClientID, ClientRandom string `json:"-"`
	api                    kube.API
}

// NewAgent reads the values.
func NewAgent(values []byte) (agent *Agent, err error) {
	agent = &Agent{ClientID: rand.Text(), ClientRandom: rand.Text()}
	if err := yaml.UnmarshalStrict(values, agent); err != nil {
		return nil, err
	}
	agent.api, err = kube.Connect(agent.Config(), builtin.List.Kinds()...)
	return agent, err
}

// Config is how the agent connects.
func (a *Agent) Config() *rest.Config {
	return &rest.Config{Host: a.APIServerURL, BearerToken: a.Token, TLSClientConfig: rest.TLSClientConfig{CAData: []byte(a.APIServerCA)}}
}

// Register creates a ClusterRegistration.
func (a *Agent) Register(ctx context.Context, namespace string) error {
	labels := map[string]any{"fleet.cattle.io/created-by-agent-pod": "fleet-agent-0"}
	for key, value := range a.Labels {
		labels[key] = value
	}
	spec := map[string]any{"clientID": a.ClientID, "clientRandom": a.ClientRandom, "clusterLabels": labels}
	registration := &unstructured.Unstructured{Object: map[string]any{"spec": spec}}
	registration.SetGroupVersionKind(invitation.RegistrationKind.WithVersion("v1alpha1"))
	registration.SetNamespace(namespace)
	registration.SetGenerateName("request-")
	if !a.Old {
		registration.SetLabels(map[string]string{"fleet.cattle.io/registration-token": a.TokenName})
	}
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
// It takes the agent's word for which cluster that is.
func Answer(ctx context.Context, api client.Client, agent *Agent, content string) error {
	if err := errors.Join(ensureCluster(ctx, api, agent), deleteEarlier(ctx, api, agent)); err != nil {
		return err
	}
	err := api.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: agent.SystemRegistrationNamespace}})
	if client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	return api.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: agent.SystemRegistrationNamespace, Name: agent.AnswerName()},
		StringData: map[string]string{"answer": content},
	})
}

func ensureCluster(ctx context.Context, api client.Writer, agent *Agent) error {
	cluster := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"clientID": agent.ClientID}}}
	cluster.SetGroupVersionKind(invitation.ClusterKind.WithVersion("v1alpha1"))
	cluster.SetNamespace(agent.ClusterNamespace)
	cluster.SetName(fmt.Sprintf("cluster-%.6x", sha256.Sum256([]byte(agent.ClientID))))
	// So a value that no label can hold leaves the agent without an answer.
	cluster.SetLabels(agent.Labels)
	return client.IgnoreAlreadyExists(api.Create(ctx, cluster))
}

// deleteEarlier removes the cluster's other registrations.
func deleteEarlier(ctx context.Context, api client.Client, agent *Agent) error {
	registrations, err := kube.List(ctx, api, invitation.RegistrationKind.WithVersion("v1alpha1"), client.InNamespace(agent.ClusterNamespace))
	for _, other := range registrations {
		spec, _, _ := unstructured.NestedStringMap(other.Object, "spec")
		if spec["clientID"] == agent.ClientID && spec["clientRandom"] != agent.ClientRandom {
			err = errors.Join(err, api.Delete(ctx, &other))
		}
	}
	return err
}
