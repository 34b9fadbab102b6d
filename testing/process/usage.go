package process

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// CPU is the processor time that the process, and the children that it has waited for, have used.
func (p *Process) CPU() (total time.Duration) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.cmd.Process.Pid))
	_, after, _ := strings.Cut(string(stat), ") ")
	for _, ticks := range strings.Fields(after)[11:15] {
		count, _ := strconv.Atoi(ticks)
		total += time.Duration(count) * 10 * time.Millisecond
	}
	return total
}

// PeakMiB is the most memory that the process has had resident.
func (p *Process) PeakMiB() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	kib, _ := strconv.Atoi(strings.Fields(after)[0])
	return kib >> 10
}
