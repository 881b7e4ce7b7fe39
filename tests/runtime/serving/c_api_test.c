/* The C API, from C99. The first argument is the artifact lookup.sinter, from write_models.cpp. */
#include "sinter/runtime/c_api.h"

#include <dlpack/dlpack.h>
#include <stdio.h>
#include <string.h>

static int failures;

static void check(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: false: %s. The last error is: %s\n", line, text, sinter_last_error());
  ++failures;
}

#define CHECK(condition) check(condition, #condition, __LINE__)
#define CHECK_OK(call) CHECK((call) == SINTER_OK)
#define CHECK_FAILS(call, status, part) CHECK((call) == (status) && strstr(sinter_last_error(), part) != NULL)

static int64_t ids[3] = {2, 0, 1};
static float rows[6];
static const int64_t ids_shape[1] = {3};
static const int64_t rows_shape[2] = {3, 2};
static const SinterTensor input = {SINTER_I64, 1, ids_shape, ids, SINTER_HOST};
static const SinterTensor output = {SINTER_F32, 2, rows_shape, rows, SINTER_HOST};

static int runs_right(SinterContext* context, const SinterTensor* from) {
  static const float expected[6] = {50, 60, 10, 20, 30, 40};
  memset(rows, 0, sizeof rows);
  return sinter_context_run(context, from, 1, &output, 1) == SINTER_OK &&
         memcmp(rows, expected, sizeof rows) == 0;
}

static void test_signature(const SinterExecutable* model) {
  const SinterPort* ports = NULL;
  size_t count = 0;
  int64_t shape[2] = {0, 0};
  CHECK_OK(sinter_executable_inputs(model, &ports, &count));
  CHECK(count == 1 && strcmp(ports[0].name, "ids") == 0 && ports[0].dtype == SINTER_I64 &&
        ports[0].rank == 1);
  CHECK_OK(sinter_executable_outputs(model, &ports, &count));
  CHECK(count == 1 && strcmp(ports[0].name, "rows") == 0 && ports[0].dtype == SINTER_F32 &&
        ports[0].rank == 2);
  CHECK(ports[0].extents[0] == -1 && ports[0].extents[1] == 2);
  CHECK(strcmp(ports[0].sizes[0], "n") == 0 && strcmp(ports[0].sizes[1], "2") == 0);
  CHECK_OK(sinter_executable_output_shape(model, &input, 1, 0, shape, 2));
  CHECK(shape[0] == 3 && shape[1] == 2);
  CHECK_FAILS(sinter_executable_output_shape(model, &input, 1, 1, shape, 2), SINTER_INVALID_ARGUMENT,
              "no output 1");
  CHECK_FAILS(sinter_executable_output_shape(model, &input, 1, 0, shape, 1), SINTER_INVALID_ARGUMENT,
              "rank 2");
  CHECK_FAILS(sinter_executable_inputs(NULL, &ports, &count), SINTER_INVALID_ARGUMENT,
              "'executable' is null");
}

static void test_bad_runs(SinterContext* context) {
  SinterTensor bad = input;
  int64_t shape[2] = {0, 0};
  bad.dtype = SINTER_I32;
  CHECK_FAILS(sinter_context_run(context, &bad, 1, &output, 1), SINTER_TYPE_MISMATCH, "input 'ids'");
  bad.dtype = 13;
  CHECK_FAILS(sinter_context_run(context, &bad, 1, &output, 1), SINTER_INVALID_ARGUMENT, "dtype 13");
  bad = output;
  bad.rank = 1;
  CHECK_FAILS(sinter_context_run(context, &input, 1, &bad, 1), SINTER_SHAPE_MISMATCH, "output 'rows'");
  bad.extents = NULL;
  CHECK_FAILS(sinter_context_run(context, &input, 1, &bad, 1), SINTER_INVALID_ARGUMENT,
              "extents of output 0");
  CHECK_FAILS(sinter_context_run(context, NULL, 1, &output, 1), SINTER_INVALID_ARGUMENT, "'inputs' is null");
  CHECK_FAILS(sinter_context_run(NULL, &input, 1, &output, 1), SINTER_INVALID_ARGUMENT, "'context' is null");
  ids[1] = 7;
  CHECK_FAILS(sinter_context_run(context, &input, 1, &output, 1), SINTER_INDEX_OUT_OF_RANGE, "index 7");
  ids[1] = 0;
  CHECK(runs_right(context, &input));
  CHECK_OK(sinter_context_output_shape(context, 0, shape, 2));
  CHECK(shape[0] == 3 && shape[1] == 2);
}

static void test_stopping(SinterContext* context) {
  SinterCancellation* cancellation = NULL;
  CHECK_OK(sinter_cancellation_create(&cancellation));
  CHECK_OK(sinter_context_try_run(context, &input, 1, &output, 1, INT64_MAX, cancellation));
  CHECK_FAILS(sinter_context_try_run(context, &input, 1, &output, 1, 0, cancellation),
              SINTER_DEADLINE_EXCEEDED, "deadline");
  CHECK_OK(sinter_cancellation_request(cancellation));
  CHECK_FAILS(sinter_context_try_run(context, &input, 1, &output, 1, -1, cancellation), SINTER_CANCELLED,
              "cancelled");
  sinter_cancellation_free(cancellation);
}

static void test_dlpack(SinterContext* context) {
  int64_t shape[1] = {3};
  DLTensor theirs = {ids, {kDLCPU, 0}, 1, {kDLInt, 64, 1}, shape, NULL, 0};
  SinterTensor ours = {0};
  CHECK_OK(sinter_tensor_from_dlpack(&theirs, &ours));
  CHECK(runs_right(context, &ours));
  theirs.dtype.bits = 4;
  CHECK_FAILS(sinter_tensor_from_dlpack(&theirs, &ours), SINTER_UNSUPPORTED, "4 bits");
}

int main(int argc, char** argv) {
  SinterExecutable* model = NULL;
  SinterContext* context = NULL;
  if (argc != 2) return 2;
  CHECK(strcmp(sinter_last_error(), "") == 0);
  CHECK_FAILS(sinter_executable_load("no such file", 0, &model), SINTER_IO, "no such file");
  CHECK_FAILS(sinter_executable_load(argv[0], 0, &model), SINTER_INVALID_FILE, argv[0]);
  CHECK_OK(sinter_executable_load(argv[1], 0, &model));
  if (model == NULL) return 1;
  test_signature(model);

  CHECK_FAILS(sinter_context_create(model, -2, 0, &context), SINTER_INVALID_ARGUMENT, "threads");
  CHECK_OK(sinter_context_create(model, 1, 1, &context));
  CHECK_FAILS(sinter_context_run(context, &input, 1, &output, 1), SINTER_OUT_OF_MEMORY,
              "max_arena_bytes is 1");
  sinter_context_free(context);

  CHECK_OK(sinter_context_create(model, 0, 0, &context));
  sinter_executable_free(model);
  test_bad_runs(context);
  test_stopping(context);
  test_dlpack(context);
  sinter_context_free(context);
  sinter_context_free(NULL);
  return failures == 0 ? 0 : 1;
}
