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
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/latchkey-dev/latchkey"
)

var channels = []string{"alpha", "beta", "early-access", "stable", "rock-solid"}

// bundle writes the module as Deckhouse unpacks it. The hooks and the gateway are for this machine's architecture.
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
	var builds errgroup.Group
	builds.Go(func() error {
		return compile(ctx, filepath.Join(dir, "hooks"), version, runtime.GOARCH, "latchkey-hooks")
	})
	builds.Go(func() error { return bundleGateway(ctx, dist, version) })
	return errors.Join(append(errs, builds.Wait())...)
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

// checkChannels refuses what Deckhouse would.
func checkChannels(version string, wanted []string) error {
	for _, channel := range wanted {
		if !slices.Contains(channels, channel) {
			return fmt.Errorf("CHANNEL has %q, and the channels are %s", channel, strings.Join(channels, ", "))
		}
	}
	if len(wanted) > 0 && strings.Contains(version, "-") {
		return fmt.Errorf("VERSION is %s, and Deckhouse refuses a pre-release on a channel: give one like v1.2.3, or an empty CHANNEL", version)
	}
	return nil
}

// publish pushes the channels last, so that none names a version that is not there.
func publish(dist, repo, version string, wanted []string) error {
	if repo = strings.TrimRight(repo, "/"); repo == "" {
		return errors.New("REPO is empty: give the registry path that the ModuleSource names")
	}
	if err := checkChannels(version, wanted); err != nil {
		return err
	}
	files := os.DirFS(filepath.Join(dist, "latchkey"))
	definition, err := fs.ReadFile(files, "module.yaml")
	if err != nil {
		return err
	}
	module, moduleErr := imageOf(files)
	release, releaseErr := imageOf(fstest.MapFS{"module.yaml": {Data: definition}, "version.json": {Data: fmt.Appendf(nil, `{"version":%q}`, version)}})
	gateway, gatewayErr := bundledGateway(dist)
	if err := errors.Join(moduleErr, releaseErr, gatewayErr); err != nil {
		return err
	}
	type tagged struct {
		image     v1.Image
		reference string
	}
	pushes := []tagged{
		// Deckhouse pulls this by its digest. The tag keeps a registry from collecting it.
		{gateway, repo + "/latchkey:gateway-" + version},
		{module, repo + "/latchkey:" + version}, {release, repo + "/latchkey/release:" + version}, {empty.Image, repo + ":latchkey"},
	}
	for _, channel := range wanted {
		pushes = append(pushes, tagged{release, repo + "/latchkey/release:" + channel})
	}
	for _, push := range pushes {
		if err := crane.Push(push.image, push.reference); err != nil {
			return err
		}
		fmt.Println("pushed", push.reference)
	}
	return nil
}
