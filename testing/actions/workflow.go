package actions

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

type variables map[string]string

func (v variables) with(others variables) variables {
	all := variables{}
	maps.Copy(all, v)
	maps.Copy(all, others)
	return all
}

func (v variables) list(separator string) (list []string) {
	for _, name := range slices.Sorted(maps.Keys(v)) {
		list = append(list, name+separator+v[name])
	}
	return list
}

// definition is a job's, with what it inherits from its workflow.
type definition struct {
	Permissions any
	Env         variables
	Steps       []step
}

type step struct {
	Uses, Run, Shell, If string
	Directory            string `json:"working-directory"`
	Env                  variables
}

func (d definition) mayAskForToken() bool {
	scopes, _ := d.Permissions.(map[string]any)
	return d.Permissions == "write-all" || scopes["id-token"] == "write"
}

// parse refuses what it would not run as GitHub does.
func parse(text string, vars variables) (definition, error) {
	var workflow struct {
		Permissions any
		Env         variables
		Jobs        map[string]definition
	}
	if err := yaml.Unmarshal([]byte(text), &workflow); err != nil {
		return definition{}, err
	}
	if len(workflow.Jobs) != 1 {
		return definition{}, fmt.Errorf("the workflow has %d jobs, and the stand-in runs one", len(workflow.Jobs))
	}
	job := slices.Collect(maps.Values(workflow.Jobs))[0]
	// A job's permissions replace the workflow's, and do not add to them.
	if job.Permissions == nil {
		job.Permissions = workflow.Permissions
	}
	job.Env = workflow.Env.with(job.Env)
	filler := &filler{vars: vars}
	filler.fillAll(job.Env)
	for i, s := range job.Steps {
		if s.Uses != "" {
			continue
		}
		if s.Run == "" || s.If != "" || s.Directory != "" || (s.Shell != "" && s.Shell != "bash") {
			return definition{}, fmt.Errorf("step %d must have run, and the stand-in knows no if, no working-directory and no shell but bash", i+1)
		}
		filler.fillAll(s.Env)
		job.Steps[i].Run = filler.fill(s.Run)
	}
	return job, filler.err
}

var expression = regexp.MustCompile(`\$\{\{\s*(.*?)\s*}}`)

// filler puts variables in place of expressions, as text and with no quoting.
type filler struct {
	vars variables
	err  error
}

func (f *filler) fill(text string) string {
	return expression.ReplaceAllStringFunc(text, func(whole string) string {
		name, isVariable := strings.CutPrefix(expression.FindStringSubmatch(whole)[1], "vars.")
		if !isVariable || strings.ContainsAny(name, " |&") {
			f.err = errors.Join(f.err, fmt.Errorf("the stand-in knows only vars.NAME, and not %s", whole))
		}
		return f.vars[name]
	})
}

func (f *filler) fillAll(env variables) {
	for name, value := range env {
		env[name] = f.fill(value)
	}
}

// parseExports reads GITHUB_ENV: NAME=value, or NAME<<END with the lines up to END.
func parseExports(text string) (variables, error) {
	exports := variables{}
	for lines := strings.Split(text, "\n"); len(lines) > 0; lines = lines[1:] {
		name, value, isPlain := strings.Cut(lines[0], "=")
		switch long, delimiter, isLong := strings.Cut(lines[0], "<<"); {
		case lines[0] == "":
		case isPlain && len(name) < len(long):
			exports[name] = value
		case isLong && slices.Contains(lines[1:], delimiter):
			end := 1 + slices.Index(lines[1:], delimiter)
			exports[long], lines = strings.Join(lines[1:end], "\n"), lines[end:]
		default:
			return nil, fmt.Errorf("GITHUB_ENV has a line in an invalid format: %s", lines[0])
		}
	}
	return exports, nil
}
