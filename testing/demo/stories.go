package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/latchkey-dev/latchkey/api/v1alpha1"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/fleet"
)

// A story returns its ending, which waits for the tokens that it revoked to fail.
var stories = []func(*stage) (ending func()){nodeTokens, workloadTokens, clusterAccess, logins, invitation, registration}

func nodeTokens(s *stage) func() {
	s.title("Node tokens")
	s.kubectl("apply -f examples/nodegroup.yaml")
	first := s.published("latchkey", "join-worker", nil)

	var user string
	s.do(func() (err error) {
		user, err = s.kubelet(first, "worker-1")
		return err
	})
	s.say("a real kubelet used it, and has a certificate for %s", user)
	s.do(func() error {
		return s.Create(s.ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "control-plane"}})
	})
	s.do(func() error {
		if _, err := s.kubelet(first, "control-plane"); err == nil || !strings.Contains(err.Error(), "NodeExists") {
			return errors.Join(errors.New("the takeover of a node was not denied"), err)
		}
		return nil
	})
	s.say("a second kubelet claimed to be the existing node control-plane, and was denied")

	s.kubectl("annotate --field-manager=latchkey nodegroup worker latchkey.dev/rotate=1")
	second := s.published("latchkey", "join-worker", first)
	s.kubectl("delete nodegroup worker")
	return func() {
		for _, join := range []*corev1.Secret{first, second} {
			s.await("the join token to fail", func() (bool, error) { return s.refused(join.Data["token"]) })
		}
		s.say("both join tokens now get 401 Unauthorized")
	}
}

func (s *stage) kubelet(join *corev1.Secret, node string) (string, error) {
	machine, err := controlplane.NewMachine(join.Data)
	if err != nil {
		return "", err
	}
	defer machine.Remove()
	return machine.Kubelet(s.ctx, node)
}

func workloadTokens(s *stage) func() {
	s.title("Workload tokens")
	s.installCRD("istio-workloadgroups.yaml")
	s.kubectl("apply -f examples/workloadgroup.yaml")
	token := s.published("apps", "billing-token", nil).Data["istio-token"]
	accepted := func() (bool, error) {
		review := &authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: string(token), Audiences: []string{"istio-ca"}}}
		err := s.Create(s.ctx, review)
		return review.Status.Authenticated, err
	}
	s.await("the token to pass a review", accepted)
	s.await("the token to fail as a login", func() (bool, error) { return s.refused(token) })
	s.say("it passes a review for the audience istio-ca, and is no login to the API server")
	s.kubectl("annotate --field-manager=latchkey -n apps serviceaccount billing latchkey.dev/workload-groups-")
	return func() {
		s.await("the workload token to fail", func() (bool, error) {
			works, err := accepted()
			return !works, err
		})
		s.say("the workload token, whose account withdrew its consent, fails its review")
	}
}

func clusterAccess(s *stage) func() {
	s.title("Cluster access")
	s.kubectl("create namespace ci")
	s.kubectl("apply -f examples/clusteraccess-ci.yaml")
	published := s.published("ci", "deploy-kubeconfig", nil)
	file := filepath.Join(s.Dir, "ci.kubeconfig")
	s.do(func() error { return os.WriteFile(file, published.Data["kubeconfig"], 0o600) })
	try := func(command string) string {
		output, _ := s.Kubectl(s.ctx, "", append(strings.Fields(command), "--kubeconfig", file)...)
		return output
	}
	s.say("may its kubeconfig create deployments in apps? %s. In kube-system? %s.",
		try("auth can-i create deployments -n apps"), try("auth can-i create deployments -n kube-system"))
	s.kubectl("annotate --field-manager=latchkey clusteraccess ci latchkey.dev/revoke=1")
	s.published("ci", "deploy-kubeconfig", published)
	return func() {
		s.await("the kubeconfig to fail", func() (bool, error) { return strings.Contains(try("get pods"), "Unauthorized"), nil })
		s.say("the first kubeconfig gets 401 Unauthorized")
	}
}

func invitation(s *stage) func() {
	s.title("Invitations")
	s.installCRD("fleet-clusterregistrations.yaml")
	s.installCRD("fleet-clusters.yaml")
	s.kubectl("apply -f examples/clusterinvitation.yaml")
	var agent *fleet.Agent
	values := s.published("fleet-default", "edge-1", nil).Data["values"]
	s.do(func() (err error) {
		agent, err = fleet.NewAgent(values)
		return err
	})
	s.do(func() error { return agent.Register(s.ctx, agent.ClusterNamespace) })
	s.do(func() error { return fleet.Answer(s.ctx, s, agent, "welcome") })
	s.await("the answer", func() (bool, error) {
		answer, _ := agent.Read(s.ctx, agent.AnswerName())
		return answer == "welcome", nil
	})
	s.say("with those values, a client that takes the steps of Fleet's agent registered and read its answer")
	s.kubectl("delete -n fleet-default clusterinvitation edge-1")
	return func() {
		s.await("the invitation's token to fail", func() (bool, error) { return s.refused([]byte(agent.Token)) })
		s.say("the invitation's token gets 401 Unauthorized")
	}
}

func registration(s *stage) func() {
	s.title("Registrations")
	only := func(mode v1alpha1.RegistrationMode) {
		var list v1alpha1.RegistrationList
		s.await("the Registration", func() (bool, error) {
			err := s.List(s.ctx, &list)
			return len(list.Items) == 1 && list.Items[0].Spec.Mode == mode, err
		})
		for _, found := range list.Items {
			s.say("the one Registration is %s, which is %s", found.Name, found.Spec.Mode)
		}
	}
	s.kubectl("apply -f examples/entrypoint.yaml")
	only(v1alpha1.Online)
	s.kubectl(`patch -n latchkey secret vendor -p {"stringData":{"registrationType":"offline"}}`)
	only(v1alpha1.Offline)
	return func() {}
}
