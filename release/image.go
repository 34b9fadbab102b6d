package main

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// image builds an image with nothing in it but Latchkey and its gateway, for each architecture.
func image(ctx context.Context, dist, version string, archs []string, push string) error {
	index := mutate.IndexMediaType(empty.Index, types.DockerManifestList)
	for _, arch := range archs {
		built, err := imageFor(ctx, version, arch, []string{"latchkey", gatewayProgram}, "run")
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: built, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: arch}}})
		if push == "" {
			file := filepath.Join(dist, "latchkey-"+arch+".tar")
			if err := errors.Join(os.MkdirAll(dist, 0o750), crane.Save(built, "latchkey:"+version, file)); err != nil {
				return err
			}
			fmt.Println("wrote", file)
		}
	}
	if push == "" {
		return nil
	}
	reference, err := name.ParseReference(push, name.WithDefaultTag(version))
	if err != nil {
		return err
	}
	if err := remote.WriteIndex(reference, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return err
	}
	fmt.Println("pushed", reference.Name())
	return nil
}

// imageFor starts the first of its programs, with these arguments.
func imageFor(ctx context.Context, version, arch string, programs []string, args ...string) (v1.Image, error) {
	root, err := os.MkdirTemp("", "image-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(root)
	if err := compile(ctx, root, version, arch, programs...); err != nil {
		return nil, err
	}
	built, err := imageOf(os.DirFS(root))
	if err != nil {
		return nil, err
	}
	config, err := built.ConfigFile()
	if err != nil {
		return nil, err
	}
	config.OS, config.Architecture = "linux", arch
	config.Config = v1.Config{
		Entrypoint: []string{"/" + programs[0]}, Cmd: args, User: "65532:65532",
		Labels: map[string]string{"org.opencontainers.image.version": version, "org.opencontainers.image.licenses": "Apache-2.0"},
	}
	return mutate.ConfigFile(built, config)
}

// imageOf packs files into one layer, with no times and no owners. As Deckhouse
// needs, each directory comes before its files, and no name starts with a dot and a slash.
func imageOf(files fs.FS) (v1.Image, error) {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	err := fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		if entry.IsDir() {
			return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: path + "/", Mode: 0o755})
		}
		content, readErr := fs.ReadFile(files, path)
		info, statErr := entry.Info()
		if err := errors.Join(readErr, statErr); err != nil {
			return err
		}
		header := &tar.Header{Name: path, Size: int64(len(content)), Mode: 0o644}
		if info.Mode()&0o100 != 0 {
			header.Mode = 0o755
		}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		_, err = archive.Write(content)
		return err
	})
	if err := errors.Join(err, archive.Close()); err != nil {
		return nil, err
	}
	layer, err := tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(packed.Bytes())), nil }, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	return mutate.AppendLayers(empty.Image, layer)
}
