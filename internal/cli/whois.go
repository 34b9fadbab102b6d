package cli

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/cli-runtime/pkg/printers"

	"github.com/latchkey-dev/latchkey/internal/inventory"
	"github.com/latchkey-dev/latchkey/internal/kubeconfig"
	"github.com/latchkey-dev/latchkey/internal/secret"
)

const maxInput = 1 << 20

type verdict struct {
	inventory.Origin
	// Works is absent if the token could not be tried.
	Works *bool `json:"works,omitempty"`
	// Revoke is the command that revokes it.
	Revoke string `json:"revoke,omitempty"`
}

func (s *session) whois() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:   "whois",
		Short: "Say whose a token is, whether it still works, and how to revoke it",
		Long: "Read a token or a kubeconfig from stdin, and say whose it is, whether it still works, and how to revoke it.\n\n" +
			"From a kubeconfig it takes only the current user's inline token. It runs no program, reads no file, and never contacts the server named there.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.New("whois reads from stdin, because arguments are visible to other users and stay in the shell's history")
			}
			return nil
		},
		RunE: s.run(func(ctx context.Context, _ []string) error {
			if printers.IsTerminal(s.In) {
				s.progress("Paste the token or the kubeconfig, and press Ctrl-D.")
			}
			token, err := readToken(s.In)
			if err != nil {
				return err
			}
			origin, err := s.Identify(ctx, token)
			if err != nil {
				return err
			}
			view := verdict{Origin: origin}
			works, untried := s.Works(ctx, origin.Capability, token)
			if untried == nil {
				view.Works = &works
			} else {
				untried = fmt.Errorf("the token could not be tried: %w", untried)
			}
			if origin.Source != nil && (works || untried != nil) {
				view.Revoke = "kubectl latchkey revoke " + inventory.Argument(*origin.Source)
			}
			return errors.Join(show(s.Out, output, view, view.print), untried)
		}),
	}
	output.addTo(cmd)
	return cmd
}

// readToken takes a token as people find one: in a header, in quotes, wrapped, in base64, or in a kubeconfig.
func readToken(in io.Reader) (secret.Value, error) {
	content, err := io.ReadAll(io.LimitReader(transform.NewReader(in, unicode.BOMOverride(transform.Nop)), maxInput+1))
	if err != nil {
		return secret.Value{}, err
	}
	if len(content) > maxInput {
		return secret.Value{}, errors.New("the input is over 1 MiB, which is neither a token nor a kubeconfig")
	}
	words := strings.Fields(string(content))
	for len(words) > 1 && slices.Contains([]string{"authorization:", "bearer", "token:"}, strings.ToLower(words[0])) {
		words = words[1:]
	}
	text := strings.Trim(strings.Join(words, ""), `"'`)
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && len(decoded) > 0 {
		if inner, err := readToken(bytes.NewReader(decoded)); err == nil && inventory.IsToken(inner.Reveal()) {
			return inner, nil
		}
	}
	switch {
	case text == "":
		return secret.Value{}, errors.New("stdin is empty: pipe a token or a kubeconfig in")
	case inventory.IsToken(text), opaqueToken.MatchString(text) && len(words) == 1:
		return secret.New(text), nil
	}
	token, err := kubeconfig.Token(content)
	if err != nil {
		return token, fmt.Errorf("the input is no token, and as a kubeconfig: %w", err)
	}
	return token, nil
}

// opaqueToken is what a bearer token of any other issuer can be.
var opaqueToken = regexp.MustCompile(`^[\w.~+/=:-]+$`)

func (v verdict) print(t *table) {
	switch {
	case v.Source != nil:
		t.field("Source:", inventory.Argument(*v.Source))
	case v.Latchkey:
		t.field("Source:", "one of Latchkey's that is gone, or is in another cluster")
	default:
		t.field("Source:", "this token is not Latchkey's")
	}
	t.field("Subject:", v.Subject)
	t.field("Expires:", stamp(v.ExpiresAt))
	switch {
	case v.Works == nil:
		t.row(yellow, "Works:", "not known")
	case *v.Works:
		t.row(red, "Works:", "yes")
	default:
		t.row(green, "Works:", "no")
	}
	t.field("Revoke:", v.Revoke)
}
