package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey"
)

var channels = []string{"alpha", "beta", "early-access", "stable", "rock-solid"}

// bundle writes the module as Deckhouse unpacks it. The hooks are for this machine's architecture.
func bundle(ctx context.Context, dist, version string) error {
	dir := filepath.Join(dist, "latchkey")
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, latchkey.Files)); err != nil {
		return err
	}
	pages, err := filepath.Glob("docs/*.md")
	errs := []error{err, os.Mkdir(filepath.Join(dir, "docs"), 0o750), setChartVersion(filepath.Join(dir, "Chart.yaml"), version)}
	for _, file := range append(pages, "module.yaml", "LICENSE") {
		content, err := os.ReadFile(file)
		errs = append(errs, err, os.WriteFile(filepath.Join(dir, file), content, 0o600))
	}
	return errors.Join(append(errs, compile(ctx, "latchkey-hooks", version, runtime.GOARCH, filepath.Join(dir, "hooks", "latchkey-hooks")))...)
}

func setChartVersion(file, version string) error {
	content, err := os.ReadFile(file)
	chart := map[string]string{}
	if err = errors.Join(err, yaml.Unmarshal(content, &chart)); err != nil {
		return err
	}
	chart["version"] = strings.TrimPrefix(version, "v")
	content, err = yaml.Marshal(chart)
	return errors.Join(err, os.WriteFile(file, content, 0o600))
}

// publish pushes the channel last, so that it never names a version that is not there.
func publish(dist, repo, version, channel string) error {
	if repo = strings.TrimRight(repo, "/"); repo == "" {
		return errors.New("REPO is empty: give the registry path that the ModuleSource names")
	}
	if !slices.Contains(channels, channel) {
		return fmt.Errorf("CHANNEL is %q, and must be one of %s", channel, strings.Join(channels, ", "))
	}
	files := os.DirFS(filepath.Join(dist, "latchkey"))
	definition, err := fs.ReadFile(files, "module.yaml")
	if err != nil {
		return err
	}
	module, moduleErr := imageOf(files)
	release, releaseErr := imageOf(fstest.MapFS{"module.yaml": {Data: definition}, "version.json": {Data: fmt.Appendf(nil, `{"version":%q}`, version)}})
	if err := errors.Join(moduleErr, releaseErr); err != nil {
		return err
	}
	for _, push := range []struct {
		image     v1.Image
		reference string
	}{
		{module, repo + "/latchkey:" + version},
		{release, repo + "/latchkey/release:" + version},
		{empty.Image, repo + ":latchkey"},
		{release, repo + "/latchkey/release:" + channel},
	} {
		if err := crane.Push(push.image, push.reference); err != nil {
			return err
		}
		fmt.Println("pushed", push.reference)
	}
	return nil
}
