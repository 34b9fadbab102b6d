package controlplane

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
)

const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - level: Metadata
    users: ["system:serviceaccount:d8-system:deckhouse", "system:serviceaccount:latchkey:latchkey"]
    verbs: [create, update, patch, delete, deletecollection]
`

// Write is a request by Latchkey that may change something.
type Write struct {
	Verb      string
	ObjectRef struct{ Resource, Subresource, Namespace, Name string }
}

// Writes lists all that Latchkey has tried to write, apart from reviews, dry runs and its Lease.
func (p *Plane) Writes() ([]Write, error) {
	log, err := os.ReadFile(p.file("audit.log"))
	if err != nil {
		return nil, err
	}
	var writes []Write
	for line := range bytes.Lines(log[:bytes.LastIndexByte(log, '\n')+1]) {
		var write Write
		if err := json.Unmarshal(line, &write); err != nil {
			return nil, err
		}
		if resource := write.ObjectRef.Resource; !strings.HasSuffix(resource, "reviews") && resource != "leases" && !bytes.Contains(line, []byte("dryRun=All")) {
			writes = append(writes, write)
		}
	}
	return writes, nil
}
