/* [B, mu, sigma] = gpuNormalize(A) or gpuNormalize(A, dim), for Octave and MATLAB.
 *
 * Raising an error jumps out of the function, so it is done only here, with no Rust frame on the
 * stack. The interpreter frees the arrays that were made before the jump. */

#include <math.h>
#include <stdlib.h>

#include "mex.h"
#include "warpkit.h"

static warpkit_device *device;

static void close_device(void) {
    warpkit_close(device);
    device = NULL;
}

static void raise_unless_ok(warpkit_status status, const warpkit_message *message) {
    static const char *const identifiers[] = {
        [WARPKIT_INVALID_ARGUMENT] = "warpkit:invalidArgument",
        [WARPKIT_OUT_OF_MEMORY] = "warpkit:outOfMemory",
        [WARPKIT_NO_DEVICE] = "warpkit:noDevice",
        [WARPKIT_DEVICE_FAILED] = "warpkit:deviceFailed",
        [WARPKIT_INTERNAL_ERROR] = "warpkit:internalError",
    };
    if (status != WARPKIT_OK) {
        mexErrMsgIdAndTxt(identifiers[status], "%s", message->text);
    }
}

static void open_device(void) {
    warpkit_message message;
    const char *chosen = getenv("WARPKIT_DEVICE");
    raise_unless_ok(warpkit_open(&device, &message), &message);
    mexAtExit(close_device);
    if (warpkit_is_simulator(device) && !(chosen && *chosen)) {
        mexWarnMsgIdAndTxt("warpkit:simulator", "running on the %s", message.text);
    }
}

static void check_array(const mxArray *a) {
    if (!mxIsSingle(a) && !mxIsDouble(a)) {
        mexErrMsgIdAndTxt("warpkit:type", "A must be single or double, not %s", mxGetClassName(a));
    }
    if (mxIsComplex(a)) {
        mexErrMsgIdAndTxt("warpkit:complex", "A must be real");
    }
    if (mxIsSparse(a)) {
        mexErrMsgIdAndTxt("warpkit:sparse", "A must be full; use full(A)");
    }
}

/* A double, because any dimension past the last is allowed. */
static double read_dim(const mxArray *dim) {
    bool scalar = mxIsNumeric(dim) && !mxIsComplex(dim) && !mxIsSparse(dim) &&
                  mxGetNumberOfElements(dim) == 1;
    double value = scalar ? mxGetScalar(dim) : 0;
    if (!(value >= 1 && isfinite(value) && value == floor(value))) {
        mexErrMsgIdAndTxt("warpkit:dim", "dim must be a positive integer");
    }
    return value;
}

void mexFunction(int nlhs, mxArray *plhs[], int nrhs, const mxArray *prhs[]) {
    if (nrhs < 1 || nrhs > 2 || nlhs > 3) {
        mexErrMsgIdAndTxt("warpkit:usage", "call it as [B, mu, sigma] = gpuNormalize(A, dim), "
                                           "where dim, mu and sigma are optional");
    }
    const mxArray *a = prhs[0];
    check_array(a);
    bool everything = nrhs == 1;
    double dim = everything ? 0 : read_dim(prhs[1]);
    if (!device) {
        open_device();
    }

    mwSize rank = mxGetNumberOfDimensions(a);
    const mwSize *sides = mxGetDimensions(a);
    mwSize *reduced = mxMalloc(rank * sizeof *reduced);
    warpkit_shape shape = {1, 1, 1};
    for (mwSize i = 0; i < rank; i++) {
        bool along = everything || i + 1 == dim;
        *(along ? &shape.length : i + 1 < dim ? &shape.before : &shape.after) *= sides[i];
        reduced[i] = along ? 1 : sides[i];
    }

    void *outputs[3] = {NULL, NULL, NULL};
    for (int i = 0; i == 0 || i < nlhs; i++) {
        plhs[i] = mxCreateNumericArray(rank, i == 0 ? sides : reduced, mxGetClassID(a), mxREAL);
        outputs[i] = mxGetData(plhs[i]);
    }
    mxFree(reduced);

    warpkit_message message;
    const void *x = mxGetData(a);
    warpkit_status status =
        mxIsSingle(a)
            ? warpkit_normalize_f32(device, shape, x, outputs[0], outputs[1], outputs[2], &message)
            : warpkit_normalize_f64(device, shape, x, outputs[0], outputs[1], outputs[2], &message);
    raise_unless_ok(status, &message);
}
