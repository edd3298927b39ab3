// SPDX-License-Identifier: GPL-2.0

// Go and C that call each other. A call of visit() takes 2 page faults itself, and calls back
// three times into onItem(), which takes 1, sleeps, and calls leaf() in C, which takes 1.
package main

/*
#include <pthread.h>
#include <sys/mman.h>

extern void onItem(int mode);

char *arena __attribute__((weak));

static void map_arena(void)
{
	arena = mmap(0, 1 << 24, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(arena, 1 << 24, MADV_NOHUGEPAGE);
}

__attribute__((weak, noipa)) void leaf(void)
{
	*(volatile char *)(arena += 4096) = 1;
}

__attribute__((weak, noipa)) void visit(int mode)
{
	*(volatile char *)(arena += 4096) = 1;
	for (int i = 0; i < 3; i++)
		onItem(mode);
	*(volatile char *)(arena += 4096) = 1;
}

static void *visit_often(void *unused)
{
	for (int i = 0; i < 20; i++)
		visit(0);
	return unused;
}

static void visit_on_a_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, 0, visit_often, 0);
	pthread_join(thread, 0);
}
*/
import "C"

import (
	"os"
	"runtime/debug"
	"time"
	"unsafe"
)

//go:noinline
func handle(panics bool) {
	C.arena = (*C.char)(unsafe.Add(unsafe.Pointer(C.arena), 4096))
	*C.arena = 1
	if panics {
		panic("through C")
	}
	time.Sleep(time.Microsecond)
	C.leaf()
}

//export onItem
func onItem(mode C.int) { handle(mode != 0) }

//go:noinline
func walk(mode C.int) {
	defer func() { recover() }()
	C.visit(mode)
	C.leaf()
}

func main() {
	debug.SetGCPercent(-1)
	C.map_arena()
	if os.Args[1] == "thread" {
		C.visit_on_a_thread()
		return
	}
	for i := 0; i < 20; i++ {
		if os.Args[1] == "panic" {
			walk(1)
		} else {
			walk(0)
		}
		for j := 0; j < 10; j++ {
			C.leaf()
		}
	}
}
