//! Finds machine code that reads a register before it is written.
//!
//! Hopper does not interlock its arithmetic: the assembler counts the cycles. `CS2R` zeroes a pair of
//! registers, and takes longer than other arithmetic. If a predicated instruction then overwrites one,
//! ptxas 13.0 counts only from that. So where the predicate is false, a reader gets the old contents.

/// One instruction of 128 bits.
#[derive(Clone, Copy)]
struct Instruction(u128);

impl Instruction {
    const CS2R: u32 = 0x805;
    /// The predicate that is always true.
    const ALWAYS: u32 = 7;

    fn field(self, first: u32, bits: u32) -> u32 {
        (self.0 >> first) as u32 & ((1 << bits) - 1)
    }

    fn predicate(self) -> u32 {
        self.field(12, 4)
    }

    fn result(self) -> u32 {
        self.field(16, 8)
    }

    /// The cycles until the next instruction may issue.
    fn stall(self) -> u32 {
        self.field(105, 4).max(1)
    }

    /// Whether it is arithmetic on a thread's registers, with a source in the `pair` of that number.
    fn reads(self, pair: u32) -> bool {
        // A move has no first or third source, and the second is a register only in one form.
        let (operation, form) = (self.field(0, 9), self.field(9, 3));
        let is_source = |first| self.field(first, 8) / 2 == pair;
        let has_three = (0x10..0x80).contains(&operation);
        (operation < 0x80 && form == 1 && is_source(32))
            || ((0x07..0x80).contains(&operation) && is_source(24))
            || (has_three && is_source(64))
    }

    /// The cycles by which it must follow a `CS2R`. The multiply-add pipe needs one more.
    fn cycles_after_zeroing(self) -> u32 {
        6 + u32::from((0x20..0x30).contains(&self.field(0, 9)))
    }
}

/// Whether `code` starts with a `CS2R` whose zeros are read too early.
fn is_read_early(code: &[Instruction]) -> bool {
    let (pair, mut cycles) = (code[0].result() / 2, code[0].stall());
    let mut overwritten_if = None;
    for &next in &code[1..] {
        let predicate = next.predicate();
        if next.reads(pair) && overwritten_if.is_some_and(|guard| guard != predicate) {
            return cycles < next.cycles_after_zeroing();
        }
        if next.result() / 2 == pair && predicate != Instruction::ALWAYS {
            overwritten_if = Some(predicate);
        }
        cycles += next.stall();
    }
    false
}

/// Reports each such place in a cubin for Hopper, whose code is aligned to instructions.
pub fn find(cubin: &[u8]) -> Vec<String> {
    let words = cubin.as_chunks().0.iter();
    let code: Vec<_> = words
        .map(|&bytes| Instruction(u128::from_le_bytes(bytes)))
        .collect();
    let zeroes = |code: Instruction| {
        code.field(0, 16) == Instruction::ALWAYS << 12 | Instruction::CS2R
            && code.field(72, 8) == 0xff
    };
    let hazards = code
        .windows(8)
        .filter(|code| zeroes(code[0]) && is_read_early(code));
    hazards
        .map(|code| {
            format!(
                "the assembler reads R{} too soon after a CS2R; see docs/toolchain.md",
                code[0].result()
            )
        })
        .collect()
}

#[test]
fn a_reader_must_wait_for_the_zeros() {
    // CS2R R18; UMOV UR5; @P2 IMAD.WIDE R18, R20; LOP3 R21, R18. It gave wrong sums on an H200.
    let cubin = |stall: u128| -> Vec<u8> {
        let code = [
            0x000f_e200_0001_ff00_0000_0000_0012_7805,
            0x000f_e200_0800_0000_0000_003f_0005_7c82,
            0x004f_c000_078e_00ff_0001_0000_1412_2825 | stall << 105,
            0x000f_e200_0f8e_fcff_0000_0005_1215_7c12,
        ];
        let padded = code.into_iter().chain([0; 8]);
        padded.flat_map(u128::to_le_bytes).collect()
    };
    assert_eq!([3, 4].map(|stall| find(&cubin(stall)).len()), [1, 0]);
}
