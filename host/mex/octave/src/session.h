// The device that all of Octave's gpuArrays are on, and the errors that they raise.
//
// An Octave error is a C++ exception. It is thrown only after the C interface has returned.

#pragma once

#include <octave/oct.h>

#include <cstdlib>
#include <string>

#include "warpkit.h"

// The error for anything that cannot be done on the device.
[[noreturn]] inline void refuse(const std::string &what) {
    error_with_id("warpkit:gather",
                  "%s is not supported for a gpuArray; use gather to copy it to the host first",
                  what.c_str());
}

// Calls a function of the C interface, whose last argument is the message, and raises its failure.
template <typename Function, typename... Arguments>
void checked(Function function, Arguments... arguments) {
    warpkit_message message;
    const char *identifier = "warpkit:internalError", *advice = "";
    switch (function(arguments..., &message)) {
    case WARPKIT_OK: return;
    case WARPKIT_INVALID_ARGUMENT: identifier = "warpkit:invalidArgument"; break;
    case WARPKIT_OUT_OF_MEMORY: identifier = "warpkit:outOfMemory"; break;
    case WARPKIT_NO_DEVICE: identifier = "warpkit:noDevice"; break;
    case WARPKIT_DEVICE_FAILED: identifier = "warpkit:deviceFailed"; break;
    case WARPKIT_INTERNAL_ERROR: break;
    case WARPKIT_STALE_HANDLE: identifier = "warpkit:stale"; break;
    case WARPKIT_SIZE_MISMATCH: identifier = "Octave:nonconformant-args"; break;
    case WARPKIT_COMPLEX_RESULT:
        identifier = "warpkit:complex";
        advice = ", and a gpuArray is real; use gather to copy it to the host first";
        break;
    }
    error_with_id(identifier, "%s%s", message.text, advice);
}

class session {
public:
    // Opens the device on first use.
    static warpkit_workspace *workspace() {
        if (!s_workspace) {
            open();
        }
        return s_workspace;
    }

    static std::string description() {
        workspace();
        return s_description.text;
    }

    // These two take a handle from before a reset as well.
    static bool has(warpkit_array array) {
        warpkit_description unused;
        return warpkit_describe(s_workspace, array, &unused, nullptr) == WARPKIT_OK;
    }

    static void release(warpkit_array array) { warpkit_release(s_workspace, array, nullptr); }

    static void reset() {
        warpkit_workspace_close(s_workspace);
        s_workspace = nullptr;
    }

private:
    static void open() {
        warpkit_device *device;
        bool is_simulator = false;
        checked([&](warpkit_message *message) {
            warpkit_status status = warpkit_open(&device, message);
            if (status == WARPKIT_OK) {
                s_description = *message;
                is_simulator = warpkit_is_simulator(device);
                status = warpkit_workspace_open(device, &s_workspace, message);
                warpkit_close(device);
            }
            return status;
        });
        const char *chosen = std::getenv("WARPKIT_DEVICE");
        if (is_simulator && !(chosen && *chosen)) {
            warning_with_id("warpkit:simulator", "running on the %s", s_description.text);
        }
    }

    static inline warpkit_workspace *s_workspace;
    static inline warpkit_message s_description;
};
