package controlplane

import "strconv"

// Where several control planes share a few cores, a burst of hooks and kubectl commands leaves an
// API server so little time that a write takes a second, and Latchkey's own time-outs end sound work.
// So the servers go first, as if they had machines of their own, and the test's commands go last.
const (
	latchkeyNiceness = 5
	kubectlNiceness  = 12
)

// behindServers returns the command line for a client of the API server.
func (p *Plane) behindServers(niceness int, program string, args ...string) []string {
	line := append([]string{program}, args...)
	if p.options.Crowded {
		return append([]string{"nice", "-n", strconv.Itoa(niceness)}, line...)
	}
	return line
}

// env returns a program's environment. In a crowd, memory is less scarce than processor time.
func (p *Plane) env(variables ...string) []string {
	if p.options.Crowded {
		return append(variables, "GOGC=400")
	}
	return variables
}
