package leak

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	corev1 "k8s.io/api/core/v1"

	"github.com/latchkey-dev/latchkey/testing/controlplane"
)

// Places reads everywhere that a secret must not be: the log, the debug socket,
// metrics, temporary files, Helm releases, and every object apart from Secrets' data.
func Places(ctx context.Context, plane *controlplane.Plane, latchkey *controlplane.Latchkey) (map[string]string, error) {
	p := places{}
	log, err := os.ReadFile(latchkey.Log)
	p["the log"] = string(log)
	errs := []error{err, p.addTempDir(ctx, latchkey.TempDir), p.addObjects(ctx, plane), p.addSecrets(ctx, plane)}
	for _, path := range []string{"/metrics", "/metrics/hooks"} {
		p[path], err = latchkey.Fetch(ctx, path)
		errs = append(errs, err)
	}
	return p, errors.Join(errs...)
}

type places map[string]string

func (p places) addTempDir(ctx context.Context, dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.Type().IsRegular():
			var content []byte
			content, err = os.ReadFile(path)
			p[path] = string(content)
		case entry.Type()&fs.ModeSocket != 0:
			err = p.addDebugSocket(ctx, path)
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func (p places) addDebugSocket(ctx context.Context, socket string) error {
	client := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	for _, name := range []string{"values", "config", "snapshots", "patches"} {
		text, err := controlplane.Fetch(ctx, client, "http://debug/module/latchkey/"+name+".json")
		if errors.Is(err, syscall.ECONNREFUSED) {
			// A process that was killed left this socket.
			return nil
		} else if err != nil {
			return err
		}
		p["the debug socket's "+name] = text
	}
	return nil
}

func (p places) addObjects(ctx context.Context, plane *controlplane.Plane) error {
	listed, err := plane.Kubectl(ctx, "", "api-resources", "--verbs=list", "--output=name")
	if err != nil {
		return err
	}
	// A ClusterRegistration is where Fleet's agent puts its own secret.
	resources := slices.DeleteFunc(strings.Fields(listed), func(resource string) bool {
		return resource == "secrets" || resource == "clusterregistrations.fleet.cattle.io"
	})
	p["objects and Events"], err = plane.Kubectl(ctx, "", "get", strings.Join(resources, ","), "--all-namespaces", "--output=json")
	return err
}

func (p places) addSecrets(ctx context.Context, plane *controlplane.Plane) error {
	var secrets corev1.SecretList
	if err := plane.List(ctx, &secrets); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		var visible any = secret.ObjectMeta
		switch secret.Type {
		case "latchkey.dev/record":
			visible = secret
		case "helm.sh/release.v1":
			release, err := decodeRelease(secret.Data["release"])
			if err != nil {
				return err
			}
			p["Helm release "+secret.Name] = release
		}
		text, err := json.Marshal(visible)
		if err != nil {
			return err
		}
		p["Secret "+secret.Namespace+"/"+secret.Name] = string(text)
	}
	return nil
}

func decodeRelease(stored []byte) (string, error) {
	reader, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(stored)))
	if err != nil {
		return "", err
	}
	release, err := io.ReadAll(reader)
	return string(release), err
}
