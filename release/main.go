// Command release builds and publishes the Deckhouse module, the image and the chart,
// without Docker. The Makefile runs it from the repository's root.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"

	"github.com/spf13/cobra"
)

var semantic = regexp.MustCompile(`^v\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)

func main() {
	var version, dist, repo, push string
	var archs, wanted []string
	root := &cobra.Command{Use: "release", SilenceUsage: true, PersistentPreRunE: func(*cobra.Command, []string) error {
		if !semantic.MatchString(version) {
			return fmt.Errorf("VERSION is %q, and must be like v1.2.3", version)
		}
		return nil
	}}
	flags := root.PersistentFlags()
	flags.StringVar(&version, "version", "", "the release, such as v1.2.3")
	flags.StringVar(&dist, "dist", "dist", "the directory for what is built")
	flags.StringVar(&repo, "repo", "", "the registry path for the module, as a ModuleSource names it, or for the chart")
	flags.StringSliceVar(&wanted, "channel", nil, "the release channels to point at this version")
	flags.StringVar(&push, "push", "", "the image's reference in a registry; without it, tarballs are written")
	flags.StringSliceVar(&archs, "archs", nil, "the image's architectures")
	root.AddCommand(
		&cobra.Command{Use: "bundle", RunE: func(cmd *cobra.Command, _ []string) error { return bundle(cmd.Context(), dist, version) }},
		&cobra.Command{Use: "publish", RunE: func(*cobra.Command, []string) error { return publish(dist, repo, version, wanted) }},
		&cobra.Command{Use: "chart", RunE: func(*cobra.Command, []string) error { return chart(dist, repo, version) }},
		&cobra.Command{Use: "image", RunE: func(cmd *cobra.Command, _ []string) error { return image(cmd.Context(), dist, version, archs, push) }},
	)
	if root.Execute() != nil {
		os.Exit(1)
	}
}

// compile links programs into a directory, side by side. It gives the same bytes for the same source and toolchain.
func compile(ctx context.Context, dir, version, arch string, programs ...string) error {
	ldflags := "-s -w -buildid= -X github.com/latchkey-dev/latchkey/internal/report/version.release=" + version
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags", ldflags, "-o", dir+"/")
	for _, program := range programs {
		cmd.Args = append(cmd.Args, "./cmd/"+program)
	}
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch), os.Stderr
	return cmd.Run()
}
