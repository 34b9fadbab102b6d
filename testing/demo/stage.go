package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/latchkey-dev/latchkey/internal/kube"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/testing/controlplane"
	"github.com/latchkey-dev/latchkey/testing/issuer"
	"github.com/latchkey-dev/latchkey/testing/tools"
)

// stage keeps the first error, after which its methods do nothing, so that a story reads as one.
type stage struct {
	*controlplane.Plane
	gateway *controlplane.Gateway
	github  *issuer.Issuer
	ctx     context.Context
	err     error
}

func tell(s *stage) error {
	// The API server remembers a login for 10 s. The stories' endings share that wait.
	var endings []func()
	for _, story := range stories {
		endings = append(endings, story(s))
	}
	s.title("Revocation")
	for _, ending := range endings {
		ending()
	}
	s.title("What is left")
	s.show("latchkey status -A")
	return s.err
}

func (s *stage) do(step func() error) {
	if s.err == nil {
		s.err = step()
	}
}

func (s *stage) title(text string) { s.print("\n" + text) }

func (s *stage) say(format string, args ...any) { s.print("      " + fmt.Sprintf(format, args...)) }

func (s *stage) print(line string) {
	if s.err == nil {
		fmt.Println(line)
	}
}

func (s *stage) show(command string) {
	for line := range strings.Lines(s.kubectl(command)) {
		s.say("%s", strings.TrimRight(line, "\n"))
	}
}

func (s *stage) kubectl(command string) (output string) {
	s.print("  $ kubectl " + command)
	command = strings.ReplaceAll(command, "examples/", filepath.Join(tools.Root(), "examples")+"/")
	s.do(func() (err error) {
		output, err = s.Kubectl(s.ctx, "", strings.Fields(command)...)
		return err
	})
	return output
}

func (s *stage) installCRD(file string) {
	s.do(func() error { return s.InstallCRDs(s.ctx, filepath.Join(tools.Root(), "testing", "crds", file)) })
}

func (s *stage) await(what string, condition func() (bool, error)) {
	s.do(func() error {
		err := wait.PollUntilContextTimeout(s.ctx, 20*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return condition() })
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		return nil
	})
}

// published waits for a Secret whose data differs from that of previous, which may be nil.
func (s *stage) published(namespace, name string, previous *corev1.Secret) *corev1.Secret {
	found, started := &corev1.Secret{}, time.Now()
	s.await("Secret "+name, func() (bool, error) {
		current, err := kube.Find[corev1.Secret](s.ctx, s, namespace, name)
		if current == nil || (previous != nil && maps.EqualFunc(current.Data, previous.Data, bytes.Equal)) {
			return false, err
		}
		found = current
		return true, nil
	})
	s.say("Secret %s/%s has a new token after %.1fs, valid until %s (%s)", namespace, name, time.Since(started).Seconds(),
		found.Annotations["latchkey.dev/expires-at"], found.Annotations["latchkey.dev/reason"])
	return found
}

func (s *stage) refused(token []byte) (bool, error) {
	err := s.Login(s.ctx, secret.New(string(token)))
	if apierrors.IsUnauthorized(err) {
		return true, nil
	}
	return false, err
}
