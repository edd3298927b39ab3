// SPDX-License-Identifier: GPL-2.0

// Generics that are reached directly, and through the wrappers of an interface and a value.
package main

type Queue[T any] struct{ items []T }

//go:noinline
func (queue *Queue[T]) Put(item T) { queue.items = append(queue.items, item) }

//go:noinline
func (queue Queue[T]) Len() int { return len(queue.items) }

//go:noinline
func Depth[T any](item T, levels int) int {
	if levels > 1 {
		return 1 + Depth(levels, levels-1)
	}
	return 1
}

type Ticket int

var tickets Queue[Ticket]
var words Queue[string]
var sink interface {
	Put(Ticket)
	Len() int
} = &tickets
var depth = Depth[string]

func main() {
	for i := 0; i < 10; i++ {
		tickets.Put(1) // 30 of Put, 20 of them for a Ticket
		sink.Put(2)
		words.Put("a")
		tickets.Len() // 20 of Len
		sink.Len()
		depth("a", 3) // 30 of Depth
	}
}
