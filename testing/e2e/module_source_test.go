package e2e

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/testing/deckhouse"
)

// serveModules stands in for the part of Deckhouse that finds, enables and removes
// a module. It reads only this repo, whatever a ModuleSource names.
func (c cluster) serveModules(repo string) {
	for kind, plural := range map[string]string{
		"ModuleSource": "modulesources", "Module": "modules", "ModuleRelease": "modulereleases", "ModuleConfig": "moduleconfigs",
	} {
		c.anyCRD("deckhouse.io", "v1alpha1", kind, plural, "Cluster")
	}
	c.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: module-first}, spec: {
  paramKind: {apiVersion: deckhouse.io/v1alpha1, kind: Module}, validations: [{expression: "true"}],
  matchConstraints: {resourceRules: [{apiGroups: [deckhouse.io], apiVersions: ["*"], operations: [CREATE], resources: [moduleconfigs]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: module-first},
  spec: {policyName: module-first, validationActions: [Deny], paramRef: {name: latchkey, parameterNotFoundAction: Deny}}}`)
	c.eventually("a ModuleConfig with no Module to be refused", func() bool {
		_, err := c.Kubectl(c.t.Context(), "", "create", "--dry-run=server", "-f", example("deckhouse-config.yaml"))
		return err != nil && strings.Contains(err.Error(), "no params found")
	})

	// The cluster's own client knows only the kinds that Latchkey reads.
	config := rest.CopyConfig(c.Config)
	config.WarningHandler = rest.NoWarnings{}
	api, err := client.New(config, client.Options{})
	require.NoError(c.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c.t.Cleanup(func() { cancel(); running.Wait() })
	// Only the channel stable is looked at.
	published := func(named string) bool {
		if named != repo {
			return false
		}
		_, err := crane.Head(repo + "/latchkey/release:stable")
		return err == nil
	}
	enabled := false
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			wanted, err := deckhouse.ModuleEnabled(ctx, api)
			if err == nil && wanted != enabled {
				enabled = wanted
				c.setEnabled(enabled)
			}
			if err := errors.Join(err, deckhouse.ScanSource(ctx, api, published)); err != nil {
				c.t.Log("Deckhouse's stand-in will try again:", err)
			}
		}, 2*time.Second)
	})
}
