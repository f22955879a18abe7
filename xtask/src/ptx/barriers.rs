//! Finds block barriers that the compiler copied into branches, which can hang a GPU although no
//! run on the CPU shows it.

use std::collections::HashMap;

use warpkit_ptx::flow::{Flow, Instruction};
use warpkit_ptx::{Function, Module};

/// How many barriers the canary's source has.
const CANARY_BARRIERS: usize = 2;

fn is_block_barrier(instruction: &Instruction<'_>) -> bool {
    matches!(instruction.opcode, "bar.sync" | "barrier.sync") && instruction.operands == "0"
}

/// Whether its result can differ between threads even if its operands do not.
fn is_thread_dependent(instruction: &Instruction<'_>) -> bool {
    instruction
        .sources()
        .any(|source| matches!(source, "%tid" | "%laneid" | "%warpid"))
        || ["atom.", "elect.", "ld.local"]
            .iter()
            .any(|name| instruction.opcode.starts_with(name))
}

/// Reports a block barrier that a branch on a thread's own index or data decides about.
pub fn find_divergent(entry: &Function<'_>) -> Option<String> {
    let flow = Flow::of(entry.body.filter(|body| body.contains(".sync \t0;"))?);
    let code = &flow.instructions;
    // Registers that may differ between threads, and instructions that only some threads reach. LLVM
    // uses registers again, so each varies only from the first instruction that such a value can reach.
    let (earliest, mut varying) = (flow.earliest_reachable(), HashMap::new());
    let mut divergent = vec![false; code.len()];
    let mut explored = vec![false; code.len()];
    loop {
        let mut has_changed = false;
        for (index, instruction) in code.iter().enumerate() {
            let varies = (instruction.sources())
                .any(|source| varying.get(source).is_some_and(|&from| from <= index));
            let mut affected = Vec::new();
            if varies && instruction.is_jump() && !std::mem::replace(&mut explored[index], true) {
                affected = flow.until_rejoined(index);
                affected.iter().for_each(|&inside| divergent[inside] = true);
            }
            affected.extend((varies || is_thread_dependent(instruction)).then_some(index));
            for writer in affected {
                for result in code[writer].results() {
                    let from = varying.entry(result).or_insert(usize::MAX);
                    has_changed |= earliest[writer] < *from;
                    *from = earliest[writer].min(*from);
                }
            }
        }
        if !has_changed {
            break;
        }
    }
    let mut barriers = code
        .iter()
        .zip(divergent)
        .filter(|(code, _)| is_block_barrier(code));
    let ordinal = barriers.position(|(_, divergent)| divergent)? + 1;
    Some(format!(
        "barrier {ordinal} of {} is under a thread-dependent branch",
        entry.name
    ))
}

/// Checks the PTX of `xtask/canary`, whose shape invites the compiler to copy its barriers.
pub fn check_canary(ptx: &str) -> Option<String> {
    let count = |entry: &Function<'_>| {
        Flow::of(entry.body.unwrap_or_default())
            .instructions
            .iter()
            .filter(|code| is_block_barrier(code))
            .count()
    };
    let barriers: usize = Module::parse(ptx).entries().map(count).sum();
    (barriers != CANARY_BARRIERS)
        .then(|| format!("the canary's {CANARY_BARRIERS} barriers were compiled into {barriers}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A kernel that branches on `register`, with `inside` in the branch and a barrier after it.
    fn kernel(register: &str, inside: &str) -> String {
        format!(
            ".visible .entry K()\n{{\n\tmov.u32 \t%r1, {register};\n\tsetp.ne.b32 \t%p1, %r1, 0;\n\
             \t@%p1 bra \t$L__BB0_2;\n{inside}\n$L__BB0_2:\n\tbar.sync \t0;\n\tret;\n}}\n"
        )
    }

    fn is_flagged(register: &str, inside: &str) -> bool {
        find_divergent(&Module::parse(&kernel(register, inside)).functions[0]).is_some()
    }

    #[test]
    fn only_a_barrier_under_a_thread_dependent_branch_is_flagged() {
        assert!(is_flagged("%tid.x", "\tbar.sync \t0;"));
        assert!(is_flagged("%tid.x", "\tret;"));
        assert!(!is_flagged("%ctaid.x", "\tbar.sync \t0;"));
        assert!(!is_flagged("%tid.x", "\tst.shared.b32 [%r1], %r1;"));
        assert!(!is_flagged("%tid.x", "\ttrap; exit;"));
    }

    #[test]
    fn a_register_that_varies_only_later_is_no_cause_unless_a_loop_brings_it_back() {
        let later = "\tbar.sync \t0;\n\tmov.u32 \t%r1, %tid.x;";
        assert!(!is_flagged("%ctaid.x", later));
        let looping = kernel("%ctaid.x", &format!("{later}\n\tbra.uni \t$L__BB0_1;"));
        let looping = looping.replace("\tsetp", "$L__BB0_1:\n\tsetp");
        assert!(find_divergent(&Module::parse(&looping).functions[0]).is_some());
    }

    #[test]
    fn a_third_barrier_in_the_canary_is_flagged() {
        assert_eq!(check_canary(&kernel("%tid.x", "\tbar.sync \t0;")), None);
        assert!(check_canary(&kernel("%tid.x", "\tbar.sync \t0;\n\tbar.sync \t0;")).is_some());
    }
}
