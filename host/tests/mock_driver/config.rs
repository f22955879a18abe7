//! What the mock driver pretends to be. Both the tests and the driver compile this file.

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Config {
    /// As `cuDriverGetVersion` gives it.
    pub version: i32,
    pub gpus: i32,
    pub capability: [i32; 2],
    pub has_pools: bool,
    pub memory: usize,
    /// The call that fails, counted from 1; 0 for none.
    pub fail_at: usize,
    pub fail_with: u32,
    /// Whether every call after that one fails too, as after a fault.
    pub sticky: bool,
    /// A code with which the JIT refuses PTX; 0 to take it.
    pub jit_error: u32,
}

impl Config {
    pub const HOPPER: Self = Self {
        version: 13000,
        gpus: 1,
        capability: [9, 0],
        has_pools: true,
        memory: 1 << 30,
        fail_at: 0,
        fail_with: 0,
        sticky: false,
        jit_error: 0,
    };
}
