// SPDX-License-Identifier: GPL-2.0
// Async functions. Each is called 20 times, and each of its futures is polled three times.
use std::future::Future;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake};

static mut PAGE: *mut u8 = std::ptr::null_mut();

#[inline(always)]
fn take_page_faults(count: usize) {
    for _ in 0..count {
        unsafe {
            PAGE = PAGE.add(4096);
            PAGE.write_volatile(1);
        }
    }
}

/// Hides a value from the optimiser.
fn opaque<T>(value: T) -> T {
    let value = std::mem::ManuallyDrop::new(value);
    unsafe { std::ptr::read_volatile(&*value) }
}

struct YieldOnce(bool);

impl Future for YieldOnce {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if self.0 {
            return Poll::Ready(());
        }
        self.0 = true;
        Poll::Pending
    }
}

/// The optimiser inlines its body, and keeps the code that makes its future.
async fn awaited() {
    take_page_faults(4);
}

/// 7 faults.
async fn download() {
    take_page_faults(1);
    YieldOnce(false).await;
    take_page_faults(2);
    YieldOnce(false).await;
    opaque(awaited as fn() -> _)().await;
}

struct Cache;

impl Cache {
    /// 3 faults.
    async fn refill<T: Copy>(&self, key: T) {
        YieldOnce(false).await;
        take_page_faults(3);
        opaque(key);
        YieldOnce(false).await;
    }
}

/// Not async: its closure is a callee like any other. 2 faults.
#[inline(never)]
fn ordinary(count: usize) {
    let closure = || take_page_faults(count);

    opaque(&closure as &dyn Fn())();
}

struct NoWaker;

impl Wake for NoWaker {
    fn wake(self: Arc<Self>) {}
}

#[inline(never)]
fn finish(future: Pin<Box<dyn Future<Output = ()>>>) {
    let waker = Arc::new(NoWaker).into();
    let mut future = opaque(future);

    while future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
        take_page_faults(9);
    }
}

extern "C" {
    fn madvise(address: *mut u8, size: usize, advice: i32) -> i32;
}

fn main() {
    const SIZE: usize = 1 << 24;
    const MADV_NOHUGEPAGE: i32 = 15;

    unsafe {
        PAGE = Vec::<u8>::with_capacity(SIZE).leak().as_mut_ptr();
        madvise((PAGE as usize & !4095) as *mut u8, SIZE, MADV_NOHUGEPAGE);
    }
    for round in 0..20 {
        finish(Box::pin(download()));
        finish(Box::pin(Cache.refill(round)));
        ordinary(opaque(2));
    }
}
