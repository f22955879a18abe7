//! What fills a skeleton's holes, and the simulator's way of running it.

use std::boxed::Box;
use std::cell::Cell;
use std::vec::Vec;
use std::{ptr, vec};

use super::{Fragment, PORTS, Ports};

/// One step in a hole. Registers are numbered, and the first [`PORTS`] are the skeleton's ports.
#[derive(Debug)]
#[allow(missing_docs, reason = "the variants explain their fields")]
pub enum Instruction {
    /// Sets a register, which can then be read with either width.
    Constant { to: u32, word: u64 },
    /// As `Constant`, from the launch's arguments.
    Argument { to: u32, index: u32 },
    /// Copies a register.
    Copy { to: u32, from: u32 },
    /// Runs a fragment with these registers as its ports.
    Call {
        fragment: &'static Fragment,
        ports: Box<[u32]>,
    },
}

/// The contents of a skeleton's holes.
#[derive(Debug, Default)]
pub struct Filling {
    /// The instructions of each hole.
    pub holes: Vec<Vec<Instruction>>,
    /// How many registers they use, ports included.
    pub registers: u32,
    /// The register of each value that a [loop](super::Holes::repeat) can go through.
    pub held: Vec<u32>,
    /// The counts of those values that loops choose from.
    pub spans: [u32; 2],
}

type Launch = (*const Filling, *const [u64]);

std::thread_local! {
    /// The filling and arguments of the thread that the simulator has just started.
    static STARTING: Cell<Launch> =
        const { Cell::new((ptr::null(), ptr::slice_from_raw_parts(ptr::null(), 0))) };
}

impl Filling {
    /// Runs one `thread` of a skeleton on the simulator, with this in its holes.
    pub fn fill(&self, arguments: &[u64], thread: impl FnOnce()) {
        STARTING.set((self, arguments));
        thread();
    }
}

/// On a GPU a port's two widths are two registers, so reading the wrong one must fail here too.
#[derive(Clone, Copy, Default)]
pub(super) struct Register {
    word: u64,
    /// Whether it can be read as 32 bits, and as 64.
    is_set: [bool; 2],
}

impl Register {
    fn of_both_widths(word: u64) -> Self {
        let is_set = [true; 2];
        Self { word, is_set }
    }

    #[inline]
    pub fn read(self, is_wide: bool) -> u64 {
        let is_set = self.is_set[usize::from(is_wide)];
        assert!(is_set, "a port was not written with the width that is read");
        self.word
    }

    #[inline]
    pub fn write(&mut self, word: u64, is_wide: bool) {
        let is_set = [!is_wide, is_wide];
        *self = Self { word, is_set };
    }
}

/// One thread's registers.
pub(super) struct Machine {
    launch: Launch,
    registers: Vec<Register>,
}

impl Machine {
    /// # Safety
    /// The last [`Filling::fill`] on this core is still running, and outlasts the machine.
    pub unsafe fn start() -> Self {
        let launch = STARTING.get();
        // SAFETY: the caller ensures that `fill` still borrows the filling.
        let count = unsafe { &*launch.0 }.registers as usize;
        let registers = vec![Register::default(); count];
        Self { launch, registers }
    }

    #[inline]
    pub fn ports(&mut self) -> Ports<'_> {
        static IDENTITY: [u32; PORTS] = {
            let (mut numbers, mut port) = ([0; PORTS], 0);
            while port < PORTS {
                numbers[port] = port as u32;
                port += 1;
            }
            numbers
        };
        Ports {
            registers: &mut self.registers,
            numbers: &IDENTITY,
        }
    }

    #[inline]
    pub fn span(&self, which: usize) -> u32 {
        // SAFETY: whoever called `start` ensured that `fill` borrows the filling for this long.
        unsafe { &*self.launch.0 }.spans[which]
    }

    /// The held values from number `first` on.
    #[inline]
    pub fn held(&mut self, first: usize) -> Ports<'_> {
        Ports {
            registers: &mut self.registers,
            // SAFETY: whoever called `start` ensured that `fill` borrows the filling for this long.
            numbers: &unsafe { &*self.launch.0 }.held[first..],
        }
    }

    /// # Safety
    /// The ports hold what the fragments in `hole` require.
    pub unsafe fn run(&mut self, hole: usize) {
        // SAFETY: whoever called `start` ensured that `fill` borrows both for this long.
        let (filling, arguments) = unsafe { (&*self.launch.0, &*self.launch.1) };
        let registers = &mut self.registers[..];
        for instruction in &filling.holes[hole] {
            match *instruction {
                Instruction::Constant { to, word } => {
                    registers[to as usize] = Register::of_both_widths(word);
                }
                Instruction::Argument { to, index } => {
                    registers[to as usize] = Register::of_both_widths(arguments[index as usize]);
                }
                Instruction::Copy { to, from } => registers[to as usize] = registers[from as usize],
                Instruction::Call {
                    fragment,
                    ports: ref numbers,
                } => {
                    // SAFETY: the caller ensures that the hole's inputs suit its fragments.
                    unsafe { (fragment.run)(&mut Ports { registers, numbers }) };
                }
            }
        }
    }
}
