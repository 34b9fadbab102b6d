// Package leak learns every secret that passes through a cluster, and then
// looks for each in all the places where none may be.
package leak

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// jwtSignature is the part of a ServiceAccount token that cannot be guessed.
var jwtSignature = regexp.MustCompile(`eyJ[\w-]+\.eyJ[\w-]+\.([\w-]+)`)

// clientKey is a stretch of a private key in a kubeconfig, past the part that all keys share.
var clientKey = regexp.MustCompile(`client-key-data: \S{60}(\S{40})`)

// privateKey is such a stretch of one in PEM.
var privateKey = regexp.MustCompile(`PRIVATE KEY-----\n\S{24}(\S{24})`)

// Detector knows the secrets, each with a description that is safe to print.
type Detector struct {
	mu      sync.Mutex
	secrets map[string]string
}

// Watch learns the tokens in every version of every Secret, until ctx ends.
func (d *Detector) Watch(ctx context.Context, config *rest.Config) error {
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	informer := informers.NewSharedInformerFactory(clients, 0).Core().V1().Secrets().Informer()
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { d.learn(object.(*corev1.Secret)) },
		UpdateFunc: func(_, object any) { d.learn(object.(*corev1.Secret)) },
	})
	go informer.Run(ctx.Done())
	return err
}

func (d *Detector) learn(secret *corev1.Secret) {
	for key, value := range secret.Data {
		what := fmt.Sprintf("key %s of Secret %s/%s", key, secret.Namespace, secret.Name)
		if key == "token-secret" {
			d.Add(what, string(value))
		}
		if match := privateKey.FindSubmatch(value); match != nil {
			d.Add(what, string(match[1]))
		}
		if match := clientKey.FindSubmatch(value); match != nil {
			d.Add(what, string(match[1]))
		}
		for _, match := range jwtSignature.FindAllSubmatch(value, -1) {
			d.Add(what, string(match[1]))
		}
	}
}

// Add teaches the detector a secret that is not a token.
func (d *Detector) Add(what, secret string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.secrets == nil {
		d.secrets = map[string]string{}
	}
	d.secrets[secret] = what
}

// Known is the number of secrets learned.
func (d *Detector) Known() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.secrets)
}

// Search describes each secret found, plain or in base64, in texts keyed by where they are from.
func (d *Detector) Search(texts map[string]string) []string {
	d.mu.Lock()
	secrets := maps.Clone(d.secrets)
	d.mu.Unlock()

	var leaks []string
	for secret, what := range secrets {
		for _, form := range forms(secret) {
			for place, text := range texts {
				if strings.Contains(text, form) {
					leaks = append(leaks, what+" is in "+place)
				}
			}
		}
	}
	return leaks
}

// forms has the secret, and its base64 at each of the three offsets at which it can sit in a larger text.
func forms(secret string) []string {
	all := []string{secret}
	for offset := range 3 {
		aligned := secret[offset:]
		all = append(all, base64.StdEncoding.EncodeToString([]byte(aligned[:len(aligned)/3*3])))
	}
	return all
}
