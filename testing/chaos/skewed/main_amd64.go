// Command skewed is latchkey with its clock wrong by $SKEW. A static Go program
// takes the time from the kernel directly, so no preloaded library could do that.
package main

import (
	"encoding/binary"
	"log"
	"os"
	"reflect"
	"syscall"
	"time"
	"unsafe"

	"github.com/latchkey-dev/latchkey/internal/capability/builtin"
	"github.com/latchkey-dev/latchkey/internal/host/standalone"
)

var skew time.Duration

func wrongNow() time.Time {
	var now syscall.Timeval
	_ = syscall.Gettimeofday(&now)
	return time.Unix(now.Unix()).Add(skew)
}

func main() {
	var err error
	if skew, err = time.ParseDuration(os.Getenv("SKEW")); err != nil {
		log.Fatal(err)
	}
	// The start of time.Now becomes a jump to wrongNow.
	const jump, jumpLength = 0xE9, 5
	from, to := reflect.ValueOf(time.Now).UnsafePointer(), reflect.ValueOf(wrongNow).Pointer()
	page := unsafe.Add(from, -(int(uintptr(from)) % os.Getpagesize()))
	if err := syscall.Mprotect(unsafe.Slice((*byte)(page), os.Getpagesize()), syscall.PROT_READ|syscall.PROT_WRITE|syscall.PROT_EXEC); err != nil {
		log.Fatal(err)
	}
	copy(unsafe.Slice((*byte)(from), jumpLength), binary.LittleEndian.AppendUint32([]byte{jump}, uint32(to-uintptr(from)-jumpLength)))

	if err := standalone.Command(builtin.List).Execute(); err != nil {
		os.Exit(1)
	}
}
