package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	clientcmdv1 "k8s.io/client-go/tools/clientcmd/api/v1"
	"k8s.io/utils/clock"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/internal/kube/cluster"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

const loginHelp = `Trade a job's OIDC token for a Kubernetes token, and write a kubeconfig for it.

In GitHub Actions and Forgejo the job's token is found by itself. Anywhere else, give
--jwt-file or --jwt-env a token whose audience is the gateway's URL.

One context is added to the kubeconfig and made the current one, and the others stay.
The file is --kubeconfig, or else the one that kubectl would use. In GitHub Actions and
Forgejo, unless KUBECONFIG is set, it is a new one that the job's later steps use.`

const loginExamples = `  latchkey-agent login --gateway https://latchkey.example --access access/apps/deploy
  latchkey-agent login --gateway https://latchkey.example --access clusteraccess/ci --jwt-env ID_TOKEN --exec`

type loginFlags struct {
	gateway, access, namespace, caFile, kubeconfig string
	proof                                          proofSource
	exec, asPlugin                                 bool
}

// login is one run of the command, with flags that have been checked.
type login struct {
	flags    loginFlags
	gateway  gateway
	access   exchange.Access
	retrier  retrier
	in       io.Reader
	out, log io.Writer
}

func loginCommand(clock clock.Clock) *cobra.Command {
	var given loginFlags
	cmd := &cobra.Command{
		Use:     "login --gateway URL --access KIND/NAME",
		Short:   "Log in with the OIDC token of a CI job or a pod",
		Long:    loginHelp,
		Example: loginExamples,
		Args:    onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			l, err := newLogin(cmd, given, retrier{clock: clock, log: cmd.ErrOrStderr()})
			switch {
			case err != nil:
				return err
			case given.asPlugin:
				return l.answerClient(cmd.Context())
			default:
				return l.writeKubeconfig(cmd.Context())
			}
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&given.gateway, "gateway", "", "the gateway's `URL`, as in its setting gateway.url")
	flags.StringVar(&given.access, "access", "", "the `access`, as clusteraccess/NAME, access/NAMESPACE/NAME, or access/NAME with --namespace")
	flags.StringVarP(&given.namespace, "namespace", "n", "", "the `namespace` of an Access, and the one that kubectl is to use")
	flags.StringVar(&given.proof.file, "jwt-file", "", "read the OIDC token from this `file`, or with - from standard input")
	flags.StringVar(&given.proof.variable, "jwt-env", "", "read the OIDC token from the variable of this `name`")
	flags.StringVar(&given.caFile, "ca-file", "", "`file` with the gateway's CA; by default the text of $"+envCA+", or else the system's roots")
	flags.StringVar(&given.kubeconfig, "kubeconfig", "", "the kubeconfig `file` to make, or to add to")
	flags.BoolVar(&given.exec, "exec", false, "store no token: have kubectl run this program for each, for a job that outlasts one")
	flags.BoolVar(&given.asPlugin, flagAsPlugin, false, "")
	flags.Lookup(flagAsPlugin).Hidden = true
	return cmd
}

func newLogin(cmd *cobra.Command, given loginFlags, retrier retrier) (*login, error) {
	address, err := cluster.ParseURL(given.gateway)
	if err != nil {
		return nil, errors.New("--gateway must be an https URL with no user, query or fragment, such as https://latchkey.example")
	}
	access, accessErr := parseAccess(given.access, given.namespace)
	ca, caErr := gatewayCA(given.caFile)
	if err := cmp.Or(accessErr, caErr, given.proof.check()); err != nil {
		return nil, err
	}
	return &login{
		flags: given, gateway: newGateway(address, ca, retrier), access: access, retrier: retrier,
		in: cmd.InOrStdin(), out: cmd.OutOrStdout(), log: cmd.ErrOrStderr(),
	}, nil
}

// trade shows hide each secret as soon as it has one.
func (l *login) trade(ctx context.Context, hide func(secret.Value)) (grant, error) {
	proof, err := l.flags.proof.read(ctx, l.in, l.gateway.url, l.retrier)
	if err != nil {
		return grant{}, err
	}
	hide(proof)
	granted, err := l.gateway.exchange(ctx, exchange.Request{Proof: proof, Access: l.access})
	if _, refused := errors.AsType[*exchange.Refusal](err); refused {
		return grant{}, fmt.Errorf("%w. Check that a login of %s matches this job, and that the token's audience and the setting gateway.url are both %s",
			err, l.access, l.gateway.url)
	} else if err != nil {
		return grant{}, err
	}
	hide(granted.token)
	return granted, nil
}

// answerClient masks nothing. The token goes only down the client's pipe, and a mask would
// put it on the client's standard error, which a script may capture and publish.
func (l *login) answerClient(ctx context.Context) error {
	if os.Getenv(envExecInfo) == "" {
		return fmt.Errorf("--%s prints a token, and is only for kubectl to give: use --exec", flagAsPlugin)
	}
	granted, err := l.trade(ctx, func(secret.Value) {})
	if err != nil {
		return err
	}
	return printCredential(l.out, granted)
}

func (l *login) writeKubeconfig(ctx context.Context) (err error) {
	var user clientcmdv1.AuthInfo
	if l.flags.exec {
		if user.Exec, err = l.asPlugin(); err != nil {
			return err
		}
	}
	granted, err := l.trade(ctx, func(value secret.Value) { mask(l.out, value) })
	if err != nil {
		return err
	}
	lasts := "and kubectl logs in again as needed"
	if !l.flags.exec {
		user.Token, lasts = granted.token.Reveal(), "until "+granted.expires().UTC().Format(time.RFC3339)
	}
	file, forLaterSteps, err := l.destination()
	if err != nil {
		return err
	}
	// Two clusters may each have an access of this name.
	name := l.access.String() + "@" + strings.TrimPrefix(l.gateway.url, "https://")
	added := kubeContext{name: name, namespace: cmp.Or(l.flags.namespace, granted.namespace), endpoint: granted.endpoint, user: user}
	if err := added.saveTo(ctx, file, l.retrier); err != nil {
		return fmt.Errorf("write the kubeconfig: %w", err)
	}
	fmt.Fprintf(l.log, "Logged in to %s, %s. The current context of %s is %s.\n", granted.endpoint.Server, lasts, file, name)
	if forLaterSteps {
		fmt.Fprintln(l.log, "KUBECONFIG names that file from the next step on, and not yet in this one.")
	}
	return nil
}

func (l *login) destination() (file string, forLaterSteps bool, err error) {
	switch {
	case l.flags.kubeconfig != "":
		return l.flags.kubeconfig, false, nil
	case os.Getenv(envKubeconfig) == "" && inActions():
		// A runner's home directory may outlast the job.
		file, err = jobKubeconfig()
		return file, true, err
	default:
		file, err = kubectlsFile(os.Getenv(envKubeconfig))
		return file, false, err
	}
}

func (l *login) asPlugin() (*clientcmdv1.ExecConfig, error) {
	proof, err := l.flags.proof.again()
	if err != nil {
		return nil, err
	}
	args := append([]string{"login", "--" + flagAsPlugin, "--gateway=" + l.gateway.url, "--access=" + l.access.String()}, proof...)
	// This is set also when it is empty, since the client's own may be for another gateway.
	return execConfig(args, clientcmdv1.ExecEnvVar{Name: envCA, Value: string(l.gateway.ca.PEM())})
}
