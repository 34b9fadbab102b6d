package plugin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/latchkey-dev/latchkey/internal/capability"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
	"github.com/latchkey-dev/latchkey/internal/plugin/inventory"
	"github.com/latchkey-dev/latchkey/internal/plugin/tokenscan"
)

const (
	maxInput  = 1 << 20
	maxTokens = 100
)

type verdict struct {
	capability.Origin
	// Untraced says why the source is not known, if that could not be looked up.
	Untraced string `json:"untraced,omitempty"`
	// Works is absent if that is not known, and Untried then says why.
	Works   *bool  `json:"works,omitempty"`
	Untried string `json:"untried,omitempty"`
	// Revoke is the command that revokes it.
	Revoke string `json:"revoke,omitempty"`
}

func (s *session) whois() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "whois",
		Short: "Say whose a token is, whether it still works, and how to revoke it",
		Long: "Find the tokens in any text on stdin, plain or in base64, and say whose each is, whether it still works, and how to revoke it.\n\n" +
			"It fails if it finds none, or cannot tell whether one works. It runs no program, reads no file, and never contacts a server that the text names.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("whois reads from stdin, because arguments are visible to other users and stay in the shell's history")
			}
			return nil
		},
		RunE: s.run(func(ctx context.Context, _ []string) error {
			if printers.IsTerminal(s.In) {
				s.progress("Paste the text, and press Ctrl-D.")
			}
			tokens, err := readTokens(s.In)
			if err != nil {
				return err
			}
			output = s.ignoreWide(output)
			var unknown error
			for i, token := range tokens {
				view := s.judge(ctx, token)
				if i > 0 && output != "json" {
					fmt.Fprintln(s.Out, "---")
				}
				if err := show(s.Out, output, view, view.print); err != nil {
					return err
				}
				if view.Works == nil {
					unknown = fmt.Errorf("whether a token works is not known: %s", view.Untried)
				}
			}
			return unknown
		}),
	}
	output.addTo(cmd)
	return cmd
}

func (s *session) judge(ctx context.Context, found tokenscan.Found) (view verdict) {
	origin, untraced := s.Identify(ctx, found.Token)
	if view.Origin = origin; untraced != nil {
		view.Untraced = untraced.Error()
	}
	works, untried := s.Try(ctx, origin, found)
	if untried == nil {
		view.Works = &works
	} else {
		view.Untried = untried.Error()
	}
	if origin.Source != nil && (works || untried != nil) {
		view.Revoke = "kubectl latchkey revoke " + inventory.Argument(*origin.Source)
	}
	return view
}

// bearer is a token of any other form, which only the words before it show to be one.
var bearer = regexp.MustCompile(`(?i)(?:\bbearer|token["']?\s*[:=])\s*["']?([\w.~+/=:-]{16,})`)

func readTokens(in io.Reader) ([]tokenscan.Found, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxInput+1))
	if err != nil {
		return nil, err
	}
	if len(content) > maxInput {
		return nil, errors.New("the input is over 1 MiB: give a part of it")
	}
	tokens, err := tokenscan.Scan(string(content))
	if match := bearer.FindSubmatch(content); len(tokens) == 0 && match != nil {
		tokens = []tokenscan.Found{{Token: secret.New(string(match[1]))}}
	}
	switch {
	case err != nil:
		return nil, err
	case len(tokens) == 0:
		return nil, errors.New("found no token in the input, so nothing was checked: a certificate, a password or a part of a token cannot be traced")
	case len(tokens) > maxTokens:
		return nil, fmt.Errorf("the input has %d tokens, and the limit is %d: give a part of it", len(tokens), maxTokens)
	default:
		return tokens, nil
	}
}

func (v verdict) print(t *table) {
	switch {
	case v.Source != nil:
		t.field("Source:", inventory.Argument(*v.Source))
	case v.Untraced != "":
		t.field("Source:", "not known: "+v.Untraced)
	case v.Latchkey:
		t.field("Source:", "one of Latchkey's that is gone, or is in another cluster")
	case v.Works == nil:
		t.field("Source:", "not known")
	default:
		t.field("Source:", "this token is not Latchkey's")
	}
	t.field("Subject:", v.Subject)
	t.field("Token ID:", v.TokenID)
	t.field("Expires:", stamp(v.ExpiresAt))
	switch {
	case v.Works == nil:
		t.row(yellow, "Works:", "unknown: "+v.Untried)
	case *v.Works:
		t.row(red, "Works:", "yes")
	default:
		t.row(green, "Works:", "no")
	}
	t.field("Revoke:", v.Revoke)
}
