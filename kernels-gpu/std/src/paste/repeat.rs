//! Loops over values in registers, which are unrolled when the kernel is pasted.
//!
//! A skeleton may hold dozens of values. Unrolling ahead of time would repeat its PTX for the most
//! that it can hold, and a rolled loop cannot index registers. So the body is compiled once, between
//! two marks, and the host copies it. The compiler believes that it runs once, so whatever one turn
//! leaves for the next goes through ports.

use bytemuck::Pod;

use super::{Holes, PORTS, Ports, Word};

/// The first of the ports that carry a loop's state. They go on up to the last.
pub const CARRIED: usize = 25;
/// The port for the number of a turn's first value.
#[cfg(target_arch = "nvptx64")]
const FIRST: usize = PORTS - 1;
/// In PTX, the values of a turn are the ports from this number on.
pub const TURN_PORTS: usize = 100;

/// The few values of one turn of a loop.
pub struct Turn<'a> {
    /// The number of the first of them.
    pub first: u32,
    #[cfg_attr(target_arch = "nvptx64", expect(dead_code))]
    ports: Ports<'a>,
}

impl Turn<'_> {
    /// Reads value number `i` of the turn.
    #[inline(always)]
    pub fn get<T: Word>(&self, i: usize) -> T {
        on_target! {
            gpu: T::from_word(if T::IS_WIDE {
                let word: u64;
                port_asm!(@ i, ("mov.b64 {}, %d$10{port};", out(reg64) word), 0 1 2 3);
                word
            } else {
                let word: u32;
                port_asm!(@ i, ("mov.b32 {}, %w$10{port};", out(reg32) word), 0 1 2 3);
                word.into()
            }),
            cpu: self.ports.get(i),
        }
    }

    /// Writes value number `i` of the turn.
    #[inline(always)]
    pub fn set<T: Word>(&mut self, i: usize, value: T) {
        on_target! {
            gpu: if T::IS_WIDE {
                port_asm!(@ i, ("mov.b64 %d$10{port}, {};", in(reg64) value.to_word()), 0 1 2 3)
            } else {
                port_asm!(@ i, ("mov.b32 %w$10{port}, {};", in(reg32) value.to_word() as u32), 0 1 2 3)
            },
            cpu: self.ports.set(i, value),
        }
    }
}

/// Writes `state` to the carrying ports if `is_leaving`, or else reads it from them, in words of `W`.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
#[expect(
    clippy::needless_range_loop,
    reason = "a port's number must be a constant, so the loop must unroll"
)]
fn carry_words<W: Word + Pod, S: Pod>(state: &mut S, is_leaving: bool) {
    let words: &mut [W] = bytemuck::cast_slice_mut(core::slice::from_mut(state));
    for i in 0..size_of::<S>() / size_of::<W>() {
        match is_leaving {
            true => Ports::current().set(CARRIED + i, words[i]),
            false => words[i] = Ports::current().get(CARRIED + i),
        }
    }
}

#[cfg(target_arch = "nvptx64")]
#[inline(always)]
fn carry<S: Pod>(state: &mut S, is_leaving: bool) {
    match (size_of::<S>(), align_of::<S>()) {
        (0, _) => {}
        (_, 8) => carry_words::<u64, S>(state, is_leaving),
        _ => carry_words::<u32, S>(state, is_leaving),
    }
}

impl Holes {
    /// Runs `body` on the held values, `WIDTH` at a time, and gives the state that it leaves. How
    /// many there are is the filling's count number `SPAN`, which `WIDTH` divides.
    ///
    /// The body runs no hole, and does not branch. `cargo xtask ptx` checks that it came out
    /// as something that can be copied.
    #[inline(always)]
    pub fn repeat<const SPAN: usize, const WIDTH: usize, S: Pod>(
        &mut self,
        mut state: S,
        body: impl Fn(&mut Turn<'_>, &mut S),
    ) -> S {
        const {
            let words = size_of::<S>().div_ceil(align_of::<S>());
            assert!(
                WIDTH <= 4 && CARRIED + words < PORTS,
                "there are too few ports"
            );
        }
        on_target! {
            gpu: {
                Ports::current().set(FIRST, 0_u32);
                carry(&mut state, true);
                effect_asm!("repeat {} {};", const SPAN, const WIDTH);
                carry(&mut state, false);
                let (ports, first) = (Ports::current(), Ports::current().get(FIRST));
                body(&mut Turn { first, ports }, &mut state);
                Ports::current().set(FIRST, first + WIDTH as u32);
                carry(&mut state, true);
                effect_asm!("repeated;");
                carry(&mut state, false);
            },
            cpu: for first in (0..self.machine.span(SPAN)).step_by(WIDTH) {
                let ports = self.machine.held(first as usize);
                body(&mut Turn { first, ports }, &mut state);
            },
        }
        state
    }
}
