package actions_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/latchkey-dev/latchkey/testing/actions"
)

func TestAMaskHidesOnlyWhatFollowsIt(t *testing.T) {
	result, err := actions.Runner{Vars: map[string]string{"WORD": "sesame"}}.Run(t.Context(), `
on: push
jobs:
  one:
    steps:
      - uses: actions/checkout@v4
      - run: echo "early $WORD"; echo "  ::add-mask::$WORD" >&2; echo "late $WORD"; echo "x ::add-mask::late"
        env: {WORD: "${{ vars.WORD }}"}`)
	require.NoError(t, err)
	require.Contains(t, result.Log, "  WORD: sesame\n##[endgroup]\nearly sesame\nlate ***\nx ::add-mask::late\n")
	require.Equal(t, []string{"sesame"}, result.Masked)
}

func TestExportsReachOnlyLaterStepsAndAreShown(t *testing.T) {
	result, err := actions.Runner{}.Run(t.Context(), `
env: {A: workflow, MISSING: "${{ vars.MISSING }}"}
jobs:
  one:
    steps:
      - run: printf 'A=b<<c\nLONG<<END\nx=1\ny\nEND\n' >>"$GITHUB_ENV"; echo /opt/x >>"$GITHUB_PATH"; echo "first $A [$MISSING]"
      - run: echo "second $A $LONG ${PATH%%:*}"`)
	require.NoError(t, err)
	for _, want := range []string{"first workflow []\n", "  A: b<<c\n", "second b<<c x=1\ny /opt/x\n"} {
		require.Contains(t, result.Log, want)
	}
}

func TestWhatEndsAJob(t *testing.T) {
	for step, want := range map[string]string{
		`{run: "false | true"}`:              "",
		`{run: "false | true", shell: bash}`: "step 1: exit status 1",
		`{run: "false; true"}`:               "step 1: exit status 1",
		`{run: "echo x >$GITHUB_ENV"}`:       "invalid format",
		`{run: "echo ${{ secrets.X }}"}`:     "knows only vars.NAME",
		`{run: "true", if: always()}`:        "knows no if",
	} {
		result, err := actions.Runner{}.Run(t.Context(), "jobs: {one: {steps: ["+step+", {run: echo next}]}}")
		if want == "" {
			require.NoError(t, err)
			require.Contains(t, result.Log, "\nnext\n")
			continue
		}
		require.ErrorContains(t, err, want)
		require.NotContains(t, result.Log, "next")
	}
}

func TestOnlyAJobWithThePermissionMayAskForAToken(t *testing.T) {
	for _, row := range []struct{ workflow, job, want string }{
		{"null", "null", "may:\n"},
		{"{id-token: write}", "null", "may:yes\n"},
		{"{id-token: write}", "{contents: read}", "may:\n"},
		{"null", "{id-token: read}", "may:\n"},
		{"null", "write-all", "may:yes\n"},
	} {
		result, err := actions.Runner{}.Run(t.Context(), "permissions: "+row.workflow+"\njobs: {one: {permissions: "+row.job+
			`, steps: [{run: "echo may:${ACTIONS_ID_TOKEN_REQUEST_URL:+yes}"}]}}`)
		require.NoError(t, err)
		require.Contains(t, result.Log, row.want, row)
	}
}
