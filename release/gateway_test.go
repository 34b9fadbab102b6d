package main

import (
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheGatewayThatTheBundleListsIsPublished(t *testing.T) {
	dist := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dist, "latchkey"), 0o700))
	_, err := bundledGateway(dist)
	require.ErrorContains(t, err, "run make bundle")

	built, err := imageOf(fstest.MapFS{gatewayProgram: {Data: []byte("a program")}})
	require.NoError(t, err)
	require.NoError(t, saveGateway(built, dist, "v1.2.3"))
	saved, err := bundledGateway(dist)
	require.NoError(t, err)
	digest, err := saved.Digest()
	require.NoError(t, err)
	listed, err := os.ReadFile(filepath.Join(dist, digestsFile))
	require.NoError(t, err)
	require.JSONEq(t, `{"gateway": "`+digest.String()+`"}`, string(listed))

	require.NoError(t, crane.Save(empty.Image, "other:v1", filepath.Join(dist, gatewayFile)))
	_, err = bundledGateway(dist)
	require.ErrorContains(t, err, "is not the image that the bundle lists")
}
