package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/latchkey-dev/latchkey/internal/gateway/exchange"
	"github.com/latchkey-dev/latchkey/testing/actions"
	"github.com/latchkey-dev/latchkey/testing/issuer"
)

const workflow = `
permissions: {id-token: write}
jobs:
  deploy:
    steps:
      - run: %s
      - run: kubectl create configmap release
`

func logins(s *stage) func() {
	s.title("Logins")
	s.kubectl("apply -f examples/access.yaml -f examples/access-github.yaml")
	s.await("the gateway to learn of the access", func() (bool, error) {
		_, err := s.gateway.LogIn(s.ctx, s.github.Token(s.gateway.URL, actions.Claims()), exchange.Access{Namespace: "apps", Name: "github"})
		return err == nil, nil
	})

	command := "latchkey-agent login --gateway " + s.gateway.URL + " --access access/apps/github"
	s.print("  $ " + command)
	var job actions.Result
	s.do(func() (err error) {
		job, err = s.runWorkflow(command, nil)
		return err
	})
	s.say("under a stand-in for GitHub's runner, a job on main logged in with nothing stored, and made a ConfigMap in apps")
	s.do(func() error {
		if _, err := s.runWorkflow(command, issuer.Claims{"repository_id": "9"}); !strings.Contains(fmt.Sprint(err), "the gateway refused the login") {
			return errors.Join(errors.New("another repository's job was not refused"), err)
		}
		return nil
	})
	s.say("the same job in another repository was refused")
	s.kubectl("annotate --field-manager=latchkey -n apps access github latchkey.dev/revoke=1")
	return func() {
		// The agent masks the proof, and then the token.
		s.await("the job's token to fail", func() (bool, error) { return s.refused([]byte(job.Masked[1])) })
		s.say("the job's token gets 401 Unauthorized")
	}
}

func (s *stage) runWorkflow(login string, claims issuer.Claims) (actions.Result, error) {
	ca, err := os.ReadFile(s.gateway.CAFile)
	if err != nil {
		return actions.Result{}, err
	}
	runner := actions.Runner{Issuer: s.github, Claims: claims, Env: []string{"PATH=" + programs(), "LATCHKEY_GATEWAY_CA=" + string(ca)}}
	job, err := runner.Run(s.ctx, fmt.Sprintf(workflow, login))
	if err != nil {
		return job, fmt.Errorf("%w\n%s", err, job.Log)
	}
	return job, nil
}
