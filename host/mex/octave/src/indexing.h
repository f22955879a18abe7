// Reading and assigning parts of a gpuArray, by Octave's rules for the sides of the result.

#pragma once

#include "gpu_array.h"

// One index as numbers. The interpreter's message for a bad one needs to know which it was.
inline octave::idx_vector places_of(const octave_value_list &index, int axis) {
    try {
        return index(axis).index_vector();
    } catch (octave::index_exception &mistake) {
        mistake.set_pos_if_unset(index.length(), axis + 1);
        throw;
    }
}

// Octave's indices as the ranges of the C interface.
struct ranges {
    std::vector<double> numbers;
    // These two describe the first index.
    dim_vector first_dims;
    bool is_colon = false;

    ranges(const octave_value_list &index, const dim_vector &dims, bool is_assignment) {
        const int count = index.length();
        // In an assignment to [], a colon takes its length from the value.
        if (is_assignment && count > 1 && dims.all_zero()) {
            refuse("growing by assignment");
        }
        for (int axis = 0; axis < count; axis++) {
            const octave::idx_vector places = places_of(index, axis);
            // The last index runs over all the dimensions that remain.
            const octave_idx_type side = axis >= dims.ndims() ? 1
                                         : axis + 1 < count   ? dims(axis)
                                                              : dims.numel(axis);
            const octave_idx_type length = places.length(side);
            if (places.extent(side) > side) {
                if (is_assignment) {
                    refuse("growing by assignment");
                }
                error_with_id("Octave:index-out-of-bounds",
                              "index %.0f is out of bound %.0f; the gpuArray is %s",
                              double(places.extent(side)), double(side), dims.str().c_str());
            }
            const octave_idx_type first = length > 0 ? places(0) : 0;
            const octave_idx_type step = length > 1 ? places(1) - first : 1;
            bool is_even = step != 0;
            if (!places.is_colon() && !places.is_range()) {
                for (octave_idx_type i = 2; is_even && i < length; i++) {
                    is_even = places(i) - places(i - 1) == step;
                }
            }
            if (!is_even) {
                refuse("an index that is not a range");
            }
            numbers.insert(numbers.end(), {double(first), double(length), double(step)});
            if (axis == 0) {
                first_dims = places.is_colon() ? dim_vector(side, 1) : places.orig_dimensions();
                is_colon = places.is_colon();
            }
        }
    }
};

// Whether the index is one logical array, with an element for each of the array's.
inline bool is_mask(const octave_value_list &index, const dim_vector &dims) {
    return index.length() == 1 && index(0).islogical() && index(0).numel() == dims.numel();
}

// The sides of A(index). They are the index's own, but a vector keeps its direction.
inline dim_vector linear_sides(const dim_vector &array, const dim_vector &index) {
    const bool are_vectors = array.is_nd_vector() && index.is_nd_vector();
    return are_vectors ? array.make_nd_vector(index.numel()) : index;
}

inline const octave_value_list &parenthesized(const std::string &type,
                                              const gpu_array::indices &index) {
    if (type[0] != '(') {
        refuse(std::string("indexing with ") + type[0]);
    }
    return index.front();
}

inline octave_value gpu_array::do_index_op(const octave_value_list &index, bool) {
    if (index.empty()) {
        return from(*this);
    }
    if (is_mask(index, m_dims)) {
        const octave_value kept = apply("extract", ovl(from(*this), index(0).reshape(m_dims)));
        const dim_vector mask = index(0).dims();
        const octave_idx_type count = kept.numel();
        return kept.reshape(linear_sides(
            m_dims, numel() == 1 ? dim_vector(count, count) : mask.make_nd_vector(count)));
    }
    const ranges part(index, m_dims, false);
    if (index.length() == 1 && part.is_colon) {
        return reshape(part.first_dims);
    }
    const octave_value slice = through("slice", part.numbers);
    return index.length() == 1 ? slice.reshape(linear_sides(m_dims, part.first_dims)) : slice;
}

inline octave_value gpu_array::subsref(const std::string &type, const indices &index) {
    return do_index_op(parenthesized(type, index)).next_subsref(type, index);
}

inline octave_value gpu_array::subsasgn(const std::string &type, const indices &all_indices,
                                        const octave_value &value) {
    const octave_value_list &index = parenthesized(type, all_indices);
    if (type.size() > 1 || index.empty()) {
        refuse("this form of assignment");
    }
    if (value.isnull()) {
        refuse("deleting elements");
    }
    const octave_value source = from(value);
    // This is the one case in which Octave changes the class.
    if (islogical() && of(source).m_type == WARPKIT_F32) {
        return as_double().subsasgn(type, all_indices, source);
    }
    if (is_mask(index, m_dims)) {
        if (source.numel() != 1) {
            refuse("assigning several values through a mask");
        }
        const octave_value mask = index(0).reshape(m_dims);
        return apply("merge", ovl(mask, of(source).through(underlying_type()), from(*this)));
    }
    const ranges part(index, m_dims, true);
    checked(warpkit_assign, session::workspace(), m_handle, of(source).m_handle,
            part.numbers.data(), part.numbers.size());
    return from(*this);
}
