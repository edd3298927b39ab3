// SPDX-License-Identifier: GPL-2.0
//! A function, a generic, a method and a trait's method. The counts are in main().
use std::hint::black_box;

mod dial {
    use super::black_box;

    pub struct Needle(pub u64);

    pub trait Reset {
        fn reset(&mut self);
    }

    impl Needle {
        #[inline(never)]
        pub fn nudge(&mut self) {
            self.0 = black_box(self.0 + 1);
        }
    }

    impl Reset for Needle {
        #[inline(never)]
        fn reset(&mut self) {
            self.0 = black_box(0);
        }
    }

    #[inline(never)]
    pub fn read(x: u64) -> u64 {
        black_box(x) * 7
    }

    #[inline(never)]
    pub fn echo<T>(x: T) -> T {
        black_box(x)
    }
}

fn main() {
    use dial::Reset;
    let mut needle = dial::Needle(0);

    for i in 0..black_box(10u64) {
        black_box(dial::read(i)); // 10
        black_box(dial::echo(i)); // 20 in all
        black_box(dial::echo(i as f64));
        black_box(&mut needle).nudge(); // 10
    }
    black_box(&mut needle).reset(); // 1
}
