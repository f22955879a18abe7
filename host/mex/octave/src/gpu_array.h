// gpuArray, as a type of value of the interpreter.
//
// A class written in Octave's language would not do: `if` takes any object for false, many built-in
// functions take one for a scalar, and a method cannot tell whether it may write in place.

#pragma once

#include <algorithm>
#include <vector>

#include "session.h"

// Overrides a method of every value with a refusal.
#define REFUSED(what, ...) \
    __VA_ARGS__ override { refuse(what); }

class gpu_array : public octave_base_value {
public:
    // What the interpreter makes before `load` fills it in. It names no array.
    gpu_array() = default;
    gpu_array(const gpu_array &) = delete;
    ~gpu_array() { session::release(m_handle); }

    // `value` if it is a gpuArray, and otherwise a copy of it on the device.
    static octave_value from(const octave_base_value &value);
    static octave_value from(const octave_value &value) { return from(value.get_rep()); }
    static bool is(const octave_value &value) { return value.type_id() == static_type_id(); }
    static const gpu_array &of(const octave_value &value) {
        return dynamic_cast<const gpu_array &>(value.get_rep());
    }

    // warpkit_apply. Inputs that are on the host are uploaded.
    static octave_value apply(const char *operation, const octave_value_list &inputs,
                              const std::vector<double> &parameters = {});
    // The same, with this array as the one input.
    octave_value through(const char *operation, const std::vector<double> &parameters = {}) const {
        return apply(operation, ovl(from(*this)), parameters);
    }

    octave_value gather() const;
    bool exists() const { return session::has(m_handle); }
    const char *underlying_type() const {
        return islogical() ? "logical" : m_type == WARPKIT_F32 ? "single" : "double";
    }

    // Takes the value of another gpuArray. Only a value that is not shared may.
    void become(const octave_value &other);

    dim_vector dims() const override { return m_dims; }
    std::size_t byte_size() const override {
        return numel() * (islogical() ? 1 : m_type == WARPKIT_F32 ? sizeof(float) : sizeof(double));
    }
    bool is_defined() const override { return true; }
    bool is_constant() const override { return true; }
    bool is_matrix_type() const override { return true; }
    bool is_real_matrix() const override { return true; }
    bool isreal() const override { return true; }
    bool islogical() const override { return m_type == WARPKIT_BOOL; }
    bool isnumeric() const override { return !islogical(); }
    bool isfloat() const override { return !islogical(); }
    bool is_true() const override;
    // `switch` calls this, and would take the default for no match.
    octave_value all(int axis) const override { return through("all", {double(axis)}); }

    // The interpreter clones a value that is shared before it assigns to a part of it.
    octave_base_value *clone() const override;

    octave_value as_double() const override { return through("double"); }
    octave_value as_single() const override { return through("single"); }
    octave_value full_value() const override { return from(*this); }
    octave_value map(unary_mapper_t function) const override;
    octave_value reshape(const dim_vector &dims) const override;
    octave_value squeeze() const override;
    octave_value permute(const Array<int> &order, bool is_inverse) const override;

    // These are in indexing.h.
    using indices = std::list<octave_value_list>;
    octave_value do_index_op(const octave_value_list &index, bool = false) override;
    octave_value subsref(const std::string &type, const indices &index) override;
    octave_value_list subsref(const std::string &type, const indices &index, int) override {
        return subsref(type, index);
    }
    octave_value subsasgn(const std::string &type, const indices &index,
                          const octave_value &value) override;

    void print(std::ostream &out, bool as_source) override { gather().print(out, as_source); }
    void print_raw(std::ostream &out, bool as_source) const override {
        gather().print_raw(out, as_source);
    }
    bool print_name_tag(std::ostream &out, const std::string &name) const override;
    bool print_as_scalar() const override { return numel() <= 1; }

    // A refusal would come after `save` has emptied the file, and lose the variables that follow.
    // The elements are saved in a cell, which records their class.
    bool save_ascii(std::ostream &out) override { return in_cell().save_ascii(out); }
    bool save_binary(std::ostream &out, bool as_floats) override {
        return in_cell().save_binary(out, as_floats);
    }
    bool save_hdf5(octave_hdf5_id place, const char *name, bool as_floats) override {
        return in_cell().save_hdf5(place, name, as_floats);
    }
    bool load_ascii(std::istream &in) override {
        return load([&](octave_value &cell) { return cell.load_ascii(in); });
    }
    bool load_binary(std::istream &in, bool swap, octave::mach_info::float_format format) override {
        return load([&](octave_value &cell) { return cell.load_binary(in, swap, format); });
    }
    bool load_hdf5(octave_hdf5_id place, const char *name) override {
        return load([&](octave_value &cell) { return cell.load_hdf5(place, name); });
    }

    REFUSED("creating an array by assigning to a part", octave_base_value *empty_clone() const)
    REFUSED("concatenating or resizing", octave_value resize(const dim_vector &, bool) const)
    REFUSED("use as an index", octave::idx_vector index_vector(bool) const)

    // What compiled functions call to get at the elements.
    static constexpr const char *on_host = "this use of the elements";
    REFUSED(on_host, bool bool_value(bool) const)
    REFUSED(on_host, int int_value(bool, bool) const)
    REFUSED(on_host, long long_value(bool, bool) const)
    REFUSED(on_host, int64_t int64_value(bool, bool) const)
    REFUSED(on_host, double double_value(bool) const)
    REFUSED(on_host, float float_value(bool) const)
    REFUSED(on_host, Matrix matrix_value(bool) const)
    REFUSED(on_host, FloatMatrix float_matrix_value(bool) const)
    REFUSED(on_host, NDArray array_value(bool) const)
    REFUSED(on_host, FloatNDArray float_array_value(bool) const)
    REFUSED(on_host, boolNDArray bool_array_value(bool) const)
    REFUSED(on_host, octave_value convert_to_str_internal(bool, bool, char) const)
    REFUSED(on_host, mxArray *as_mxArray(bool) const)

private:
    // Takes over a handle.
    explicit gpu_array(warpkit_array handle) : m_handle(handle) { describe(); }
    void describe();

    octave_value in_cell() const { return Cell(gather()); }
    template <typename Read> bool load(Read read) {
        octave_value cell = Cell();
        const bool is_whole = read(cell) && cell.numel() == 1;
        if (is_whole) {
            become(from(cell.cell_value()(0)));
        }
        return is_whole;
    }

    warpkit_array m_handle = 0;
    uint32_t m_type = WARPKIT_F64;
    dim_vector m_dims;

    DECLARE_OV_TYPEID_FUNCTIONS_AND_DATA
};

inline void gpu_array::describe() {
    warpkit_description description;
    checked(warpkit_describe, session::workspace(), m_handle, &description);
    m_type = description.element_type;
    m_dims = dim_vector::alloc(std::max<int>(description.rank, 2));
    for (int axis = 0; axis < m_dims.ndims(); axis++) {
        m_dims(axis) = description.sides[axis];
    }
}

inline octave_value gpu_array::from(const octave_base_value &value) {
    if (value.type_id() == static_type_id()) {
        return octave_value(const_cast<octave_base_value *>(&value), true);
    }
    if (!value.isfloat() && !value.islogical()) {
        refuse("an operand of class " + value.class_name());
    }
    if (value.iscomplex() || value.issparse()) {
        refuse(value.iscomplex() ? "a complex operand" : "a sparse operand");
    }
    auto upload = [](uint32_t type, const auto &host) {
        warpkit_description description = {type, static_cast<uint32_t>(host.ndims()), {}};
        for (int axis = 0; axis < std::min<int>(host.ndims(), WARPKIT_MAX_RANK); axis++) {
            description.sides[axis] = host.dims()(axis);
        }
        warpkit_array handle;
        checked(warpkit_upload, session::workspace(), &description, host.data(),
                host.byte_size(), &handle);
        return octave_value(new gpu_array(handle));
    };
    return value.islogical()        ? upload(WARPKIT_BOOL, value.bool_array_value())
           : value.is_single_type() ? upload(WARPKIT_F32, value.float_array_value())
                                    : upload(WARPKIT_F64, value.array_value());
}

inline octave_value gpu_array::gather() const {
    auto download = [this](auto host) {
        checked(warpkit_download, session::workspace(), m_handle, host.fortran_vec(), byte_size());
        return octave_value(host);
    };
    return islogical()             ? download(boolNDArray(m_dims))
           : m_type == WARPKIT_F32 ? download(FloatNDArray(m_dims))
                                   : download(NDArray(m_dims));
}

inline octave_value gpu_array::apply(const char *operation, const octave_value_list &inputs,
                                     const std::vector<double> &parameters) {
    std::vector<octave_value> arrays;
    std::vector<warpkit_array> handles;
    for (octave_idx_type i = 0; i < inputs.length(); i++) {
        arrays.push_back(from(inputs(i)));
        handles.push_back(of(arrays.back()).m_handle);
    }
    warpkit_array result;
    checked(warpkit_apply, session::workspace(), operation, handles.data(), handles.size(),
            parameters.data(), parameters.size(), &result);
    return octave_value(new gpu_array(result));
}

inline octave_base_value *gpu_array::clone() const {
    if (m_handle == 0) {
        return new gpu_array();
    }
    warpkit_array copy;
    checked(warpkit_apply, session::workspace(), "copy", &m_handle, 1, nullptr, 0, &copy);
    return new gpu_array(copy);
}

inline void gpu_array::become(const octave_value &other) {
    octave_value copy(of(other).clone());
    std::swap(m_handle, dynamic_cast<gpu_array &>(*copy.internal_rep()).m_handle);
    describe();
}

// A condition reads back one truth value, as it does in MATLAB.
inline bool gpu_array::is_true() const {
    octave_value truth = through("logical");
    if (numel() > 1) {
        truth = truth.reshape(dim_vector(numel(), 1)).all(0);
    }
    return of(truth).gather().is_true();
}

inline octave_value gpu_array::map(unary_mapper_t function) const {
    switch (function) {
    case umap_real:
    case umap_conj: return through("uplus");
    case umap_signum: return through("sign");
    // The others have the same names in the C interface. write_methods.m says which get here.
    default: return through(get_umap_name(function));
    }
}

inline octave_value gpu_array::reshape(const dim_vector &dims) const {
    std::vector<double> sides;
    for (int axis = 0; axis < dims.ndims(); axis++) {
        sides.push_back(dims(axis));
    }
    return through("reshape", sides);
}

// `dim_vector::squeeze` would make a row of 1x1xN, where `squeeze` makes a column.
inline octave_value gpu_array::squeeze() const {
    std::vector<double> sides;
    for (int axis = 0; axis < ndims(); axis++) {
        if (ndims() == 2 || m_dims(axis) != 1) {
            sides.push_back(m_dims(axis));
        }
    }
    return through("reshape", sides);
}

inline octave_value gpu_array::permute(const Array<int> &order, bool is_inverse) const {
    std::vector<double> axes(order.data(), order.data() + order.numel());
    if (is_inverse) {
        const int *first = order.data(), *end = first + order.numel();
        for (std::size_t axis = 0; axis < axes.size(); axis++) {
            axes[axis] = std::find(first, end, static_cast<int>(axis)) - first;
        }
    }
    return through("permute", axes);
}

// The layout of a name depends only on the sides, so an array on the host can stand in.
inline bool gpu_array::print_name_tag(std::ostream &out, const std::string &name) const {
    return octave_value(NDArray(numel() > 1 ? dim_vector(1, 2) : m_dims)).print_name_tag(out, name);
}
