// SPDX-License-Identifier: GPL-2.0

// Calls whose stacks grow, that change threads, are preempted, panic and recover: 20 of each.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
)

const calls = 20

var (
	arena     []byte
	pagesUsed int64
	recovered int64
)

//go:noinline
func takePageFaults(count int64) {
	end := atomic.AddInt64(&pagesUsed, count)
	for page := end - count; page < end; page++ {
		arena[page*4096] = 1
	}
}

//go:noinline
func descend(levels int) int {
	var frame [64]int
	frame[levels%64] = levels
	if levels == 0 {
		return 0
	}
	return descend(levels-1) + frame[levels*3%64]
}

//go:noinline
func stackMoves() int { return descend(300) + 1 }

//go:noinline
func prologueRestarts(index int) int {
	var frame [6000]int
	frame[index] = index
	return frame[index/2]
}

//go:noinline
func waits(ready chan<- bool, proceed <-chan bool) {
	takePageFaults(10)
	ready <- true
	<-proceed
	runtime.Gosched()
	takePageFaults(10)
}

//go:noinline
func panics() { panic("expected") }

//go:noinline
func recovers() {
	defer func() {
		if recover() != nil {
			atomic.AddInt64(&recovered, 1)
		}
	}()
	panics()
}

//go:noinline
func endsGoroutine() { runtime.Goexit() }

//go:noinline
func isPreempted(stop *int32) {
	for atomic.LoadInt32(stop) == 0 {
	}
}

type counter struct{ value int }

//go:noinline
func (c *counter) add(kind int) {
	switch kind {
	case 0, 9:
		c.value += 3
	case 1:
		c.value *= 5
	case 2:
		c.value ^= 7
	case 3:
		c.value -= 11
	case 4:
		c.value <<= 1
	case 5:
		c.value |= 13
	case 6:
		c.value &= 255
	case 7:
		c.value /= 3
	}
}

// Its add method is a wrapper that jumps to counter's.
type wrapper struct{ *counter }

var adder interface{ add(int) } = &wrapper{&counter{}}

func inParallel(work func()) *sync.WaitGroup {
	var group sync.WaitGroup
	for i := 0; i < calls; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			work()
		}()
	}
	return &group
}

func main() {
	arena, _ = syscall.Mmap(-1, 0, 1<<26, syscall.PROT_READ|syscall.PROT_WRITE,
		syscall.MAP_PRIVATE|syscall.MAP_ANON)
	syscall.Madvise(arena, 15) // MADV_NOHUGEPAGE
	runtime.GOMAXPROCS(2)

	inParallel(func() { stackMoves() }).Wait()
	inParallel(func() { prologueRestarts(3) }).Wait()
	inParallel(recovers).Wait()
	inParallel(endsGoroutine).Wait()

	ready, proceed := make(chan bool), make(chan bool)
	waiting := inParallel(func() { waits(ready, proceed) })
	for i := 0; i < calls; i++ {
		<-ready
		takePageFaults(200)
		adder.add(i % 10)
	}
	close(proceed)
	waiting.Wait()

	var stop int32
	spinning := inParallel(func() { isPreempted(&stop) })
	runtime.Gosched()
	runtime.GC()
	atomic.StoreInt32(&stop, 1)
	spinning.Wait()
	if recovered == calls {
		fmt.Println("OK")
	}
}
