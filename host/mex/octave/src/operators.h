// Enters gpuArray in the interpreter's tables of operators, beside every other type.

#pragma once

#include <octave/ov-typeinfo.h>

#include "gpu_array.h"

inline octave_value binary(const char *operation, const octave_base_value &x,
                           const octave_base_value &y) {
    return gpu_array::apply(operation, ovl(gpu_array::from(x), gpu_array::from(y)));
}

inline octave_value unary(const char *operation, const octave_base_value &x) {
    return gpu_array::apply(operation, ovl(gpu_array::from(x)));
}

inline octave_value transposed(const octave_base_value &x) {
    if (x.ndims() > 2) {
        error_with_id("warpkit:invalidArgument", "transpose not defined for N-D objects");
    }
    return dynamic_cast<const gpu_array &>(x).through("permute", {1, 0});
}

inline octave_value matrix_quotient(const octave_base_value &x, const octave_base_value &divisor) {
    if (divisor.numel() != 1) {
        refuse("dividing by a matrix");
    }
    return binary("rdivide", x, divisor);
}

inline octave_value matrix_power(const octave_base_value &x, const octave_base_value &y) {
    if (x.numel() != 1 || y.numel() != 1) {
        refuse("a matrix power");
    }
    return binary("power", x, y);
}

template <int step> void increment(octave_base_value &x) {
    dynamic_cast<gpu_array &>(x).become(binary("plus", x, octave_value(step).get_rep()));
}

inline void install_operators(octave::type_info &types) {
    using value = const octave_base_value &;
    using op = octave_value;
#define BINARY(name, result) {op::name, [](value x, value y) { return result; }}
    const std::pair<op::binary_op, octave::type_info::binary_op_fcn> binaries[] = {
        BINARY(op_add, binary("plus", x, y)),
        BINARY(op_sub, binary("minus", x, y)),
        BINARY(op_el_mul, binary("times", x, y)),
        BINARY(op_el_div, binary("rdivide", x, y)),
        BINARY(op_el_ldiv, binary("rdivide", y, x)),
        BINARY(op_el_pow, binary("power", x, y)),
        BINARY(op_mul, binary("mtimes", x, y)),
        BINARY(op_div, matrix_quotient(x, y)),
        BINARY(op_ldiv, matrix_quotient(y, x)),
        BINARY(op_pow, matrix_power(x, y)),
        BINARY(op_lt, binary("lt", x, y)),
        BINARY(op_le, binary("le", x, y)),
        BINARY(op_gt, binary("gt", x, y)),
        BINARY(op_ge, binary("ge", x, y)),
        BINARY(op_eq, binary("eq", x, y)),
        BINARY(op_ne, binary("ne", x, y)),
        BINARY(op_el_and, binary("and", x, y)),
        BINARY(op_el_or, binary("or", x, y)),
    };
#undef BINARY
    const auto concatenate = [](auto &, value, const Array<octave_idx_type> &) -> octave_value {
        refuse("concatenation");
    };
    const auto assign = [](octave_base_value &, const octave_value_list &, value) -> octave_value {
        refuse("assignment into an array on the host");
    };

    const int own = gpu_array::static_type_id();
    for (int other = 0; other <= own; other++) {
        for (const auto &[name, function] : binaries) {
            types.install_binary_op(name, own, other, function);
            if (other != own) {
                types.install_binary_op(name, other, own, function);
            }
        }
        if (other != own) {
            types.install_cat_op(other, own, concatenate);
            types.install_assign_op(op::op_asn_eq, other, own, assign);
        }
    }
    types.install_unary_op(op::op_not, own, [](value x) { return unary("not", x); });
    types.install_unary_op(op::op_uplus, own, [](value x) { return unary("uplus", x); });
    types.install_unary_op(op::op_uminus, own, [](value x) { return unary("uminus", x); });
    types.install_unary_op(op::op_transpose, own, transposed);
    types.install_unary_op(op::op_hermitian, own, transposed);
    types.install_non_const_unary_op(op::op_incr, own, increment<1>);
    types.install_non_const_unary_op(op::op_decr, own, increment<-1>);
}
