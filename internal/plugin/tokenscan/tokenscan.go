// Package tokenscan finds Kubernetes tokens in any text. It imports only satoken and secret.
package tokenscan

import (
	"cmp"
	"encoding/base64"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-jose/go-jose/v4"

	"github.com/latchkey-dev/latchkey/internal/issuer/satoken"
	"github.com/latchkey-dev/latchkey/internal/kube/secret"
)

const (
	// maxDepth allows for a Secret's YAML, in which a kubeconfig is base64, being base64 itself.
	maxDepth = 3
	// maxStarts bounds the work on text that keeps looking like the start of a token.
	maxStarts = 2000
	// webStart is how a JSON object begins in base64.
	webStart = "eyJ"
)

// ErrTooMany is text with more in it that looks like a token than is tried.
var ErrTooMany = errors.New("too much of the text looks like tokens: give a part of it")

// signatureSizes has the algorithms with which an API server signs, and the lengths of their signatures in base64.
var signatureSizes = map[jose.SignatureAlgorithm][]int{jose.RS256: {342, 512, 683}, jose.ES256: {86}, jose.ES384: {128}, jose.ES512: {176}}

var (
	// A log may have an escaped character just before it.
	bootstrap = regexp.MustCompile(`(?:\b|\\[nrt]|%[[:xdigit:]]{2})([a-z0-9]{6}\.[a-z0-9]{16})\b`)
	// A terminal or a mail program may have wrapped a token anywhere.
	web           = regexp.MustCompile(`^([\w\s-]+\.[\w\s-]+\.)([\w\s-]*)`)
	base64Word    = regexp.MustCompile(`[A-Za-z0-9+/]{24,}`)
	base64Wrapped = regexp.MustCompile(`(?m)[A-Za-z0-9+/]{24,}(?:[ \t\r]*\n[ \t]*[A-Za-z0-9+/]+=*[ \t\r]*$)+`)
)

// Found is one token.
type Found struct {
	Token secret.Value
	// Cut is true if it lacks some of its signature, so that trying it would say nothing of the whole.
	Cut bool
}

// Scan returns each bootstrap token and JSON Web Token in a text once, whether it is plain or in base64.
func Scan(text string) ([]Found, error) {
	s := scanner{index: map[string]int{}}
	if s.scan(text, maxDepth); s.starts > maxStarts {
		return nil, ErrTooMany
	}
	return s.found, nil
}

type scanner struct {
	found []Found
	// index has each token's position by what is signed, which a cut one shares with the whole.
	index  map[string]int
	starts int
}

func (s *scanner) scan(text string, depth int) {
	for _, match := range bootstrap.FindAllStringSubmatch(text, -1) {
		s.starts++
		s.add(match[1], "", false)
	}
	for rest := text; s.starts <= maxStarts; rest = rest[len(webStart):] {
		start := strings.Index(rest, webStart)
		if start < 0 {
			break
		}
		rest = rest[start:]
		s.starts++
		s.readWeb(rest[:min(len(rest), satoken.MaxLength)])
	}
	if depth == 0 {
		return
	}
	for _, encoded := range slices.Concat(base64Word.FindAllString(text, -1), base64Wrapped.FindAllString(text, -1)) {
		encoded = strings.ReplaceAll(strings.Join(strings.Fields(encoded), ""), "=", "")
		// What was copied may begin at any character. A stray one at the end only spoils itself.
		for skip := range 4 {
			decoded, _ := base64.RawStdEncoding.DecodeString(encoded[skip:])
			s.scan(string(decoded), depth-1)
		}
	}
}

// readWeb takes words after the second dot until they make a signature of a length that exists.
func (s *scanner) readWeb(text string) {
	match := web.FindStringSubmatch(text)
	if match == nil {
		return
	}
	signed := strings.Join(strings.Fields(match[1]), "")
	parsed, err := jose.ParseSignedCompact(signed, satoken.AllAlgorithms)
	if err != nil {
		return
	}
	sizes, known := signatureSizes[jose.SignatureAlgorithm(parsed.Signatures[0].Header.Algorithm)]
	signature, words := "", strings.Fields(match[2])
	for _, word := range words {
		if signature += word; !known || slices.Contains(sizes, len(signature)) {
			s.add(signed, signature, false)
			return
		}
	}
	s.add(signed, cmp.Or(words...), true)
}

func (s *scanner) add(signed, signature string, cut bool) {
	found := Found{secret.New(signed + signature), cut}
	switch position, seen := s.index[signed]; {
	case !seen:
		s.index[signed] = len(s.found)
		s.found = append(s.found, found)
	case s.found[position].Cut:
		s.found[position] = found
	}
}
