package join

import (
	"strings"

	"sigs.k8s.io/yaml"
)

// scriptPath is in memory, so the token does not outlast a reboot there.
const scriptPath = "/run/latchkey-join.sh"

type (
	cloudConfig struct {
		WriteFiles []cloudFile `json:"write_files"`
		RunCmd     [][]string  `json:"runcmd"`
	}
	cloudFile struct {
		Path        string `json:"path"`
		Permissions string `json:"permissions"`
		Content     string `json:"content"`
	}
)

// CloudConfig wraps a join script as a cloud-config, which can be merged with other user data.
func CloudConfig(script []byte) ([]byte, error) {
	// /run may be mounted noexec, so the script's interpreter is named.
	firstLine, _, _ := strings.Cut(string(script), "\n")
	run := append(strings.Fields(strings.TrimPrefix(firstLine, "#!")), scriptPath)
	config, err := yaml.Marshal(cloudConfig{
		WriteFiles: []cloudFile{{Path: scriptPath, Permissions: "0600", Content: string(script)}},
		RunCmd:     [][]string{run, {"rm", scriptPath}},
	})
	return append([]byte("#cloud-config\n"), config...), err
}
