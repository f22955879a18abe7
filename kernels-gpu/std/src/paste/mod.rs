//! Kernels that are put together at run time, from parts that were compiled ahead of time.
//!
//! A *skeleton* is a kernel with numbered [`Holes`]. A [`Fragment`] is a small function. The host
//! fills each hole with a list of fragments: for a GPU it pastes their PTX together, since the
//! driver would not inline calls, and on the simulator a [`Filling`] runs them one by one.
//!
//! Values pass through numbered *ports*. In PTX, port 3 is the register `%w$3` if it holds 32 bits
//! and `%d$3` if it holds 64, and pasting gives those registers their final names.

#[cfg(not(target_arch = "nvptx64"))]
mod filling;
mod word;

#[cfg(not(target_arch = "nvptx64"))]
pub use filling::{Filling, Instruction};
pub use word::Word;

/// The most ports that a skeleton or a fragment has.
pub const PORTS: usize = 32;

/// A fragment's inputs and then its outputs, or a skeleton's ports.
///
/// A port's number must be a constant once loops are unrolled. A port is read with the width that
/// it was written with, which the simulator checks.
pub struct Ports<'a> {
    #[cfg(not(target_arch = "nvptx64"))]
    registers: &'a mut [filling::Register],
    /// The register behind each port.
    #[cfg(not(target_arch = "nvptx64"))]
    numbers: &'a [u32],
    #[cfg(target_arch = "nvptx64")]
    borrow: core::marker::PhantomData<&'a ()>,
}

/// Runs one `asm!` statement, in which `{port}` is the constant that `$port` equals.
#[cfg(target_arch = "nvptx64")]
macro_rules! port_asm {
    ($port:expr, $($statement:tt)*) => {
        port_asm!(@ $port, ($($statement)*),
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    (@ $port:expr, $statement:tt, $($number:literal)*) => {
        match $port {
            $($number => port_asm!(@one $number, $statement),)*
            _ => unreachable!(),
        }
    };
    (@one $number:literal, ($($statement:tt)*)) => {
        // SAFETY: it copies one register to another. Not being `pure`, it keeps its order.
        unsafe { core::arch::asm!($($statement)*, port = const $number, options(nomem, nostack)) }
    };
}

// After the macro, which it uses.
mod repeat;
pub use repeat::{CARRIED, TURN_PORTS, Turn};

impl Ports<'_> {
    /// The ports of the fragment or skeleton that is being compiled.
    #[cfg(target_arch = "nvptx64")]
    #[inline(always)]
    pub fn current() -> Self {
        Self {
            borrow: core::marker::PhantomData,
        }
    }

    /// Reads a port.
    #[inline(always)]
    pub fn get<T: Word>(&self, port: usize) -> T {
        T::from_word(on_target! {
            gpu: if T::IS_WIDE {
                let word: u64;
                port_asm!(port, "mov.b64 {}, %d${port};", out(reg64) word);
                word
            } else {
                let word: u32;
                port_asm!(port, "mov.b32 {}, %w${port};", out(reg32) word);
                word.into()
            },
            cpu: self.registers[self.numbers[port] as usize].read(T::IS_WIDE),
        })
    }

    /// Writes a port.
    #[inline(always)]
    pub fn set<T: Word>(&mut self, port: usize, value: T) {
        let word = value.to_word();
        on_target! {
            gpu: if T::IS_WIDE {
                port_asm!(port, "mov.b64 %d${port}, {};", in(reg64) word)
            } else {
                port_asm!(port, "mov.b32 %w${port}, {};", in(reg32) word as u32)
            },
            cpu: self.registers[self.numbers[port] as usize].write(word, T::IS_WIDE),
        }
    }
}

/// One thread's access to the holes of its skeleton.
pub struct Holes {
    #[cfg(not(target_arch = "nvptx64"))]
    machine: filling::Machine,
}

impl Holes {
    /// The holes of the running kernel.
    ///
    /// # Safety
    /// The kernel was launched as a skeleton, and has not yet waited for another thread.
    #[inline(always)]
    pub unsafe fn of_kernel() -> Self {
        Self {
            // SAFETY: a skeleton's thread starts inside `Filling::fill`, and the caller ensures
            // that no other thread has run since.
            #[cfg(not(target_arch = "nvptx64"))]
            machine: unsafe { filling::Machine::start() },
        }
    }

    /// The ports, which all the holes share.
    #[inline(always)]
    pub fn ports(&mut self) -> Ports<'_> {
        on_target! { gpu: Ports::current(), cpu: self.machine.ports() }
    }

    /// Runs what fills hole number `HOLE`.
    ///
    /// # Safety
    /// The ports hold what the fragments in that hole require.
    #[inline(always)]
    pub unsafe fn run<const HOLE: usize>(&mut self) {
        on_target! {
            gpu: effect_asm!("hole {};", const HOLE),
            // SAFETY: the caller has set the ports as the fragments require.
            cpu: unsafe { self.machine.run(HOLE) },
        }
    }
}

/// `address + position * step`, in one instruction. The compiler would multiply in 64 bits.
#[inline(always)]
pub fn advance(address: i64, position: i32, step: i32) -> i64 {
    on_target! {
        gpu: pure_asm!("mad.wide.s32 {}, {}, {}, {};", reg64, in(reg32) position, in(reg32) step, in(reg64) address),
        cpu: address.wrapping_add(i64::from(position) * i64::from(step)),
    }
}

/// A function that can be pasted into a hole, as declared by [`fragment!`](crate::fragment).
/// Fragments are compared by address.
#[derive(Debug)]
pub struct Fragment {
    /// The name of its `.func` in the module `fragments`.
    pub name: &'static str,
    /// Roughly how many instructions it is.
    pub cost: u32,
    /// The function, for the simulator.
    #[cfg(not(target_arch = "nvptx64"))]
    pub run: unsafe fn(&mut Ports<'_>),
}

/// Declares a function of [`Ports`] as a [`Fragment`], and gives a reference to that.
#[cfg(not(target_arch = "nvptx64"))]
#[doc(hidden)]
#[macro_export]
macro_rules! fragment {
    ($name:expr, $cost:expr, $function:expr) => {{
        static FRAGMENT: $crate::paste::Fragment = $crate::paste::Fragment {
            name: $name,
            cost: $cost,
            run: $function,
        };
        &FRAGMENT
    }};
}

/// Declares a function of [`Ports`] as a [`Fragment`], and gives a reference to that.
#[cfg(target_arch = "nvptx64")]
#[doc(hidden)]
#[macro_export]
macro_rules! fragment {
    ($name:expr, $cost:expr, $function:expr) => {{
        const FUNCTION: unsafe fn(&mut $crate::paste::Ports<'_>) = $function;

        #[cfg(any(not(warpkit_select), warpkit_module = "fragments"))]
        #[unsafe(export_name = $name)]
        unsafe extern "C" fn export() {
            // SAFETY: the host pastes a fragment only where its ports hold what it requires.
            unsafe { FUNCTION(&mut $crate::paste::Ports::current()) }
        }

        // A mention that generates no code keeps an unselected function from counting as unused.
        let _ = || FUNCTION;
        static FRAGMENT: $crate::paste::Fragment = $crate::paste::Fragment {
            name: $name,
            cost: $cost,
        };
        &FRAGMENT
    }};
}
