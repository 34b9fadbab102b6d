package agent

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientauthenticationv1 "k8s.io/client-go/pkg/apis/clientauthentication/v1"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
)

const (
	flagAsPlugin = "exec-credential"
	// envExecInfo is what client-go sets for a plugin.
	envExecInfo = "KUBERNETES_EXEC_INFO"
)

// execConfig has a client run this program, from any directory and with any PATH.
func execConfig(args []string, env ...clientcmdv1.ExecEnvVar) (*clientcmdv1.ExecConfig, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("find this program's own path: %w", err)
	}
	return &clientcmdv1.ExecConfig{
		APIVersion: clientauthenticationv1.SchemeGroupVersion.String(), Command: program, Args: args, Env: env,
		InteractiveMode: clientcmdv1.NeverExecInteractiveMode,
	}, nil
}

func printCredential(out io.Writer, granted grant) error {
	// client-go keeps a token to the last moment, and fails the request that finds it expired.
	renewal := metav1.NewTime(granted.expires().Add(-min(granted.lifetime/10, time.Minute)))
	return json.NewEncoder(out).Encode(clientauthenticationv1.ExecCredential{
		TypeMeta: metav1.TypeMeta{APIVersion: clientauthenticationv1.SchemeGroupVersion.String(), Kind: "ExecCredential"},
		Status:   &clientauthenticationv1.ExecCredentialStatus{Token: granted.token.Reveal(), ExpirationTimestamp: &renewal},
	})
}
