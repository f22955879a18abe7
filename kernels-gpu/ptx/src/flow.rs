//! The control flow of one PTX entry, as LLVM writes it.

use std::collections::{BTreeSet, HashMap, HashSet};

/// One statement.
pub struct Instruction<'a> {
    guard: &'a str,
    /// With its modifiers.
    pub opcode: &'a str,
    /// All that follows the opcode.
    pub operands: &'a str,
}

/// A skeleton's ports are left out, as its holes read and write them unseen.
fn registers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !(c.is_ascii_alphanumeric() || matches!(c, '%' | '_' | '$')));
    words.filter(|word| word.starts_with('%') && !word.contains('$'))
}

impl<'a> Instruction<'a> {
    fn parse(statement: &'a str) -> Self {
        let split = |text: &'a str| text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let (guard, rest) = if statement.starts_with('@') {
            split(statement)
        } else {
            ("", statement)
        };
        let (opcode, operands) = split(rest.trim());
        Self {
            guard,
            opcode,
            operands: operands.trim(),
        }
    }

    /// The operands that it writes, and those that it reads.
    fn split_operands(&self) -> (&'a str, &'a str) {
        let end = match self.operands.chars().next() {
            Some('{') => self.operands.find('}'),
            Some('%') => self.operands.find(','),
            _ => None,
        };
        self.operands.split_at(end.unwrap_or(0))
    }

    /// The registers that it writes.
    pub fn results(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        registers(self.split_operands().0)
    }

    /// The registers that it reads.
    pub fn sources(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        registers(self.guard).chain(registers(self.split_operands().1))
    }

    /// Whether it is a branch of LLVM's, as opposed to a loop inside an `asm!`.
    pub fn is_jump(&self) -> bool {
        self.opcode.starts_with("bra") && self.operands.starts_with("$L__")
    }
}

/// A function's instructions, without its declarations, and the order in which they can run.
pub struct Flow<'a> {
    /// In the order of the text.
    pub instructions: Vec<Instruction<'a>>,
    /// What can follow each instruction. One past the last stands for the return; a panic, which
    /// ends the whole launch, leads nowhere.
    successors: Vec<Vec<usize>>,
    /// The instructions that have a label.
    targets: HashSet<usize>,
}

impl<'a> Flow<'a> {
    /// Reads a function's body.
    pub fn of(body: &'a str) -> Self {
        let mut instructions = Vec::new();
        let mut labels = HashMap::new();
        for line in body
            .lines()
            .map(|line| line.split("//").next().unwrap_or_default().trim())
        {
            if let Some(label) = line.strip_suffix(':') {
                labels.insert(label, instructions.len());
                continue;
            }
            let statements = line
                .split(';')
                .map(|text| text.trim_start_matches(['{', '}', ' ']));
            instructions.extend(
                statements
                    .filter(|text| !text.is_empty() && !text.starts_with('.'))
                    .map(Instruction::parse),
            );
        }
        let successors = instructions
            .iter()
            .enumerate()
            .map(|(index, code)| match code.opcode {
                "ret" => vec![instructions.len()],
                "trap" | "exit" => Vec::new(),
                _ if code.is_jump() => {
                    let otherwise = (!code.guard.is_empty()).then_some(index + 1);
                    labels
                        .get(code.operands)
                        .copied()
                        .into_iter()
                        .chain(otherwise)
                        .collect()
                }
                _ => vec![index + 1],
            });
        let successors = successors.collect();
        Self {
            instructions,
            successors,
            targets: labels.into_values().collect(),
        }
    }

    /// A search from `start` that does not enter `stop`: for each instruction, where it came from.
    fn search(
        &self,
        start: &[usize],
        stop: impl Fn(usize) -> bool,
    ) -> HashMap<usize, Option<usize>> {
        let mut parents = HashMap::new();
        let mut open: Vec<_> = start.iter().map(|&index| (index, None)).collect();
        while let Some((index, parent)) = open.pop() {
            if !stop(index) && !parents.contains_key(&index) {
                parents.insert(index, parent);
                let next = self.successors.get(index).into_iter().flatten();
                open.extend(next.map(|&next| (next, Some(index))));
            }
        }
        parents
    }

    /// The registers that some path reads before it has written them, special ones included.
    pub fn read_before_written(&self) -> BTreeSet<&'a str> {
        // For each label, the registers that are read from there on before they are written.
        let mut live: HashMap<usize, BTreeSet<&str>> = HashMap::new();
        loop {
            let (mut current, mut has_changed) = (BTreeSet::new(), false);
            for (index, code) in self.instructions.iter().enumerate().rev() {
                let successors = &self.successors[index];
                if !successors.contains(&(index + 1)) {
                    current.clear();
                }
                let targets = successors.iter().filter(|&&next| next != index + 1);
                current.extend(targets.filter_map(|next| live.get(next)).flatten());
                code.results().for_each(|result| _ = current.remove(result));
                current.extend(code.sources());
                if self.targets.contains(&index) && live.get(&index) != Some(&current) {
                    live.insert(index, current.clone());
                    has_changed = true;
                }
            }
            if !has_changed {
                return current;
            }
        }
    }

    /// For each instruction, the first in the text that can run with it or after it.
    pub fn earliest_reachable(&self) -> Vec<usize> {
        let mut earliest: Vec<_> = (0..=self.instructions.len()).collect();
        loop {
            let mut has_changed = false;
            for (index, successors) in self.successors.iter().enumerate().rev() {
                let least = successors
                    .iter()
                    .fold(earliest[index], |least, &next| least.min(earliest[next]));
                has_changed |= std::mem::replace(&mut earliest[index], least) != least;
            }
            if !has_changed {
                return earliest;
            }
        }
    }

    /// The instructions that run after `branch` and before its two sides meet for certain.
    pub fn until_rejoined(&self, branch: usize) -> Vec<usize> {
        let (sides, end) = (&self.successors[branch], self.instructions.len());
        // Where they meet lies on every way to the return, so it is enough to try along one.
        let parents = self.search(sides, |_| false);
        let mut way: Vec<_> =
            std::iter::successors(Some(end), |index| *parents.get(index)?).collect();
        way.reverse();
        let starts_block = |&index: &usize| {
            index == end || sides.contains(&index) || self.targets.contains(&index)
        };
        let region = way.into_iter().filter(starts_block).find_map(|meeting| {
            let region = self.search(sides, |index| index == meeting);
            (!region.contains_key(&end)).then_some(region)
        });
        region.unwrap_or_default().into_keys().collect()
    }
}
