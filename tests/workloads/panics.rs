// SPDX-License-Identifier: GPL-2.0
// Half of 10 calls panic. Whoever catches the panic then touches 1,000 new pages.
use std::{hint::black_box, panic};

#[no_mangle]
#[inline(never)]
pub fn panics(round: u32) -> u32 {
    if round % 2 == 1 {
        panic::resume_unwind(Box::new(round));
    }
    black_box(round)
}

fn main() {
    let mut kept = Vec::new();
    for round in 0..10 {
        if panic::catch_unwind(|| panics(black_box(round))).is_err() {
            kept.push(black_box(vec![1u8; 1000 * 4096]));
        }
    }
    println!("{}", if kept.len() == 5 { "OK" } else { "BAD" });
}
