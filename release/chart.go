package main

import (
	"fmt"
	"os"
	"strings"

	"helm.sh/helm/v3/pkg/chart/loader"
	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/registry"
)

// chart packs deploy/chart for a version, and with a repo pushes it there as an OCI artifact.
func chart(dist, repo, version string) error {
	loaded, err := loader.Load("deploy/chart")
	if err != nil {
		return err
	}
	loaded.Metadata.Version, loaded.Metadata.AppVersion = strings.TrimPrefix(version, "v"), version
	file, err := chartutil.Save(loaded, dist)
	if err != nil {
		return err
	}
	fmt.Println("wrote", file)
	if repo = strings.TrimRight(strings.TrimPrefix(repo, "oci://"), "/"); repo == "" {
		return nil
	}
	archive, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	client, err := registry.NewClient()
	if err != nil {
		return err
	}
	pushed, err := client.Push(archive, repo+"/"+loaded.Name()+":"+loaded.Metadata.Version)
	if err != nil {
		return err
	}
	fmt.Println("pushed", pushed.Ref)
	return nil
}
