/* Loads an artifact and runs it, from C99 or any language that can call C. docs/serving.md is the reference.
 *
 * A function that can fail returns a status, and then `sinter_last_error` tells why. An executable and a
 * cancellation may be shared among threads; a context is for one at a time. */
#ifndef SINTER_RUNTIME_C_API_H
#define SINTER_RUNTIME_C_API_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The numbers in this file never change. */
typedef enum {
  SINTER_OK = 0,
  SINTER_INVALID_ARGUMENT = 1,
  SINTER_TYPE_MISMATCH = 2,
  SINTER_SHAPE_MISMATCH = 3,
  SINTER_INDEX_OUT_OF_RANGE = 4, /* found in an input's values */
  SINTER_INVALID_FILE = 5,
  SINTER_IO = 6,
  SINTER_UNSUPPORTED = 7,
  SINTER_OUT_OF_MEMORY = 8,
  SINTER_INTERNAL = 9, /* a bug in Sinter */
  SINTER_CANCELLED = 10,
  SINTER_DEADLINE_EXCEEDED = 11
} SinterStatus;

/* For `dtype`. */
enum {
  SINTER_BOOL = 0,
  SINTER_I8 = 1,
  SINTER_I16 = 2,
  SINTER_I32 = 3,
  SINTER_I64 = 4,
  SINTER_U8 = 5,
  SINTER_U16 = 6,
  SINTER_U32 = 7,
  SINTER_U64 = 8,
  SINTER_F16 = 9,
  SINTER_BF16 = 10,
  SINTER_F32 = 11,
  SINTER_F64 = 12
};

/* For `memory`. */
enum { SINTER_HOST = 0, SINTER_DEVICE = 1 };

typedef struct SinterExecutable SinterExecutable;
typedef struct SinterContext SinterContext;
typedef struct SinterCancellation SinterCancellation;

/* An input or output of a model. */
typedef struct {
  const char* name;
  int32_t dtype;
  size_t rank;
  const int64_t* extents;   /* -1 where a size varies from run to run */
  const char* const* sizes; /* each as text, such as "384" or "batch" */
} SinterPort;

/* The caller's buffer: dense and row-major, at any alignment. An input's is never written. */
typedef struct {
  int32_t dtype;
  size_t rank;
  const int64_t* extents;
  void* data;
  int32_t memory;
} SinterTensor;

/* The message of this thread's last failure, valid until its next. Never null. */
const char* sinter_last_error(void);

/* An artifact is native code: trust it as you would a shared library. `device` picks the GPU for CUDA code.
 */
SinterStatus sinter_executable_load(const char* path, int device, SinterExecutable** executable);
/* Its contexts may outlive it. Like each `_free`, it accepts null. */
void sinter_executable_free(SinterExecutable* executable);

/* The ports in the order in which a run takes them. They last as long as the executable. */
SinterStatus sinter_executable_inputs(const SinterExecutable* executable, const SinterPort** ports,
                                      size_t* count);
SinterStatus sinter_executable_outputs(const SinterExecutable* executable, const SinterPort** ports,
                                       size_t* count);
/* Writes the `rank` extents that an output's buffer must have for inputs of these shapes. */
SinterStatus sinter_executable_output_shape(const SinterExecutable* executable, const SinterTensor* inputs,
                                            size_t input_count, size_t output, int64_t* extents, size_t rank);

/* `threads` is 0 for all that are available, and `max_arena_bytes` is 0 for no cap. */
SinterStatus sinter_context_create(const SinterExecutable* executable, int threads, int64_t max_arena_bytes,
                                   SinterContext** context);
void sinter_context_free(SinterContext* context);

/* Returns when the outputs are complete. The context still works after a failure. */
SinterStatus sinter_context_run(SinterContext* context, const SinterTensor* inputs, size_t input_count,
                                const SinterTensor* outputs, size_t output_count);
/* The same, but gives up after `timeout_ns`, unless that is negative, or when `cancellation`, unless that is
 * null, is requested. */
SinterStatus sinter_context_try_run(SinterContext* context, const SinterTensor* inputs, size_t input_count,
                                    const SinterTensor* outputs, size_t output_count, int64_t timeout_ns,
                                    const SinterCancellation* cancellation);
/* Writes an output's extents in the last run. Where they depend on values, as with a `nonzero`, they may be
 * less than its buffer's, at whose start it then lies densely. */
SinterStatus sinter_context_output_shape(const SinterContext* context, size_t output, int64_t* extents,
                                         size_t rank);

SinterStatus sinter_cancellation_create(SinterCancellation** cancellation);
/* From any thread. It cannot be taken back. */
SinterStatus sinter_cancellation_request(SinterCancellation* cancellation);
void sinter_cancellation_free(SinterCancellation* cancellation);

/* Points `tensor` at the shape and data of `dl_tensor`, which is a `const DLTensor*`. */
SinterStatus sinter_tensor_from_dlpack(const void* dl_tensor, SinterTensor* tensor);

#ifdef __cplusplus
}
#endif

#endif
