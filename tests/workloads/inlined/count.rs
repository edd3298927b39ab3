// SPDX-License-Identifier: GPL-2.0
// With --cfg counts, print_counts() says how often each line with a count!() ran.
static mut COUNTS: [u64; 4096] = [0; 4096];

macro_rules! count {
    ($name:ident) => {
        #[cfg(counts)]
        unsafe {
            COUNTS[line!() as usize] += 1
        }
    };
}

fn print_counts() {
    for line in 0..4096 {
        match unsafe { COUNTS[line] } {
            0 => (),
            count => println!("line {line} {count}"),
        }
    }
}
