// SPDX-License-Identifier: GPL-2.0
// Runs a good deal of the standard library, the same way each time, and catches some panics.
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::panic;

fn main() {
    let mut words: Vec<String> = (0..200u32).map(|i| format!("{:x}é", i * 7919 % 101)).collect();
    words.sort();
    let mut counts = BTreeMap::new();
    for word in &words {
        *counts.entry(word.to_uppercase()).or_insert(0u32) += 1;
    }
    counts.retain(|word, _| !word.contains("1"));
    let heap: BinaryHeap<_> = counts.iter().map(|(word, n)| (*n, word.clone())).collect();
    let mut queue: VecDeque<_> = heap.into_sorted_vec().into();
    queue.rotate_left(5);
    println!("{:#?}", queue.iter().take(4).collect::<Vec<_>>());
    for text in "1.5e3, 0.1, x, -7".split(',') {
        let number = panic::catch_unwind(|| match text.trim().parse::<f64>() {
            Ok(number) => number.sqrt(),
            Err(error) => panic::resume_unwind(Box::new(error)),
        });
        println!("{:>12.4?} {}", number.ok(), text.replace('.', "_"));
    }
    std::process::exit(4);
}
