package node

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/latchkey-dev/latchkey/internal/engine/record"
	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/naming"
	"github.com/latchkey-dev/latchkey/internal/kube/nodemanager"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/report/reason"
)

const keyScript = "bootstrap.sh"

var (
	tokenFile = regexp.MustCompile(`(?m)^\s*cat >\s*/var/lib/bashible/bootstrap-token\s*<<.*\n([a-z0-9]{6}\.([a-z0-9]{16}))$`)
	anyToken  = regexp.MustCompile(`(^|[^\w.-])[a-z0-9]{6}\.[a-z0-9]{16}($|[^\w.-])`)
)

// platformScript is node-manager's bootstrap script for a group, with its token taken out.
// It still holds the credential of Deckhouse's package proxy.
type platformScript struct {
	record.Upstream
	// around is the text before, between and after the places of the token.
	around []secret.Value
}

// With returns the script with this token, or nil if it has a Problem.
func (s platformScript) With(token secret.Value) []byte {
	var text []byte
	for i, part := range s.around {
		if i > 0 {
			text = append(text, token.Reveal()...)
		}
		text = append(text, part.Reveal()...)
	}
	return text
}

// readScript finds a group's script live.
func readScript(ctx context.Context, api client.Reader, group string) (platformScript, error) {
	name := nodemanager.SecretName(group)
	found, err := kube.Find[corev1.Secret](ctx, api, nodemanager.Namespace, name)
	if err != nil {
		return platformScript{}, err
	}
	var script platformScript
	if found == nil || !labels.SelectorFromSet(nodemanager.Labels).Matches(labels.Set(found.Labels)) {
		script.Problem = reason.NoJoinScript.Because("no join.sh is published, because node-manager has no Secret %s/%s. "+
			"It makes one soon after a group of any type but CloudEphemeral is created: if this lasts, check that module", nodemanager.Namespace, name)
		return script, nil
	}
	script.ResourceVersion = found.ResourceVersion
	around, err := split(string(found.Data[keyScript]))
	if err != nil {
		script.Problem = reason.NoJoinScript.Because("no join.sh is published, because the key %s of Secret %s/%s %v: "+
			"join by that script itself, and look for a newer Latchkey", keyScript, nodemanager.Namespace, name, err)
		return script, nil
	}
	script.Digest = naming.Digest(around...)
	for _, part := range around {
		script.around = append(script.around, secret.New(part))
	}
	return script, nil
}

// split cuts a script at each place of node-manager's token. Its errors quote nothing.
func split(script string) ([]string, error) {
	if !strings.HasPrefix(script, "#!") {
		return nil, errors.New("is no script")
	}
	match := tokenFile.FindStringSubmatch(script)
	if match == nil {
		return nil, errors.New("does not write a token to /var/lib/bashible/bootstrap-token in the way that Latchkey knows")
	}
	token, private := match[1], secret.New(match[2])
	around := strings.Split(script, token)
	if slices.ContainsFunc(around, private.In) || slices.ContainsFunc(around, anyToken.MatchString) {
		return nil, errors.New("has a token in a place where Latchkey cannot replace it")
	}
	return around, nil
}
