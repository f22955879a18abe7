/* The C interface behind gpuNormalize and gpuArray. src/ implements it. No call unwinds or jumps. */

#ifndef WARPKIT_H
#define WARPKIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    WARPKIT_OK = 0,
    WARPKIT_INVALID_ARGUMENT = 1,
    WARPKIT_OUT_OF_MEMORY = 2,
    WARPKIT_NO_DEVICE = 3,
    WARPKIT_DEVICE_FAILED = 4,
    WARPKIT_INTERNAL_ERROR = 5,
    /* Only the functions that take a workspace return these. */
    WARPKIT_STALE_HANDLE = 6,
    WARPKIT_SIZE_MISMATCH = 7,
    WARPKIT_COMPLEX_RESULT = 8
} warpkit_status;

/* A zero-terminated text. Every pointer to one may be null. */
typedef struct {
    char text[1024];
} warpkit_message;

typedef struct warpkit_device warpkit_device;

/* A column-major array seen as before x length x after. Statistics run along the middle axis. */
typedef struct {
    size_t before, length, after;
} warpkit_shape;

/* Opens the device that WARPKIT_DEVICE names, or else GPU 0, or else the simulator. The message
 * describes the device or the failure. */
warpkit_status warpkit_open(warpkit_device **device, warpkit_message *message);

/* Releases the device and its memory. Null is allowed. */
void warpkit_close(warpkit_device *device);

bool warpkit_is_simulator(const warpkit_device *device);

/* z = (x - mean) / std, dividing by length - 1; a constant line, or one of length 1, gives zeros
 * and a deviation of 0. mean and std have before * after elements, and may be null. No two arrays
 * may overlap. The message is written on failure. */
warpkit_status warpkit_normalize_f32(const warpkit_device *device, warpkit_shape shape,
                                     const float *x, float *z, float *mean, float *std,
                                     warpkit_message *message);
warpkit_status warpkit_normalize_f64(const warpkit_device *device, warpkit_shape shape,
                                     const double *x, double *z, double *mean, double *std,
                                     warpkit_message *message);

/* ---- Arrays that stay on the device ----
 *
 * Arrays are column-major values: no call changes one but warpkit_assign, and that changes no
 * other. Work is queued, and elementwise work waits until a result is needed, so that a chain of it
 * is one kernel. A lack of memory may therefore be reported by a later call. A call that fails
 * changes no value and gives no result, and its message starts with the name of the operation.
 *
 * Arguments come in one order: the workspace, what the call works on, where its result goes, and
 * the message. A pointer to several things is followed by their count or bytes, and may be null if
 * that is 0. Any other null pointer but the message is an error, unless a function allows it. */

/* Owns arrays. One thread at a time may use it. */
typedef struct warpkit_workspace warpkit_workspace;

/* A handle. None is 0 or is given out twice, so one that was released, belongs to another workspace
 * or is made up gives WARPKIT_STALE_HANDLE. */
typedef uint64_t warpkit_array;

/* Element types. A WARPKIT_BOOL is one byte, and any but 0 is true. */
enum { WARPKIT_BOOL = 0, WARPKIT_F32 = 1, WARPKIT_F64 = 2 };
enum { WARPKIT_MAX_RANK = 32 };

/* The first axis is the fastest, and every axis from number `rank` on has length 1. */
typedef struct {
    uint32_t element_type, rank;
    size_t sides[WARPKIT_MAX_RANK];
} warpkit_description;

/* The workspace keeps the device open by itself. */
warpkit_status warpkit_workspace_open(const warpkit_device *device, warpkit_workspace **workspace,
                                      warpkit_message *message);

/* Releases the workspace and its arrays. Null is allowed. */
void warpkit_workspace_close(warpkit_workspace *workspace);

/* Copies a new array from the host. `bytes` must be its size. An array of one element travels as an
 * argument of the kernels that use it, so it costs no transfer. */
warpkit_status warpkit_upload(warpkit_workspace *workspace, const warpkit_description *description,
                              const void *elements, size_t bytes, warpkit_array *result,
                              warpkit_message *message);

/* Waits for the array, and copies it to the host. `bytes` must be its size. */
warpkit_status warpkit_download(warpkit_workspace *workspace, warpkit_array array, void *elements,
                                size_t bytes, warpkit_message *message);

/* Gives the least rank that describes the array, and fills all the sides. */
warpkit_status warpkit_describe(const warpkit_workspace *workspace, warpkit_array array,
                                warpkit_description *description, warpkit_message *message);

/* Gives up a handle. 0 is allowed. */
warpkit_status warpkit_release(warpkit_workspace *workspace, warpkit_array array,
                               warpkit_message *message);

/* Makes a new array. Names, types, broadcasting and the treatment of NaN are Octave's, but axes and
 * indices count from 0, and nothing has a default.
 *
 * inputs  parameters        operations
 * x                         copy logical single double uplus uminus not abs sign floor ceil round
 *                           fix sqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan sinh
 *                           cosh tanh erf isnan isinf isfinite
 * x y                       plus minus times rdivide power mod rem min max hypot atan2 lt le gt ge
 *                           eq ne and or xor mtimes
 * mask x y                  merge
 * x mask                    extract: a column of the elements where the mask is true
 * x       axis              sum prod mean min max argmin argmax any all cumsum cumprod zscore
 * x       axis ddof         std var: these divide by the length less ddof, or by 1 for length 1
 * x       axis descending   sort argsort
 * x       sides...          reshape
 * x       axes...           permute
 * x       ranges...         slice: see warpkit_assign. The result has a side for each range
 * x       rows columns      conv2_same conv2_full: the taps are column-major and finite
 *         taps...
 *
 * A result that would be complex gives WARPKIT_COMPLEX_RESULT, and NaN as a truth value gives
 * WARPKIT_INVALID_ARGUMENT. Where the values must be looked at to know, the call waits for them. */
warpkit_status warpkit_apply(warpkit_workspace *workspace, const char *operation,
                             const warpkit_array *inputs, size_t input_count,
                             const double *parameters, size_t parameter_count,
                             warpkit_array *result, warpkit_message *message);

/* target(ranges) = value. A range is three parameters: the first index, a count and a step that is
 * not 0. There is one for each axis, but the last runs over all the axes that remain. The value has
 * one element, or the counts for its sides, apart from sides of 1. For one range it may have any
 * sides. The target keeps its type, and is written in place if no other array shares its memory. */
warpkit_status warpkit_assign(warpkit_workspace *workspace, warpkit_array target,
                              warpkit_array value, const double *parameters, size_t parameter_count,
                              warpkit_message *message);

/* Computes every array, and waits for the device. */
warpkit_status warpkit_wait(warpkit_workspace *workspace, warpkit_message *message);

/* A fact about the workspace's device:
 *
 * total_memory, peak_memory   bytes: of the device, and the most that have been in use
 * memory_in_use               bytes, once every array that fits has been computed
 * multiprocessors
 * compute_capability          10 * major + minor
 * compiled_kernels,           counts of the kernels that are put together at run time, which is all
 * launched_kernels            but those of products and filters */
warpkit_status warpkit_query(warpkit_workspace *workspace, const char *fact, uint64_t *result,
                             warpkit_message *message);

#ifdef __cplusplus
}
#endif

#endif
