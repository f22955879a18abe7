//! The lines after the header.

use atoi::FromRadix10Checked;

use super::header::{Field, Header};
use crate::counts::Triplets;
use crate::counts::text::quote;

/// What a chunk of whole lines holds, up to its first bad line.
#[derive(Default)]
pub struct Parsed {
    /// Of an array, only the values.
    pub entries: Triplets,
    /// The good lines.
    pub lines: usize,
    /// What is wrong with the next line.
    pub fault: Option<String>,
}

pub fn parse(header: &Header, text: &[u8]) -> Parsed {
    let (mut parsed, mut rest) = (Parsed::default(), Rest(text));
    while !rest.0.is_empty() {
        let line = rest.0;
        if let Err(fault) = parse_line(header, &mut rest, &mut parsed.entries) {
            parsed.fault = Some(format!("{}, {}", quote(line), fault.describe(header, line)));
            break;
        }
        parsed.lines += 1;
    }
    parsed
}

fn parse_line(header: &Header, rest: &mut Rest, entries: &mut Triplets) -> Result<(), Fault> {
    rest.skip_blanks();
    match rest.0.first() {
        None | Some(b'\n') => {}
        Some(b'%') => rest.skip_while(|byte| byte != b'\n'),
        Some(_) if header.is_array => entries.values.push(rest.value(header.field)?),
        Some(_) => {
            let (row, column) = (rest.index(header.shape[0])?, rest.index(header.shape[1])?);
            entries.push(row, column, rest.value(header.field)?);
        }
    }
    match rest.0 {
        [] => {}
        [b'\n', after @ ..] => rest.0 = after,
        _ => return Err(Fault::Form),
    }
    Ok(())
}

enum Fault {
    Form,
    Place,
    Fraction,
}

impl Fault {
    /// `line` runs on to the end of the chunk.
    fn describe(self, header: &Header, line: &[u8]) -> String {
        let form = match header.field {
            _ if header.is_array => "one value",
            Field::Pattern => "a row and a column",
            Field::Integer | Field::Real => "a row, a column and a value",
        };
        let [rows, columns] = header.shape;
        match self {
            Self::Form if line.contains(&b'\n') => format!("is not {form}"),
            Self::Form => format!("is cut short, or is not {form}"),
            Self::Place => format!("is outside rows 1 to {rows} and columns 1 to {columns}"),
            Self::Fraction => "has a fraction, but the header says integer".to_owned(),
        }
    }
}

/// The text that is still to be parsed.
struct Rest<'a>(&'a [u8]);

impl Rest<'_> {
    fn skip_while(&mut self, skip: impl Fn(u8) -> bool) {
        while let [first, after @ ..] = self.0
            && skip(*first)
        {
            self.0 = after;
        }
    }

    fn skip_blanks(&mut self) {
        self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\r'));
    }

    /// Moves past a number of `len` bytes and the blanks after it, if it is a whole word.
    fn take<T>(&mut self, number: T, len: usize) -> Option<T> {
        let is_word = len > 0 && self.0.get(len).is_none_or(u8::is_ascii_whitespace);
        is_word.then(|| {
            self.0 = &self.0[len..];
            self.skip_blanks();
            number
        })
    }

    fn natural(&mut self) -> Option<u64> {
        let (number, len) = u64::from_radix_10_checked(self.0);
        self.take(number?, len)
    }

    /// An index from 1 to `side`, counted from 0. `Triplets::new` has checked that it fits.
    fn index(&mut self, side: usize) -> Result<i32, Fault> {
        let index = self.natural().ok_or(Fault::Form)?.wrapping_sub(1);
        let is_inside = index < side as u64;
        is_inside.then_some(index as i32).ok_or(Fault::Place)
    }

    fn value(&mut self, field: Field) -> Result<f32, Fault> {
        if field == Field::Pattern {
            return Ok(1.0);
        }
        // Nearly every count is one, and they parse faster than floats.
        if let Some(count) = self.natural() {
            return Ok(count as f32);
        }
        let (value, len) = fast_float2::parse_partial::<f32, _>(self.0).or(Err(Fault::Form))?;
        let value = self.take(value, len).ok_or(Fault::Form)?;
        if field == Field::Integer && value.fract().abs() > 0.0 {
            return Err(Fault::Fraction);
        }
        Ok(value)
    }
}
