// SPDX-License-Identifier: GPL-2.0

// A function, a method and a generic. The counts are in main().
package main

type Book struct{ total int }

//go:noinline
func (book *Book) Post(amount int) { book.total += amount }

//go:noinline
func part(amount int) int { return amount / 3 }

//go:noinline
func Larger[T int | float64](a, b T) T {
	if a > b {
		return a
	}
	return b
}

var book Book

func main() {
	for i := 0; i < 10; i++ {
		book.Post(part(i))                    // 10 of part
		book.Post(Larger(i, 4))               // 30 of Post
		book.Post(int(Larger(float64(i), 4))) // 20 of Larger
	}
}
