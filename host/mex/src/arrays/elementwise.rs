//! The elementwise functions, by Octave's names and rules.

use warpkit::Expr;

use super::Result;
use super::array::Array;
use super::typed::{Lazy, Type};
use crate::status::{Failure, Status};

/// The type of a function's result.
#[derive(Clone, Copy)]
enum Gives {
    /// That of arithmetic on the inputs.
    Number,
    /// The same, but logical if all of them are.
    Input,
    Logical,
    Single,
    Double,
}

pub struct Function {
    name: &'static str,
    arity: usize,
    gives: Gives,
    single: fn(&[Expr<'static, f32>]) -> Lazy,
    double: fn(&[Expr<'static, f64>]) -> Lazy,
}

/// Each body is compiled twice, with `$T` as the type of its inputs.
macro_rules! functions {
    ($T:ident: $($name:ident $inputs:tt -> $gives:ident = $body:expr;)*) => {
        [$(Function {
            name: stringify!($name),
            arity: functions!(@count $inputs),
            gives: Gives::$gives,
            single: functions!(@for $T = f32, $inputs $body),
            double: functions!(@for $T = f64, $inputs $body),
        }),*]
    };
    (@count ($($input:ident),*)) => { [$(stringify!($input)),*].len() };
    (@for $T:ident = $type:ty, ($($input:ident),*) $body:expr) => {
        |inputs| {
            #[allow(dead_code, reason = "few rows name it")]
            type $T = $type;
            let [$($input),*] = inputs else {
                unreachable!("a function is found by its arity");
            };
            Lazy::from($body)
        }
    };
}

/// What `mod` and `rem` share. As in Octave, a quotient within rounding of a whole number leaves 0
/// if the divisor is not whole.
macro_rules! remainder {
    ($T:ident, $x:ident, $y:ident, $round:ident, $signed_as:ident) => {{
        let quotient = $x / $y;
        let nearest = quotient.round();
        let is_whole = ((&quotient - &nearest) / &nearest).abs().lt($T::EPSILON);
        let rest = (is_whole & $y.round().ne($y)).if_else(0.0, $x - $y * quotient.$round());
        $x.eq($y).if_else(&rest, rest.abs() * $signed_as.signum())
    }};
}

static FUNCTIONS: &[Function] = &functions! { T:
    logical(x) -> Logical = x.ne(0.0);
    single(x) -> Single = x.clone();
    double(x) -> Double = x.clone();
    uplus(x) -> Number = x.clone();
    uminus(x) -> Number = -x;
    plus(x, y) -> Number = x + y;
    minus(x, y) -> Number = x - y;
    times(x, y) -> Number = x * y;
    rdivide(x, y) -> Number = x / y;
    power(x, y) -> Number = x.powf(y);
    mod(x, y) -> Number = y.eq(0.0).if_else(x, remainder!(T, x, y, floor, y));
    rem(x, y) -> Number = remainder!(T, x, y, trunc, x);
    min(x, y) -> Input = (y.is_nan() | x.le(y)).if_else(x, y);
    max(x, y) -> Input = (y.is_nan() | x.ge(y)).if_else(x, y);
    merge(mask, x, y) -> Input = mask.ne(0.0).if_else(x, y);
    lt(x, y) -> Logical = x.lt(y);
    le(x, y) -> Logical = x.le(y);
    gt(x, y) -> Logical = x.gt(y);
    ge(x, y) -> Logical = x.ge(y);
    eq(x, y) -> Logical = x.eq(y);
    ne(x, y) -> Logical = x.ne(y);
    not(x) -> Logical = x.eq(0.0);
    and(x, y) -> Logical = x.ne(0.0) & y.ne(0.0);
    or(x, y) -> Logical = x.ne(0.0) | y.ne(0.0);
    xor(x, y) -> Logical = x.ne(y);
    isnan(x) -> Logical = x.is_nan();
    isinf(x) -> Logical = x.abs().eq(T::INFINITY);
    isfinite(x) -> Logical = x.is_finite();
    abs(x) -> Number = x.abs();
    sign(x) -> Number = x.eq(0.0).if_else(0.0, x.signum());
    floor(x) -> Number = x.floor();
    ceil(x) -> Number = x.ceil();
    round(x) -> Number = x.round();
    fix(x) -> Number = x.trunc();
    sqrt(x) -> Number = x.sqrt();
    hypot(x, y) -> Number = x.hypot(y);
    exp(x) -> Number = x.exp();
    expm1(x) -> Number = x.exp_m1();
    log(x) -> Number = x.ln();
    log1p(x) -> Number = x.ln_1p();
    log2(x) -> Number = x.log2();
    log10(x) -> Number = x.log10();
    sin(x) -> Number = x.sin();
    cos(x) -> Number = x.cos();
    tan(x) -> Number = x.tan();
    asin(x) -> Number = x.atan2(((-x + 1.0) * (x + 1.0)).sqrt());
    acos(x) -> Number = ((-x + 1.0) * (x + 1.0)).sqrt().atan2(x);
    atan(x) -> Number = x.atan2(1.0);
    atan2(y, x) -> Number = y.atan2(x);
    // Both go by half the argument, because `exp` overflows before they do.
    sinh(x) -> Number = {
        let half = (x.abs() * 0.5).exp_m1();
        let (root, inverse) = (&half + 1.0, (&half + 1.0).recip());
        (&half * 0.5 * (&inverse + 1.0)) * (root + inverse) * x.signum()
    };
    cosh(x) -> Number = {
        let root = (x.abs() * 0.5).exp();
        &root * 0.5 * &root + (&root * &root).recip() * 0.5
    };
    tanh(x) -> Number = x.tanh();
    erf(x) -> Number = x.erf();
};

/// Functions that others turn into or are checked by. They have no name in the C interface.
static HELPERS: &[Function] = &functions! { T:
    square(x) -> Number = x * x;
    cube(x) -> Number = x * x * x;
    reciprocal(x) -> Number = x.recip();
    is_nan(x) -> Logical = x.is_nan();
    is_negative(x) -> Logical = x.lt(0.0);
    is_below_minus_one(x) -> Logical = x.lt(-1.0);
    is_beyond_one(x) -> Logical = x.abs().gt(1.0);
    is_root_of_negative(x, y) -> Logical = x.lt(0.0) & y.trunc().ne(y);
};

fn find(table: &'static [Function], name: &str, arity: usize) -> Option<&'static Function> {
    (table.iter()).find(|function| function.name == name && function.arity == arity)
}

fn helper(name: &str, arity: usize) -> &'static Function {
    find(HELPERS, name, arity).expect("the table has each helper that this file names")
}

/// The function with this name, applied to `inputs`.
pub fn apply(name: &str, inputs: &[Array]) -> Option<Result<Array>> {
    find(FUNCTIONS, name, inputs.len()).map(|function| function.apply(inputs))
}

/// `array` as another type.
pub fn convert(array: &Array, to: Type) -> Result<Array> {
    let name = match to {
        Type::Bool => "logical",
        Type::F32 => "single",
        Type::F64 => "double",
    };
    apply(name, std::slice::from_ref(array)).expect("the table has each conversion")
}

impl Function {
    pub fn build(&self, computed: Type, inputs: &[Lazy]) -> Lazy {
        match computed {
            Type::Bool | Type::F32 => {
                (self.single)(&inputs.iter().map(Lazy::cast).collect::<Vec<_>>())
            }
            Type::F64 => (self.double)(&inputs.iter().map(Lazy::cast).collect::<Vec<_>>()),
        }
    }

    /// The type to compute in, and that of the result.
    fn types(&self, inputs: &[Array]) -> [Type; 2] {
        let number = Type::of_arithmetic(inputs.iter().map(|input| input.element_type));
        let is_logical = inputs.iter().all(|input| input.element_type == Type::Bool);
        let result = match self.gives {
            Gives::Input if is_logical => Type::Bool,
            Gives::Number | Gives::Input => number,
            Gives::Logical => Type::Bool,
            Gives::Single => Type::F32,
            Gives::Double => Type::F64,
        };
        // Logic needs no `f64`, which many cards are slow in.
        match is_logical && result != Type::F64 {
            true => [Type::F32, result],
            false => [number, result],
        }
    }

    fn apply(&'static self, inputs: &[Array]) -> Result<Array> {
        let mut inputs = inputs.to_vec();
        let truth_values = match self.name {
            "not" | "and" | "or" | "xor" => inputs.len(),
            "merge" => 1,
            _ => 0,
        };
        for input in &mut inputs[..truth_values] {
            *input = convert(input, Type::Bool)?;
        }
        let types @ [_, result] = self.types(&inputs);
        if let ("logical" | "single" | "double" | "uplus", [x]) = (self.name, &inputs[..]) {
            match (x.as_constant().filter(|value| !value.is_nan()), result) {
                _ if result == x.element_type => return Ok(x.clone()),
                (Some(value), Type::Bool) => {
                    return Ok(Array::constant(&x.device, result, (value != 0.0).into()));
                }
                _ => {}
            }
        }
        inputs.iter().try_for_each(Array::store_if_computed)?;
        self.check(&inputs)?;
        // Octave multiplies for these exponents too, and it is many times faster.
        let array = match (self.name, inputs.get(1).and_then(Array::as_constant)) {
            ("power", Some(2.0)) => Array::pending(helper("square", 1), types, &inputs[..1]),
            ("power", Some(3.0)) => Array::pending(helper("cube", 1), types, &inputs[..1]),
            ("power", Some(-1.0)) => Array::pending(helper("reciprocal", 1), types, &inputs[..1]),
            _ => Array::pending(self, types, &inputs),
        };
        Ok(array?.nonnegative_if(self.is_nonnegative(&inputs)))
    }

    /// Refuses inputs that have no real result. Unless what is known of them settles that, it takes
    /// a kernel and a wait.
    fn check(&self, inputs: &[Array]) -> Result<()> {
        let may_be_negative = !inputs[0].is_nonnegative.get();
        let is_whole = |y: &Array| y.as_constant().is_some_and(|y| y.trunc() == y);
        let test = match self.name {
            "logical" => "is_nan",
            "asin" | "acos" => "is_beyond_one",
            "sqrt" | "log" | "log2" | "log10" if may_be_negative => "is_negative",
            "log1p" if may_be_negative => "is_below_minus_one",
            "power" if may_be_negative && !is_whole(&inputs[1]) => "is_root_of_negative",
            _ => return Ok(()),
        };
        (inputs.iter()).try_for_each(Array::store_if_partly_computed)?;
        let test = helper(test, inputs.len());
        let Lazy::Bool(faults) = Array::pending(test, test.types(inputs), inputs)?.in_passing()?
        else {
            unreachable!("each test is logical");
        };
        match (faults.any()?.item()?.into(), test.name) {
            (true, "is_nan") => Err(Failure::invalid("invalid conversion from NaN to logical")),
            (true, _) => {
                let reason = "the result would be complex".into();
                Err(Failure(Status::ComplexResult, reason))
            }
            (false, "is_negative") => {
                inputs[0].is_nonnegative.set(true);
                Ok(())
            }
            (false, _) => Ok(()),
        }
    }

    /// Whether no result can be below zero, which spares a later `sqrt` or `log` its check.
    fn is_nonnegative(&self, inputs: &[Array]) -> bool {
        let all = |inputs: &[Array]| inputs.iter().all(|input| input.is_nonnegative.get());
        // Dividing by an array is left out, because it may hold -0.
        let is_positive = |x: &Array| x.as_constant().is_some_and(|x| x > 0.0);
        let is_even = |x: &Array| x.as_constant().is_some_and(|x| x % 2.0 == 0.0);
        let is_floor = |x: &Array| x.as_constant().is_some_and(|x| x >= 0.0);
        match (self.name, inputs) {
            ("abs" | "exp" | "sqrt" | "hypot" | "cosh" | "acos", _) => true,
            ("times", [x, y]) => x.is_same(y) || all(inputs),
            ("rdivide", [_, y]) => all(inputs) && is_positive(y),
            ("power", [x, y]) => is_even(y) || is_positive(x) || (all(inputs) && is_positive(y)),
            ("max", _) => all(inputs) || inputs.iter().any(is_floor),
            ("single" | "double" | "uplus" | "plus" | "min" | "merge", _) => all(inputs),
            ("floor" | "ceil" | "round" | "fix" | "log1p" | "expm1" | "tanh", _) => all(inputs),
            _ => false,
        }
    }
}
