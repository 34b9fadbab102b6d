package agent

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/privatefile"
)

const envKubeconfig = "KUBECONFIG"

// kubectlsFile is the one that wins when kubectl merges a list of kubeconfigs.
func kubectlsFile(list string) (string, error) {
	files := slices.DeleteFunc(filepath.SplitList(list), func(file string) bool { return file == "" })
	for _, file := range files {
		if _, err := os.Stat(file); err == nil { //nolint:gosec // The user names these files.
			return file, nil
		}
	}
	if len(files) > 0 {
		return files[0], nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("%w: give --kubeconfig, or set %s", err, envKubeconfig)
	}
	return filepath.Join(home, ".kube", "config"), nil
}

// kubeContext is a context, with a cluster and a user of the same name.
type kubeContext struct {
	name, namespace string
	endpoint        cluster.Endpoint
	user            clientcmdv1.AuthInfo
}

// saveTo makes it the current context of a file, and keeps all else that is there.
func (c kubeContext) saveTo(ctx context.Context, file string, retrier retrier) error {
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: give one as --kubeconfig", file)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	unlock, err := lock(ctx, file, retrier)
	if err != nil {
		return err
	}
	defer unlock()
	// Renaming would replace a link, and not what it leads to.
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	before, err := os.ReadFile(filepath.Clean(file))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	after, err := c.addTo(before)
	if err != nil {
		return fmt.Errorf("%s %w, and was left as it is: give another file as --kubeconfig", file, err)
	}
	return privatefile.Write(file, after)
}

// lock is the one that kubectl takes to change a kubeconfig.
func lock(ctx context.Context, file string, retrier retrier) (unlock func(), err error) {
	name := filepath.Clean(file + ".lock")
	var held *os.File
	retrier.repeat(ctx, func() string {
		if held, err = os.OpenFile(name, os.O_CREATE|os.O_EXCL, 0); errors.Is(err, fs.ErrExist) {
			return name + " exists"
		}
		return ""
	})
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s says that another program is changing it: if none is, delete that file", name)
	} else if err != nil {
		return nil, err
	}
	return func() { _, _ = held.Close(), os.Remove(name) }, nil
}

// addTo edits the file as a plain map, which keeps the fields that only a newer kubectl knows.
func (c kubeContext) addTo(content []byte) ([]byte, error) {
	var config map[string]any
	// The parser's errors may quote a credential.
	if yaml.Unmarshal(content, &config) != nil || (len(config) > 0 && !isKubeconfig(content)) {
		return nil, errors.New("is not a kubeconfig")
	}
	if config == nil {
		config = map[string]any{}
	}
	put := func(list, field string, value any) {
		entries, _ := config[list].([]any)
		entries = slices.DeleteFunc(entries, func(entry any) bool {
			fields, _ := entry.(map[string]any)
			return fields["name"] == c.name
		})
		config[list] = append(entries, map[string]any{"name": c.name, field: value})
	}
	put("clusters", "cluster", clientcmdv1.Cluster{Server: c.endpoint.Server, CertificateAuthorityData: c.endpoint.CA.PEM()})
	put("users", "user", c.user)
	put("contexts", "context", clientcmdv1.Context{Cluster: c.name, AuthInfo: c.name, Namespace: c.namespace})
	config["apiVersion"], config["kind"], config["current-context"] = "v1", "Config", c.name
	return yaml.Marshal(config)
}

func isKubeconfig(content []byte) bool {
	var config clientcmdv1.Config
	if yaml.Unmarshal(content, &config) != nil {
		return false
	}
	// kubectl reads one that has no kind.
	return config.Kind == "Config" || (config.Kind == "" && len(config.Clusters)+len(config.AuthInfos)+len(config.Contexts) > 0)
}
