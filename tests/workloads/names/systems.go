// SPDX-License-Identifier: GPL-2.0

// Work that the runtime does for a goroutine on the thread's system stack.
package main

import (
	"runtime"
	"syscall"
)

var stats runtime.MemStats
var arena []byte

// Takes 5 page faults, after the runtime has filled in the statistics on the system stack.
//
//go:noinline
func survey() {
	runtime.ReadMemStats(&stats)
	for i := 0; i < 5; i++ {
		arena[0] = 1
		arena = arena[4096:]
	}
}

func main() {
	const noHugePage = 15

	arena, _ = syscall.Mmap(-1, 0, 1<<22, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON)
	syscall.Madvise(arena, noHugePage)
	for i := 0; i < 40; i++ {
		survey()
	}
}
