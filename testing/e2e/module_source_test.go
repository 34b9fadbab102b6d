package e2e

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/crane"
	"k8s.io/apimachinery/pkg/util/wait"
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

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	c.t.Cleanup(func() { cancel(); running.Wait() })
	enabled := false
	running.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			field := func(kind, path string) string {
				value, _ := c.Kubectl(ctx, "", "get", kind, "latchkey", "--ignore-not-found", "-o=jsonpath={"+path+"}")
				return value
			}
			if wanted := field("moduleconfig", ".spec.enabled") == "true"; wanted != enabled && ctx.Err() == nil {
				enabled = wanted
				c.setEnabled(enabled)
			}
			c.scanSource(ctx, repo, field)
		}, 2*time.Second)
	})
}

// scanSource finds only what is on the channel stable, and holds a source until its release is gone.
func (c cluster) scanSource(ctx context.Context, repo string, field func(kind, path string) string) {
	setFinalizers := func(list string) {
		_, _ = c.Kubectl(ctx, "", "patch", "modulesource/latchkey", "--type=merge", "-p", `{"metadata": {"finalizers": `+list+`}}`)
	}
	switch {
	case field("modulesource", ".metadata.deletionTimestamp") != "":
		if field("modulerelease", ".kind") == "" {
			setFinalizers("null")
		}
	case field("modulesource", ".spec.registry.repo") == repo && field("modulerelease", ".kind") == "":
		if _, err := crane.Head(repo + "/latchkey/release:stable"); err == nil {
			setFinalizers(`["modules.deckhouse.io/release-exists"]`)
			_ = c.Apply(ctx, `---
{apiVersion: deckhouse.io/v1alpha1, kind: ModuleRelease, metadata: {name: latchkey, labels: {module: latchkey, source: latchkey}}}
---
{apiVersion: deckhouse.io/v1alpha1, kind: Module, metadata: {name: latchkey}}`)
		}
	}
}
