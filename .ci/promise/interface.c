/* The released C interface. This compiles only if warpkit.h still declares the same. */

#include "warpkit.h"

warpkit_status (*open_device)(warpkit_device **, warpkit_message *) = warpkit_open;
void (*close_device)(warpkit_device *) = warpkit_close;
bool (*is_simulator)(const warpkit_device *) = warpkit_is_simulator;
warpkit_status (*normalize_f32)(const warpkit_device *, warpkit_shape, const float *, float *,
                                float *, float *, warpkit_message *) = warpkit_normalize_f32;
warpkit_status (*normalize_f64)(const warpkit_device *, warpkit_shape, const double *, double *,
                                double *, double *, warpkit_message *) = warpkit_normalize_f64;

_Static_assert(WARPKIT_OK == 0 && WARPKIT_INVALID_ARGUMENT == 1 && WARPKIT_OUT_OF_MEMORY == 2 &&
                   WARPKIT_NO_DEVICE == 3 && WARPKIT_DEVICE_FAILED == 4 &&
                   WARPKIT_INTERNAL_ERROR == 5,
               "a status has another number");

warpkit_message message;
char (*text)[1024] = &message.text;
_Static_assert(sizeof message == 1024, "a message has another size");

warpkit_shape shape;
size_t *sides[] = {&shape.before, &shape.length, &shape.after};
_Static_assert(offsetof(warpkit_shape, before) == 0 &&
                   offsetof(warpkit_shape, length) == sizeof(size_t) &&
                   sizeof shape == 3 * sizeof(size_t),
               "a shape has another layout");

/* The arrays that stay on the device. */

warpkit_status (*open_workspace)(const warpkit_device *, warpkit_workspace **,
                                 warpkit_message *) = warpkit_workspace_open;
void (*close_workspace)(warpkit_workspace *) = warpkit_workspace_close;
warpkit_status (*upload)(warpkit_workspace *, const warpkit_description *, const void *, size_t,
                         uint64_t *, warpkit_message *) = warpkit_upload;
warpkit_status (*download)(warpkit_workspace *, uint64_t, void *, size_t,
                           warpkit_message *) = warpkit_download;
warpkit_status (*describe)(const warpkit_workspace *, uint64_t, warpkit_description *,
                           warpkit_message *) = warpkit_describe;
warpkit_status (*release)(warpkit_workspace *, uint64_t, warpkit_message *) = warpkit_release;
warpkit_status (*apply)(warpkit_workspace *, const char *, const uint64_t *, size_t, const double *,
                        size_t, uint64_t *, warpkit_message *) = warpkit_apply;
warpkit_status (*assign)(warpkit_workspace *, uint64_t, uint64_t, const double *, size_t,
                         warpkit_message *) = warpkit_assign;
warpkit_status (*wait_for_all)(warpkit_workspace *, warpkit_message *) = warpkit_wait;
warpkit_status (*query)(warpkit_workspace *, const char *, uint64_t *,
                        warpkit_message *) = warpkit_query;

_Static_assert(WARPKIT_STALE_HANDLE == 6 && WARPKIT_SIZE_MISMATCH == 7 &&
                   WARPKIT_COMPLEX_RESULT == 8,
               "a workspace's status has another number");
_Static_assert(WARPKIT_BOOL == 0 && WARPKIT_F32 == 1 && WARPKIT_F64 == 2,
               "an element type has another number");
_Static_assert(offsetof(warpkit_description, element_type) == 0 &&
                   offsetof(warpkit_description, rank) == 4 &&
                   sizeof(warpkit_description) == 8 + 32 * sizeof(size_t),
               "a description has another layout");
