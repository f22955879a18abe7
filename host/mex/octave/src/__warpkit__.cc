// The one compiled function behind gpuArray. The .m files call it, and users do not.

#include <octave/oct.h>

#include <octave/interpreter.h>

#include "indexing.h"
#include "operators.h"

DEFINE_OV_TYPEID_FUNCTIONS_AND_DATA(gpu_array, "gpuArray", "gpuArray");

DEFMETHOD_DLD(__warpkit__, interpreter, arguments, , "Internal: the entry to gpuArray's device.") {
    if (gpu_array::static_type_id() < 0) {
        gpu_array::register_type(interpreter.get_type_info());
        install_operators(interpreter.get_type_info());
        // Values outlive `clear functions`, so their code must too.
        interpreter.mlock();
    }
    const octave_idx_type count = arguments.length();
    const std::string command = count > 0 ? arguments(0).string_value() : "";

    if (command == "apply" && count >= 3) {
        const NDArray numbers = arguments(2).array_value();
        return gpu_array::apply(arguments(1).string_value().c_str(), arguments.slice(3, count - 3),
                                {numbers.data(), numbers.data() + numbers.numel()});
    }
    if (count == 2 && command == "upload") {
        return gpu_array::from(arguments(1));
    }
    if (count == 2 && command == "query") {
        uint64_t value;
        checked(warpkit_query, session::workspace(), arguments(1).string_value().c_str(), &value);
        return ovl(static_cast<double>(value));
    }
    if (count == 2 && command == "refuse") {
        refuse(arguments(1).string_value());
    }
    if (count == 2 && gpu_array::is(arguments(1))) {
        const gpu_array &array = gpu_array::of(arguments(1));
        if (command == "gather") {
            return array.gather();
        }
        if (command == "type") {
            return ovl(array.underlying_type());
        }
        if (command == "exists") {
            return ovl(array.exists());
        }
    }
    if (count == 1 && command == "register") {
        return ovl();
    }
    if (count == 1 && command == "name") {
        return ovl(session::description());
    }
    if (count == 1 && command == "wait") {
        checked(warpkit_wait, session::workspace());
        return ovl();
    }
    if (count == 1 && command == "reset") {
        session::reset();
        return ovl();
    }
    error_with_id("warpkit:usage", "__warpkit__: there is no such command");
}
