package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	certificatesv1 "k8s.io/api/certificates/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

const joinPolicy = "certificatesigningrequest.latchkey.dev"

type csr = certificatesv1.CertificateSigningRequest

func TestBesideOtherApprovers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, controlplane.Options{})
	require.NoError(t, c.AddClusterInfo(t.Context()))
	c.installCRD("deckhouse-nodegroups.yaml")
	c.apply("{apiVersion: v1, kind: Node, metadata: {name: existing}}")
	c.start("")

	c.step("no other approver gives a join token a certificate", othersCannotApprove)
	c.step("a request is at most 8 KiB", requestSize)
	c.step("a token that outlives its revocation gets nothing", revokedButUndeletable)
	c.step("a flood delays no other group and revokes nothing", floodOfRequests)
	c.step("a policy that is deleted comes back", func(c cluster) {
		c.kubectl("delete", "validatingadmissionpolicybinding", joinPolicy, sudo())
		join := c.joinSecret("guarded", "")
		require.ErrorContains(c.t, c.tryAsking(token(join), c.userRequest("after")), "may ask only the signer")
	})
	if inDeckhouse {
		c.step("Manual is refused", manualIsRefused)
	} else {
		c.step("Manual lets a person approve", manualApproval)
	}
	c.step("nothing leaks", nothingLeaks)
}

func (c cluster) approver(ctx context.Context, user, reason string) *controlplane.Approver {
	c.t.Helper()
	approver, err := c.StartApprover(ctx, user, reason)
	require.NoError(c.t, err)
	return approver
}

func (c cluster) kubeletRequest(name, node string) *csr {
	c.t.Helper()
	request, err := controlplane.KubeletRequest(name, node)
	require.NoError(c.t, err)
	return request
}

func (c cluster) userRequest(name string) *csr {
	c.t.Helper()
	request, err := controlplane.ClientRequest(name, certificatesv1.KubeAPIServerClientSignerName, "made-up", "developers")
	require.NoError(c.t, err)
	return request
}

func (c cluster) holder(token string) kube.API {
	c.t.Helper()
	api, err := c.Holder(token)
	require.NoError(c.t, err)
	c.t.Cleanup(api.Close)
	return api
}

func (c cluster) tryAsking(token string, request *csr) error {
	return c.holder(token).Create(c.t.Context(), request)
}

func (c cluster) ask(token string, request *csr) {
	c.t.Helper()
	require.NoError(c.t, c.tryAsking(token, request))
}

func (c cluster) request(name string) *csr {
	c.t.Helper()
	var request csr
	require.NoError(c.t, c.Get(c.t.Context(), client.ObjectKey{Name: name}, &request))
	return &request
}

func verdictOn(request *csr) string {
	for _, condition := range request.Status.Conditions {
		return string(condition.Type) + " " + condition.Reason
	}
	return ""
}

func (c cluster) awaitVerdict(name, want string) {
	c.t.Helper()
	c.eventually("a verdict on "+name, func() bool { return verdictOn(c.request(name)) != "" })
	require.Equal(c.t, want, verdictOn(c.request(name)))
}

func (c cluster) awaitCertificate(name string) {
	c.t.Helper()
	c.eventually("a certificate for "+name, func() bool { return len(c.request(name).Status.Certificate) > 0 })
}

func othersCannotApprove(c cluster) {
	const nodeclient = "system:certificates.k8s.io:certificatesigningrequests:nodeclient"
	c.kubectl("create", "clusterrolebinding", "ask", "--group=system:bootstrappers", "--clusterrole=system:node-bootstrapper")
	c.kubectl("create", "clusterrolebinding", "approve", "--group=system:bootstrappers", "--clusterrole="+nodeclient)
	defer c.kubectl("delete", "clusterrolebinding", "ask", "approve")
	sameUser := c.rival
	if !inDeckhouse {
		sameUser = c.approver(c.t.Context(), "system:serviceaccount:latchkey:latchkey", "Other")
	}
	sameReason := c.approver(c.t.Context(), "system:serviceaccount:tools:approver", "NewNode")
	join := c.joinSecret("worker", "")
	resume := c.pause()

	// The approvers do win: any other bootstrap token gets both certificates.
	c.bootstrapToken("anyone", "", "")
	const anyone = "anyone.0123456789anyone"
	c.eventually("the other token", func() bool { return c.logsIn(anyone) })
	c.ask(anyone, c.kubeletRequest("their-node", "someone-elses"))
	c.ask(anyone, c.userRequest("their-user"))
	c.awaitCertificate("their-node")
	c.awaitCertificate("their-user")

	require.ErrorContains(c.t, c.tryAsking(token(join), c.userRequest("user")), "may ask only the signer")
	disguised := c.userRequest("disguised")
	disguised.Spec.SignerName = certificatesv1.KubeAPIServerClientKubeletSignerName
	for _, request := range []*csr{c.kubeletRequest("takeover", "existing"), disguised} {
		c.ask(token(join), request)
		c.eventually("the approvers to try", func() bool { return sameUser.Refused(request.Name) && sameReason.Refused(request.Name) })
		_, err := c.Kubectl(c.t.Context(), "", "certificate", "approve", request.Name)
		require.ErrorContains(c.t, err, "only Latchkey may approve")
	}
	c.eventually("kube-controller-manager to try", func() bool {
		log, err := os.ReadFile(filepath.Join(c.Dir, "kube-controller-manager.log"))
		return err == nil && regexp.MustCompile(`takeover.*only Latchkey may approve`).Match(log)
	})
	require.Empty(c.t, c.request("takeover").Status)
	require.Empty(c.t, c.request("disguised").Status)

	resume()
	c.awaitVerdict("takeover", "Denied NodeExists")
	c.awaitVerdict("disguised", "Denied NotAKubelet")
	user, err := c.machine(join).Kubelet(c.t.Context(), "new")
	require.NoError(c.t, err)
	require.Equal(c.t, "system:node:new", user)

	denial := "request takeover of token " + token(join)[:6] + " was denied"
	c.awaitEvent("worker", "NodeExists", denial)
	c.awaitLog(denial)
	require.Contains(c.t, c.plugin("describe nodegroup/worker"), "NodeExists: "+denial)
}

func requestSize(c cluster) {
	held := token(c.joinSecret("padded", ""))
	ofSize := func(size int) *csr {
		request := c.kubeletRequest("padded", "padded")
		request.Spec.Request = append(request.Spec.Request, bytes.Repeat([]byte("\n"), size-len(request.Spec.Request))...)
		return request
	}
	require.ErrorContains(c.t, c.tryAsking(held, ofSize(8193)), "at most 8 KiB")
	c.ask(held, ofSize(8192))
	c.awaitCertificate("padded")
}

// refuseDeletions keeps the Secrets with this label from being deleted, until the returned function is called.
func (c cluster) refuseDeletions(label, value string) (allow func()) {
	c.t.Helper()
	c.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: no-deletions}, spec: {
  matchConstraints: {objectSelector: {matchLabels: {%s: %s}},
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [secrets]}]},
  validations: [{expression: "false", message: not now}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: no-deletions},
  spec: {policyName: no-deletions, validationActions: [Deny]}}`, label, value)
	covered := c.secrets("", client.MatchingLabels{label: value})[0]
	c.eventually("the refusal", func() bool { return c.Delete(c.t.Context(), &covered, client.DryRunAll) != nil })
	return func() {
		c.kubectl("delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", "no-deletions")
	}
}

func revokedButUndeletable(c cluster) {
	held := token(c.joinSecret("stuck", ""))
	allow := c.refuseDeletions("latchkey.dev/node-group", "stuck")
	c.annotate("nodegroup/stuck", "latchkey.dev/revoke=1")
	c.ask(held, c.kubeletRequest("revoked", "revoked"))
	c.awaitVerdict("revoked", "Denied TokenNotLive")
	allow()
	c.awaitRefused(held)
}

func floodOfRequests(c cluster) {
	const size = 2000
	flooding, quiet := c.joinSecret("flooding", ""), c.joinSecret("quiet", "")
	resume, holder := c.pause(), c.holder(token(flooding))
	var senders errgroup.Group
	senders.SetLimit(8)
	for i := range size {
		request := c.kubeletRequest(fmt.Sprint("flood-", i), fmt.Sprint("flood-", i))
		senders.Go(func() error { return holder.Create(c.t.Context(), request) })
	}
	require.NoError(c.t, senders.Wait())
	c.ask(token(quiet), c.kubeletRequest("quiet", "quiet"))

	before := len(c.writes())
	resume()
	resumed := time.Now()
	c.awaitVerdict("quiet", "Approved NewNode")
	c.t.Log("the other group's request was approved after", time.Since(resumed))
	verdicts := func() map[string]int {
		var list certificatesv1.CertificateSigningRequestList
		require.NoError(c.t, c.List(c.t.Context(), &list))
		counts := map[string]int{}
		for _, request := range list.Items {
			if strings.HasPrefix(request.Name, "flood-") {
				counts[verdictOn(&request)]++
			}
		}
		return counts
	}
	c.eventually("the end of the flood", func() bool { time.Sleep(time.Second); return verdicts()[""] == 0 })
	c.t.Log("the flood was served after", time.Since(resumed), verdicts())
	decided := slices.DeleteFunc(c.writes()[before:], func(w controlplane.Write) bool {
		return w.Verb != "patch" || w.ObjectRef.Subresource != "approval"
	})
	turn := slices.IndexFunc(decided, func(w controlplane.Write) bool { return w.ObjectRef.Name == "quiet" })
	require.True(c.t, turn >= 0 && turn < 100, "the other group's turn came after %d of the flood's", turn)
	require.Greater(c.t, verdicts()["Denied TooManyRequests"], size/2)
	require.Len(c.t, c.events("flooding", "TooManyRequests"), 1)
	require.Equal(c.t, flooding, c.findSecret(home, flooding.Name))
	require.True(c.t, c.logsIn(token(flooding)))
}

func manualApproval(c cluster) {
	held := token(c.secret(home, "join-worker"))
	c.configure("nodeTokens: {approval: Manual}")
	c.eventually("the policy", func() bool {
		return strings.Contains(c.kubectl("get", "validatingadmissionpolicy", joinPolicy, "-o=yaml"), "only a person")
	})
	c.ask(held, c.kubeletRequest("manual", "existing"))
	approve := func(flags ...string) error {
		_, err := c.Kubectl(c.t.Context(), "", append([]string{"certificate", "approve", "manual"}, flags...)...)
		return err
	}
	c.eventually("a controller to be refused", func() bool {
		err := approve("--as=system:serviceaccount:tools:cron", "--as-group=system:masters")
		require.Error(c.t, err)
		return strings.Contains(err.Error(), "only a person may approve")
	})
	other := c.approver(c.t.Context(), "system:kube-controller-manager", "AutoApproved")
	c.eventually("another approver to try", func() bool { return other.Refused("manual") })
	c.awaitTicks("node-approval", 1)
	require.NoError(c.t, approve())
	c.awaitCertificate("manual")
}

func manualIsRefused(c cluster) {
	held := token(c.secret(home, "join-worker"))
	c.configure("nodeTokens: {approval: Manual}")
	c.awaitEvent("latchkey", "InvalidSettings", "would stall the platform's own approver")
	c.ask(held, c.kubeletRequest("manual", "manual"))
	c.awaitVerdict("manual", "Approved NewNode")
}
