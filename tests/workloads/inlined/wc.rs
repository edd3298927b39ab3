// SPDX-License-Identifier: GPL-2.0
// Counts the words of a text, and then hashes it, as often as the argument says.
fn count(text: &[u8]) -> usize {
    let mut words = 0;
    let mut in_word = false;
    for &byte in text {
        let is_letter = !byte.is_ascii_whitespace();
        if is_letter && !in_word {
            words += std::hint::black_box(1);
        }
        in_word = is_letter;
    }
    words
}

fn hash(text: &[u8]) -> u64 {
    text.iter().step_by(16).fold(0, |hash, &byte| hash.wrapping_mul(31) ^ byte as u64)
}

fn main() {
    let rounds: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    let text = "the quick brown fox\n".repeat(10000);
    let mut sum = 0;
    for _ in 0..rounds {
        sum += count(std::hint::black_box(text.as_bytes())) as u64;
        sum ^= hash(std::hint::black_box(text.as_bytes())) & 1;
    }
    println!("{sum}");
}
