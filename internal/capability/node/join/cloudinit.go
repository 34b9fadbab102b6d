package join

import (
	"encoding/base64"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

// These are in memory, so they do not outlast a reboot.
const (
	scriptPath  = "/run/latchkey-join.sh"
	patchesPath = "/run/latchkey-patches"
)

type (
	cloudConfig struct {
		WriteFiles []cloudFile `json:"write_files"`
		RunCmd     [][]string  `json:"runcmd"`
	}
	cloudFile struct {
		Path        string `json:"path"`
		Permissions string `json:"permissions"`
		Encoding    string `json:"encoding,omitempty"`
		Content     string `json:"content"`
	}
)

// CloudConfig wraps a join script as a cloud-config, which can be merged with
// other user data. The patches are kubeadm's, by the names of their files.
func CloudConfig(script []byte, arguments []string, patches map[string][]byte) ([]byte, error) {
	files := []cloudFile{{Path: scriptPath, Permissions: "0600", Content: string(script)}}
	for _, name := range slices.Sorted(maps.Keys(patches)) {
		content := base64.StdEncoding.EncodeToString(patches[name])
		files = append(files, cloudFile{Path: path.Join(patchesPath, name), Permissions: "0600", Encoding: "b64", Content: content})
	}
	if len(patches) > 0 {
		arguments = append([]string{"--patches=" + patchesPath}, arguments...)
	}
	// The script is removed in the same command, because cloud-init reports only the last one's status.
	removing := []string{"sh", "-c", `trap 'rm -f "$0"' EXIT; "$@"`, scriptPath}
	// /run may be mounted noexec, so the script's interpreter is named.
	firstLine, _, _ := strings.Cut(string(script), "\n")
	run := slices.Concat(removing, strings.Fields(strings.TrimPrefix(firstLine, "#!")), []string{scriptPath}, arguments)
	config, err := yaml.Marshal(cloudConfig{WriteFiles: files, RunCmd: [][]string{run}})
	return append([]byte("#cloud-config\n"), config...), err
}
