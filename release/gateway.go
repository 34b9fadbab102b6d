package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/crane"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

const (
	gatewayProgram = "latchkey-gateway"
	// These two are below dist. Deckhouse reads the digests of a module's own images from the root of its bundle.
	gatewayFile = "latchkey-gateway.tar"
	digestsFile = "latchkey/images_digests.json"
)

type digests struct {
	Gateway v1.Hash `json:"gateway"`
}

// bundleGateway writes the gateway's image beside the bundle, and its digest into it.
func bundleGateway(ctx context.Context, dist, version string) error {
	built, err := imageFor(ctx, version, runtime.GOARCH, []string{gatewayProgram})
	if err != nil {
		return err
	}
	return saveGateway(built, dist, version)
}

func saveGateway(built v1.Image, dist, version string) error {
	digest, err := built.Digest()
	if err != nil {
		return err
	}
	listed, err := json.Marshal(&digests{Gateway: digest})
	return errors.Join(err, crane.Save(built, gatewayProgram+":"+version, filepath.Join(dist, gatewayFile)),
		os.WriteFile(filepath.Join(dist, digestsFile), listed, 0o600))
}

// bundledGateway is the image that the bundle lists.
func bundledGateway(dist string) (v1.Image, error) {
	content, readErr := os.ReadFile(filepath.Join(dist, digestsFile))
	saved, loadErr := crane.Load(filepath.Join(dist, gatewayFile))
	if err := errors.Join(readErr, loadErr); err != nil {
		return nil, fmt.Errorf("%w: run make bundle", err)
	}
	var listed digests
	digest, err := saved.Digest()
	if err := errors.Join(err, json.Unmarshal(content, &listed)); err != nil {
		return nil, err
	}
	if digest != listed.Gateway {
		return nil, fmt.Errorf("%s is not the image that the bundle lists: run make bundle", gatewayFile)
	}
	return saved, nil
}
